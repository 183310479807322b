// Loads, stores, atomics and fences.
//
// Most accesses are plain, and all of a warp's lanes go to one object. The fast path looks that
// object up once, and checks the whole warp at once. If that fails, or some lanes are inactive, it
// checks each lane inline. Any lane that it is unsure of goes to LaneAccess.

#include <atomic>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#include "emu/engine/memory_access.hpp"
#include "emu/ptx/lane_access.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu::step {
namespace {

constexpr std::size_t most_access_bytes = 32;
/// The bytes that the lanes load or store, one lane's after another's.
using Staging = std::array<Lanes<std::uint64_t>, most_access_bytes / sizeof(std::uint64_t)>;
static_assert(sizeof(Staging) == warp_size * most_access_bytes);

std::uint8_t* bytes_of(Staging& staging) {
  return reinterpret_cast<std::uint8_t*>(&staging);
}

/// Calls visit(lane) for each lane of a mask, in the order that the schedule wants.
template <class Visit>
void in_scheduled_order(const PtxWarp& warp, std::uint32_t lanes, Visit visit) {
  for (unsigned turn = 0; turn < warp_size && lanes != 0; ++turn) {
    if (const unsigned lane = turn ^ warp.block().lane_flip; (lanes >> lane & 1) != 0) {
      lanes &= ~(1U << lane);
      visit(lane);
    }
  }
}

/// The generic address that each lane accesses.
[[gnu::target_clones("avx2", "default")]] Lanes<Address> addresses_of(
    const PtxWarp& warp, const PtxInstruction& instruction) {
  const bool is_shared = instruction.access.space == AccessForm::Space::shared;
  const Address window = is_shared ? warp.block().shared().window() : 0;
  const Address kept_bits = is_shared ? UINT32_MAX : UINT64_MAX;
  const auto offset = static_cast<Address>(instruction.immediate);
  Lanes<Address> addresses;
  const auto add_to = [&](const auto& bases) {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      addresses[lane] = window + ((bases[lane] + offset) & kept_bits);
    }
  };
  if (const Slot base = instruction.source(0); base.is_wide()) {
    add_to(warp.lanes<std::uint64_t>(base));
  } else {
    add_to(warp.lanes<std::uint32_t>(base));
  }
  return addresses;
}

/// What all 32 addresses of an access have in common.
struct Spread {
  /// Every one is aligned, and lies within the object.
  bool fits = false;
  /// Each follows the one before with no gap.
  bool is_run = false;
};

[[gnu::target_clones("avx2", "default")]] Spread spread_of(const Lanes<Address>& addresses,
                                                           AddressRange object, std::size_t size) {
  const std::uint64_t last = object.size - size;
  std::uint64_t signs = last;
  std::uint64_t bits = 0;
  std::uint64_t gaps = 0;
  Address next = addresses[0];
  for (const Address address : addresses) {
    const std::uint64_t offset = address - object.begin;
    signs |= offset | (last - offset);
    bits |= offset;
    gaps |= address ^ next;
    next += size;
  }
  return {signs >> 63 == 0 && (bits & (size - 1)) == 0, gaps == 0};
}

/// The fast path for accesses of one size and direction.
template <std::size_t Size, bool IsStore>
class FastAccess {
 public:
  FastAccess(PtxWarp& warp, const PtxInstruction& instruction, const MemoryObject& object)
      : warp_(warp), instruction_(instruction), object_(object) {}

  /// Gives the lanes that it could not handle.
  std::uint32_t run(const Lanes<Address>& addresses, std::uint8_t* staged, std::uint32_t lanes) {
    if (object_.filter_mode == FilterMode::none ||
        (object_.filter_mode == FilterMode::writes && !IsStore)) {
      return run(addresses, staged, lanes, [](unsigned, std::size_t) { return true; });
    }
    if (object_.filter_mode != FilterMode::all || object_.granule_shift != word_shift) {
      return run(addresses, staged, lanes, [&](unsigned lane, std::size_t offset) {
        filter_access({warp_.thread(lane), object_, offset, Size, instruction_.site(),
                       IsStore ? Operation::write : Operation::read});
        return true;
      });
    }
    std::uint64_t* const cells = object_.cells;
    const std::uint64_t common = warp_.block().common_owner();
    const std::uint64_t first = warp_.block().owner(warp_.thread(0));
    const auto with_cells = [&](auto passes) {
      return run(addresses, staged, lanes, [=](unsigned lane, std::size_t offset) {
        const std::uint64_t owner = first + (std::uint64_t{lane} << race_filter::thread_shift);
        bool all_pass = true;
        for (std::size_t word = 0; word * word_size < Size; ++word) {
          all_pass &= passes(cells[offset / word_size + word], owner);
        }
        return all_pass;
      });
    };
    if (object_.space == Space::shared) {
      return with_cells([=](std::uint64_t& cell, std::uint64_t owner) {
        if (!IsStore && race_filter::is_only_read(cell, common)) {
          return true;
        }
        const race_filter::Step next = race_filter::step_within_block(cell, owner, use);
        cell = next.cell;
        return !next.is_candidate;
      });
    }
    return with_cells(
        [is_contended = !warp_.worker().run.serial](std::uint64_t& cell, std::uint64_t owner) {
          return !race_filter::update_cell(cell, is_contended, owner, use);
        });
  }

 private:
  static constexpr race_filter::Uses use =
      IsStore ? race_filter::plain_write : race_filter::plain_read;

  /// Whether all the bytes that a whole warp accesses are loaded, and for a load also written.
  [[nodiscard]] bool is_ready(const Lanes<Address>& addresses, bool is_run) const {
    const Address begin = object_.begin;
    const std::uint8_t* const defined = object_.defined;
    for (unsigned lane = 0; object_.loader != nullptr && lane < warp_size;
         lane += is_run ? warp_size - 1 : 1) {
      if (!object_.loader->has(addresses[lane] - begin)) {
        return false;
      }
    }
    if (IsStore || defined == nullptr) {
      return true;
    }
    constexpr std::size_t piece = std::min(Size, sizeof(std::uint64_t));
    constexpr std::uint64_t ones = 0x0101010101010101U >> (64 - 8 * piece);
    std::uint64_t others = 0;
#pragma GCC unroll 8
    for (const Address address : addresses) {
      for (std::size_t at = 0; at < Size; at += piece) {
        std::uint64_t flags = 0;
        std::memcpy(&flags, defined + (address - begin) + at, piece);
        others |= flags ^ ones;
      }
    }
    return others == 0;
  }

  /// Checks and makes a whole warp's access, with one test for each check. If it returns false,
  /// it has at most updated the race filter.
  template <class Filter>
  bool run_at_once(const Lanes<Address>& addresses, std::uint8_t* __restrict__ staged,
                   Filter passes_filter) {
    const Address begin = object_.begin;
    const auto [fits, is_run] = spread_of(addresses, {begin, object_.size}, Size);
    if (!fits || !is_ready(addresses, is_run)) {
      return false;
    }
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      if (!passes_filter(lane, addresses[lane] - begin)) [[unlikely]] {
        return false;
      }
    }
    std::uint8_t* const defined = object_.defined;
    const auto move = [=](Address address, std::uint8_t* own, auto bytes) {
      if (!IsStore) {
        std::memcpy(own, pointer_at(address), bytes);
        return;
      }
      if (defined != nullptr) {
        std::memset(defined + (address - begin), 1, bytes);
      }
      std::memcpy(pointer_at(address), own, bytes);
    };
    if (is_run) {
      move(addresses[0], staged, std::integral_constant<std::size_t, warp_size * Size>());
      return true;
    }
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      move(addresses[lane], staged + lane * Size, std::integral_constant<std::size_t, Size>());
    }
    return true;
  }

  template <class Filter>
  std::uint32_t run(const Lanes<Address>& addresses, std::uint8_t* staged, std::uint32_t lanes,
                    Filter passes_filter) {
    if (lanes == UINT32_MAX && run_at_once(addresses, staged, passes_filter)) {
      return 0;
    }
    // Copies of the object's members, which the compiler must otherwise reload after each store.
    const Address begin = object_.begin;
    const std::size_t places = object_.size / Size;
    std::uint8_t* const defined = object_.defined;
    const RegionLoader* const loader = object_.loader;
    std::uint32_t left = 0;
    for_each_lane(lanes, [&](unsigned lane) {
      const std::size_t offset = addresses[lane] - begin;
      // The rotation moves any misaligned low bits to the top, which makes the comparison fail.
      if (std::rotr(offset, std::countr_zero(Size)) >= places ||
          (loader != nullptr && !loader->has(offset)) ||
          (!IsStore && defined != nullptr &&
           std::memcmp(defined + offset, all_defined.data(), Size) != 0) ||
          !passes_filter(lane, offset)) [[unlikely]] {
        left |= 1U << lane;
      } else if (IsStore) {
        if (defined != nullptr) {
          std::memset(defined + offset, 1, Size);
        }
        std::memcpy(pointer_at(begin + offset), staged + lane * Size, Size);
      } else {
        std::memcpy(staged + lane * Size, pointer_at(begin + offset), Size);
      }
    });
    return left;
  }

  PtxWarp& warp_;
  const PtxInstruction& instruction_;
  const MemoryObject& object_;
};

/// Gives the lanes that are left for LaneAccess.
template <bool IsStore>
std::uint32_t try_fast_path(PtxWarp& warp, const PtxInstruction& instruction,
                            const Lanes<Address>& addresses, std::uint8_t* staged,
                            std::uint32_t lanes) {
  const AccessForm& form = instruction.access;
  if (lanes == 0 || form.is_volatile || form.atomic.bytes != 0 ||
      form.space == AccessForm::Space::local || (IsStore && !warp.worker().watchers.empty())) {
    return lanes;
  }
  const MemoryObject* object = find_object(warp, addresses[std::countr_zero(lanes)]);
  if (object == nullptr || (IsStore && object->space == Space::constant) ||
      (object->space == Space::shared && !warp.block().shared().holds(*object))) {
    return lanes;
  }
  for (const Observer* watcher : warp.worker().watchers) {
    if (!watcher->ignores_reads(warp.block(), *object)) {
      return lanes;
    }
  }
  switch (form.bytes()) {
    case 1:
      return FastAccess<1, IsStore>(warp, instruction, *object).run(addresses, staged, lanes);
    case 2:
      return FastAccess<2, IsStore>(warp, instruction, *object).run(addresses, staged, lanes);
    case 4:
      return FastAccess<4, IsStore>(warp, instruction, *object).run(addresses, staged, lanes);
    case 8:
      return FastAccess<8, IsStore>(warp, instruction, *object).run(addresses, staged, lanes);
    case 16:
      return FastAccess<16, IsStore>(warp, instruction, *object).run(addresses, staged, lanes);
    default:
      return lanes;
  }
}

/// Reads an element, and extends it as its type asks.
std::uint64_t read_element(const std::uint8_t* bytes, ValueType type) {
  const auto read = [&]<class Word>(Word word) -> std::uint64_t {
    std::memcpy(&word, bytes, sizeof word);
    return type.of == ValueType::Class::signed_integer ? std::make_signed_t<Word>(word)
                                                       : static_cast<std::int64_t>(word);
  };
  switch (type.bits) {
    case 8:
      return read(std::uint8_t{});
    case 16:
      return read(std::uint16_t{});
    case 32:
      return read(std::uint32_t{});
    default:
      return read(std::uint64_t{});
  }
}

void write_element(std::uint8_t* bytes, ValueType type, std::uint64_t value) {
  if (type.bits == 32) {
    std::memcpy(bytes, &value, 4);
  } else if (type.bits == 64) {
    std::memcpy(bytes, &value, 8);
  } else {
    std::memcpy(bytes, &value, type.bits / 8U);
  }
}

/// Whether the staged bytes are laid out as a register is.
bool is_one_register(const AccessForm& form) {
  return form.elements == 1 && form.element.bits >= 32;
}

void mark_loaded(PtxWarp& warp, const PtxInstruction& instruction, unsigned lane,
                 const UnsetBytes& unset) {
  const AccessForm& form = instruction.access;
  for (std::size_t element = 0; element < form.elements; ++element) {
    std::array<std::uint8_t, sizeof(std::uint64_t)> bits{};
    for (std::size_t byte = 0; byte < form.element_bytes(); ++byte) {
      bits[byte] = (unset.bytes >> (element * form.element_bytes() + byte) & 1) != 0 ? 0xff : 0;
    }
    Unset own = unset.origin;
    own.bits = read_element(bits.data(), form.element);
    warp.mark_unset(instruction.operands[element], lane, own);
  }
}

UnsetBytes unset_in_stored(const PtxWarp& warp, const PtxInstruction& instruction, unsigned lane) {
  const AccessForm& form = instruction.access;
  UnsetBytes unset;
  for (std::size_t element = 0; element < form.elements; ++element) {
    const Slot slot = instruction.source(1 + element);
    for (std::size_t byte = 0; byte < form.element_bytes(); ++byte) {
      // A byte that is partly set, as by a store to a bit-field, counts as written.
      if ((warp.unset_lanes(slot) >> lane & 1) != 0 &&
          (warp.unset_at(slot, lane).bits >> 8 * byte & 0xff) == 0xff) {
        unset.bytes |= 1U << (element * form.element_bytes() + byte);
        unset.origin = unset.origin.is_computed ? unset.origin : warp.unset_at(slot, lane);
      }
    }
  }
  return unset;
}

void note_non_coherent_load(PtxWarp& warp, const Lanes<Address>& addresses) {
  AddressRange noted;
  for_each_lane(warp.active(), [&](unsigned lane) {
    if (!noted.contains(addresses[lane])) {
      if (const MemoryObject* object = find_object(warp, addresses[lane])) {
        noted = {object->begin, object->size};
        warp.worker().behaviour.note_non_coherent_load(object->begin);
      }
    }
  });
}

std::optional<LaneAccess> check_lane(PtxWarp& warp, const PtxInstruction& instruction,
                                     unsigned lane, Address address, Operation plain) {
  const AccessForm& form = instruction.access;
  const Operation operation = form.atomic.bytes != 0 ? Operation::atomic : plain;
  return LaneAccess::check(warp, instruction, lane, {address, form.bytes(), operation},
                           form.bytes());
}

}  // namespace

void load(PtxWarp& warp, const PtxInstruction& instruction) {
  const AccessForm& form = instruction.access;
  const Lanes<Address> addresses = addresses_of(warp, instruction);
  Staging staging;
  const bool is_direct = is_one_register(form);
  std::uint8_t* const staged =
      is_direct ? static_cast<std::uint8_t*>(warp.place_of(instruction.operands[0]))
                : bytes_of(staging);
  const std::size_t size = form.bytes();
  if (form.is_non_coherent) {
    note_non_coherent_load(warp, addresses);
  }
  const std::uint32_t left =
      try_fast_path<false>(warp, instruction, addresses, staged, warp.active());
  in_scheduled_order(warp, left, [&](unsigned lane) {
    if (const auto access = check_lane(warp, instruction, lane, addresses[lane], Operation::read)) {
      if (const UnsetBytes unset = access->load(staged + lane * size); unset.bytes != 0) {
        mark_loaded(warp, instruction, lane, unset);
      }
    }
  });
  for (std::size_t element = 0; !is_direct && element < form.elements; ++element) {
    const std::uint8_t* first = staged + element * form.element_bytes();
    for_each_lane(warp.active(), [&](unsigned lane) {
      warp.set_value(instruction.operands[element], lane,
                     read_element(first + lane * size, form.element));
    });
  }
  warp.block().maybe_preempt(warp);
}

void load_parameter(PtxWarp& warp, const PtxInstruction& instruction) {
  const AccessForm& form = instruction.access;
  const Address first = warp.worker().ptx.parameters.begin + instruction.immediate;
  for (std::size_t element = 0; element < form.elements; ++element) {
    warp.fill(instruction.operands[element],
              read_element(pointer_at(first + element * form.element_bytes()), form.element));
  }
}

void store(PtxWarp& warp, const PtxInstruction& instruction) {
  const AccessForm& form = instruction.access;
  const Lanes<Address> addresses = addresses_of(warp, instruction);
  Staging staging;
  const bool is_direct = is_one_register(form);
  std::uint8_t* const staged =
      is_direct ? static_cast<std::uint8_t*>(warp.place_of(instruction.source(1)))
                : bytes_of(staging);
  const std::size_t size = form.bytes();
  std::uint32_t unset_lanes = 0;
  for (std::size_t element = 0; element < form.elements; ++element) {
    const Slot slot = instruction.source(1 + element);
    unset_lanes |= warp.unset_lanes(slot);
    for_each_lane(is_direct ? 0 : warp.active(), [&](unsigned lane) {
      write_element(staged + lane * size + element * form.element_bytes(), form.element,
                    warp.value(slot, lane));
    });
  }
  const std::uint32_t tried = warp.active() & ~unset_lanes;
  const std::uint32_t left = try_fast_path<true>(warp, instruction, addresses, staged, tried);
  if (const std::uint32_t done = tried & ~left; done != 0) {
    ++warp.worker().effects;
    for_each_lane(done, [&](unsigned lane) {
      Thread& thread = warp.thread(lane);
      thread.last_write = instruction.site();
      thread.last_write_call_path = thread.call_path;
    });
  }
  in_scheduled_order(warp, left | unset_lanes, [&](unsigned lane) {
    const UnsetBytes unset =
        (unset_lanes >> lane & 1) != 0 ? unset_in_stored(warp, instruction, lane) : UnsetBytes();
    if (const auto access =
            check_lane(warp, instruction, lane, addresses[lane], Operation::write)) {
      access->store(staged + lane * size, unset);
    }
  });
  warp.block().maybe_preempt(warp);
}

void update_atomically(PtxWarp& warp, const PtxInstruction& instruction) {
  const AccessForm& form = instruction.access;
  const Lanes<Address> addresses = addresses_of(warp, instruction);
  const std::size_t size = form.element_bytes();
  in_scheduled_order(warp, warp.active(), [&](unsigned lane) {
    for (std::size_t element = 0; element < form.elements; ++element) {
      const auto access = LaneAccess::check(
          warp, instruction, lane, {addresses[lane] + element * size, size, Operation::atomic},
          element == 0 ? form.bytes() : size);
      if (!access) {
        return;
      }
      const std::uint64_t old = access->update(warp.value(instruction.source(1 + element), lane),
                                               warp.value(instruction.operands.back(), lane));
      if (instruction.result_count != 0) {
        warp.set_value(instruction.operands[element], lane, old);
      }
    }
  });
  warp.block().maybe_preempt(warp);
}

void fence(PtxWarp& warp, const PtxInstruction& instruction) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for_each_lane(warp.active(), [&](unsigned lane) {
    warp.worker().notify(&Observer::on_fence, warp.thread(lane),
                         static_cast<Scope>(instruction.immediate));
  });
}

}  // namespace warpdiff::detail::emu::step
