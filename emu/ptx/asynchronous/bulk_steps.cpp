// Bulk copies. Each is cut into units of 16 bytes, which are checked as any access is.

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/model/tensor_map.hpp"
#include "emu/ptx/arithmetic/float_formats.hpp"
#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/asynchronous/tensor_tile.hpp"
#include "emu/ptx/lane_access.hpp"

namespace warpdiff::detail::emu::step {
namespace {

using Broken = fact::BadOperand::Form;

constexpr std::size_t tile_alignment = 128;

Gate bulk_gate(Gate::Kind kind, const Thread& thread, std::uint32_t phase) {
  return {kind, static_cast<std::uint32_t>(thread.block->id()), thread.rank, phase};
}

/// The update of a reduction such as ".add.f32". It has no function if there is no such reduction.
AccessForm reduction_form(const std::string& modifiers) {
  const std::string text = "red" + modifiers + " [a], b;";
  const std::vector<ptx::Token> tokens = ptx::tokenize(text);
  ptx::Tokens rest = tokens;
  const ptx::Statement statement = ptx::take_statement(rest);
  const auto bytes = static_cast<std::uint8_t>(ptx::type_size(statement.modifiers));
  return {.atomic = {AtomicKind::update, bytes, Scope::device, MemoryOrder::relaxed},
          .update = find_atomic_function(statement)};
}

/// Unlike `red`, a bulk reduction flushes subnormals only if its tensor's type says so.
std::uint64_t add_floats(std::uint64_t old, std::uint64_t first, std::uint64_t /*second*/,
                         bool /*is_shared*/) {
  using arithmetic::from_word;
  return arithmetic::to_word(
      arithmetic::with_gpu_nan(from_word<float>(old) + from_word<float>(first)));
}

/// One lane's instruction. A method that returns false has ended the thread.
class Transfer {
 public:
  Transfer(PtxWarp& warp, const PtxInstruction& instruction, unsigned lane)
      : warp_(warp),
        instruction_(instruction),
        form_(instruction.detail_as<BulkCopy>()),
        lane_(lane) {}

  void run() {
    if (!(form_.rank != 0 ? read_tile() : read_size()) || !find_reduction()) {
      return;
    }
    if (!form_.has_mbarrier) {
      const std::uint32_t phase = warp_.work.bulk_stores[lane_].start();
      reading_.gate = bulk_gate(Gate::Kind::bulk_sources, warp_.thread(lane_), phase);
      writing_.gate = bulk_gate(Gate::Kind::bulk_stores, warp_.thread(lane_), phase);
      copy(destination());
    } else if (!form_.is_multicast) {
      copy_with_mbarrier(0);
    } else {
      const Address stride = warp_.block().rank_stride();
      const Address given = (destination() - warp_.block().shared().window()) / stride;
      for (std::uint32_t ranks = value(3) & UINT16_MAX;
           ranks != 0 && copy_with_mbarrier((std::countr_zero(ranks) - given) * stride);
           ranks &= ranks - 1) {
      }
    }
  }

 private:
  [[nodiscard]] std::uint64_t value(std::size_t source) const {
    return warp_.value(instruction_.source(source), lane_);
  }
  [[nodiscard]] Address destination() const { return value(0); }
  [[nodiscard]] Address source() const { return value(1); }

  bool fail(const Fault& fault) {
    warp_.fail(lane_, instruction_.site(), fault);
    return false;
  }

  bool refuse(Kind kind, const fact::BadOperand& operand) {
    return fail(fault::Misuse{kind, operand});
  }

  std::optional<LaneAccess> access(const Attempt& attempt, std::size_t alignment,
                                   const AsyncOperation* operation = nullptr,
                                   const AccessForm* form = nullptr) {
    return LaneAccess::check(warp_, instruction_, lane_, attempt, alignment, operation, form);
  }

  bool read_size() {
    bytes_ = value(4);
    return bytes_ % unit_bytes == 0 ||
           refuse(Kind::misaligned, {Broken::copy_size, static_cast<std::int64_t>(bytes_)});
  }

  bool read_tile() {
    const Address address = form_.has_mbarrier ? source() : destination();
    std::array<std::uint8_t, sizeof(TensorMap)> bytes{};
    for (std::size_t at = 0; at < bytes.size(); at += unit_bytes) {
      const auto part =
          access({address + at, unit_bytes, Operation::read}, at == 0 ? TensorMap::alignment : 1);
      if (!part) {
        return false;
      }
      if (part->object() == nullptr || part->object()->space == Space::shared) {
        return refuse(Kind::invalid_pointer, {Broken::tensor_map_place});
      }
      static_cast<void>(part->load(&bytes[at]));
    }
    TensorTile tile{std::bit_cast<TensorMap>(bytes)};
    for (unsigned axis = 0; axis < form_.rank; ++axis) {
      tile.start[axis] = static_cast<std::int32_t>(value(4 + axis));
    }
    if (const std::optional<Fault> fault =
            tile.fault(form_.rank, /*is_store=*/!form_.has_mbarrier)) {
      return fail(*fault);
    }
    bytes_ = tile.bytes();
    tile_ = tile;
    return form_.has_mbarrier
               ? access({destination(), unit_bytes, Operation::write}, tile_alignment).has_value()
               : access({source(), unit_bytes, Operation::read}, tile_alignment).has_value();
  }

  bool find_reduction() {
    if (form_.reduction.empty()) {
      return true;
    }
    reduction_ = reduction_form(form_.reduction + (tile_ ? tile_->type_name() : ""));
    if (const bool is_float = tile_ ? tile_->map.type == CU_TENSOR_MAP_DATA_TYPE_FLOAT32 ||
                                          tile_->map.type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                    : form_.reduction == ".add.f32";
        is_float && reduction_.update != nullptr) {
      reduction_.update = add_floats;
    }
    return reduction_.update != nullptr ||
           fail(
               fault::Unsupported{Feature::named, "a bulk reduction with this operation and type"});
  }

  /// `shift` moves the destination and the mbarrier to another block.
  bool copy_with_mbarrier(Address shift) {
    const auto use = MbarrierUse::check(warp_, instruction_, lane_, value(2) + shift);
    if (!use) {
      return false;
    }
    if (warp_.block().peer_at(destination() + shift) != &use->holder) {
      return refuse(Kind::invalid_pointer, {Broken::mbarrier_place});
    }
    reading_.gate = writing_.gate = use->barrier.gate;
    if (!copy(destination() + shift)) {
      return false;
    }
    use->arrive(warp_, 1U << lane_, 0, -static_cast<std::int64_t>(bytes_));
    return true;
  }

  bool copy(Address to) {
    if (tile_) {
      return tile_->for_each_unit([&](std::size_t offset, AddressRange in_tensor) {
        // A store clips a row only at whole units, so it may write a few elements past the row's
        // end.
        return form_.has_mbarrier ? copy_unit({tile_->place_of(to + offset), unit_bytes}, in_tensor)
                                  : in_tensor.size == 0 ||
                                        copy_unit({in_tensor.begin, unit_bytes},
                                                  {tile_->place_of(source() + offset), unit_bytes});
      });
    }
    for (std::size_t offset = 0; offset < bytes_; offset += unit_bytes) {
      if (!copy_unit({to + offset, unit_bytes}, {source() + offset, unit_bytes})) {
        return false;
      }
    }
    return true;
  }

  /// A tensor's fill makes up for a source that is shorter than the destination.
  bool copy_unit(AddressRange to, AddressRange from) {
    CopyUnit bytes{};
    UnsetBytes unset;
    if (from.size != 0) {
      const auto read = access({from.begin, from.size, Operation::read}, unit_bytes, &reading_);
      if (!read) {
        return false;
      }
      unset = read->load(bytes.data());
    }
    if (tile_ && form_.has_mbarrier) {
      tile_->finish_load(bytes, from.size);
    }
    if (reduction_.update != nullptr) {
      return reduce(to, bytes, unset);
    }
    const auto write = access({to.begin, to.size, Operation::write}, unit_bytes, &writing_);
    if (write) {
      write->store(bytes.data(), unset);
    }
    return write.has_value();
  }

  bool reduce(AddressRange to, const CopyUnit& bytes, const UnsetBytes& unset) {
    if (unset.bytes != 0) {
      report_use(warp_, unset.origin);
    }
    const std::size_t size = reduction_.atomic.bytes;
    for (std::size_t at = 0; at < to.size; at += size) {
      const auto element = access({to.begin + at, size, Operation::atomic},
                                  at == 0 ? unit_bytes : size, &writing_, &reduction_);
      if (!element) {
        return false;
      }
      std::uint64_t operand = 0;
      std::memcpy(&operand, &bytes[at], size);
      static_cast<void>(element->update(operand, 0));
    }
    return true;
  }

  PtxWarp& warp_;
  const PtxInstruction& instruction_;
  const BulkCopy& form_;
  unsigned lane_;
  std::size_t bytes_ = 0;
  std::optional<TensorTile> tile_;
  AccessForm reduction_;
  AsyncOperation reading_{.is_in_async_proxy = true};
  AsyncOperation writing_{.is_in_async_proxy = true};
};

void pass_groups(PtxWarp& warp, const PtxInstruction& instruction, Gate::Kind kind) {
  for_each_lane(warp.active(), [&](unsigned lane) {
    if (const std::uint32_t due = warp.work.bulk_stores[lane].due(instruction.immediate);
        due != 0) {
      warp.pass(bulk_gate(kind, warp.thread(lane), due - 1), 1U << lane);
    }
  });
}

void store_for_lane(PtxWarp& warp, const PtxInstruction& instruction, unsigned lane) {
  const AccessForm& form = instruction.access;
  const auto use =
      MbarrierUse::check(warp, instruction, lane, warp.value(instruction.source(1), lane));
  if (!use) {
    return;
  }
  const AsyncOperation operation{use->barrier.gate};
  const Attempt attempt{warp.value(instruction.source(0), lane), form.bytes(),
                        form.update != nullptr ? Operation::atomic : Operation::write};
  const auto access = LaneAccess::check(warp, instruction, lane, attempt, form.bytes(), &operation);
  if (!access) {
    return;
  }
  if (form.update != nullptr) {
    static_cast<void>(access->update(warp.value(instruction.source(2), lane), 0));
  } else {
    CopyUnit bytes{};
    for (std::size_t element = 0; element < form.elements; ++element) {
      const std::uint64_t value = warp.value(instruction.source(2 + element), lane);
      std::memcpy(&bytes[element * form.element_bytes()], &value, form.element_bytes());
    }
    access->store(bytes.data());
  }
  use->arrive(warp, 1U << lane, 0, -static_cast<std::int64_t>(form.bytes()));
}

}  // namespace

void copy_in_bulk(PtxWarp& warp, const PtxInstruction& instruction) {
  for_each_lane(warp.active(), [&](unsigned lane) { Transfer(warp, instruction, lane).run(); });
}

void commit_bulk_stores(PtxWarp& warp, const PtxInstruction& /*instruction*/) {
  for_each_lane(warp.active(), [&](unsigned lane) { warp.work.bulk_stores[lane].commit(); });
}

void finish_bulk_stores(PtxWarp& warp, const PtxInstruction& instruction) {
  pass_groups(warp, instruction, Gate::Kind::bulk_sources);
  pass_groups(warp, instruction, Gate::Kind::bulk_stores);
}

void finish_bulk_sources(PtxWarp& warp, const PtxInstruction& instruction) {
  pass_groups(warp, instruction, Gate::Kind::bulk_sources);
}

void store_with_mbarrier(PtxWarp& warp, const PtxInstruction& instruction) {
  for_each_lane(warp.active(), [&](unsigned lane) { store_for_lane(warp, instruction, lane); });
}

void fence_proxy(PtxWarp& warp, const PtxInstruction& instruction) {
  const ProxySpaces spaces{(instruction.immediate & 1) != 0, (instruction.immediate & 2) != 0};
  for_each_lane(warp.active(), [&](unsigned lane) {
    warp.worker().notify(&Observer::on_proxy_fence, warp.thread(lane), spaces);
  });
}

}  // namespace warpdiff::detail::emu::step
