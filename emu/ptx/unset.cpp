#include "emu/ptx/unset.hpp"

#include <algorithm>
#include <utility>

#include "emu/ptx/ptx_block.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using LaneBits = std::array<std::uint64_t, warp_size>;

std::uint64_t mask_of(ValueType type) {
  return ~std::uint64_t{0} >> (64 - type.bits);
}

/// Room for one register of either width.
union AnyRegister {
  Lanes<std::uint32_t> narrow;
  Lanes<std::uint64_t> wide;

  [[nodiscard]] std::uint64_t get(bool is_wide, unsigned lane) const {
    return is_wide ? wide[lane] : narrow[lane];
  }
  void set(bool is_wide, unsigned lane, std::uint64_t value) {
    if (is_wide) {
      wide[lane] = value;
    } else {
      narrow[lane] = static_cast<std::uint32_t>(value);
    }
  }
};

/// One computation whose sources have unset bits in some lanes.
class Propagation {
 public:
  Propagation(PtxWarp& warp, const PtxInstruction& instruction)
      : warp_(warp), instruction_(instruction), computation_(instruction.detail_as<Computation>()) {
    for (std::size_t source = 0; source < instruction.source_count(); ++source) {
      const Slot slot = instruction.source(source);
      for_each_lane(warp.unset_lanes(slot), [&](unsigned lane) {
        const Unset& unset = warp.unset_at(slot, lane);
        if ((unset.bits & mask_of(computation_.sources[source])) != 0) {
          const bool is_first = (lanes_ >> lane & 1) == 0;
          origins_[lane] = is_first || unset.is_computed ? unset : origins_[lane];
          origins_[lane].is_computed |= !computation_.moves_bits;
          lanes_ |= 1U << lane;
          varied_sources_ |= 1U << source;
        }
      });
    }
  }

  void run() {
    std::vector<LaneBits> bits(instruction_.result_count);
    if (is_bitwise() && lanes_ != 0) {
      find_varying_bits(bits);
    }
    step::compute(warp_, instruction_);
    for (std::size_t result = 0; result < bits.size(); ++result) {
      const Slot slot = instruction_.operands[result];
      warp_.mark_set(slot, warp_.active());
      for_each_lane(lanes_, [&](unsigned lane) {
        Unset unset = origins_[lane];
        unset.bits = is_bitwise() ? bits[result][lane] : ~std::uint64_t{0};
        warp_.mark_unset(slot, lane, unset);
      });
    }
  }

 private:
  /// A traced value is dropped only by a choice, and not by a mask that happens to be 0.
  [[nodiscard]] bool is_bitwise() const {
    return computation_.moves_bits &&
           (!warp_.worker().is_tracing() ||
            computation_.sources.back().of == ValueType::Class::predicate);
  }

  /// Runs the computation with each source's unset bits as all zeros and as all ones, in every
  /// combination. A result bit is unset if it varies. So no instruction needs a rule of its own.
  void find_varying_bits(std::vector<LaneBits>& bits) const {
    const std::size_t results = instruction_.result_count;
    std::vector<AnyRegister> copies(instruction_.operands.size());
    std::vector<void*> operands(copies.size());
    std::ranges::transform(copies, operands.begin(), [](AnyRegister& copy) { return &copy; });
    std::vector<LaneBits> first(results);
    for (unsigned ones = varied_sources_;; ones = (ones - 1) & varied_sources_) {
      for (std::size_t source = 0; source < instruction_.source_count(); ++source) {
        copy_source(source, (ones >> source & 1) != 0, copies[results + source]);
      }
      computation_.function({operands.data(), lanes_, computation_.mode, 0});
      for (std::size_t result = 0; result < results; ++result) {
        for_each_lane(lanes_, [&](unsigned lane) {
          const std::uint64_t value =
              copies[result].get(instruction_.operands[result].is_wide(), lane);
          first[result][lane] = ones == varied_sources_ ? value : first[result][lane];
          bits[result][lane] |= value ^ first[result][lane];
        });
      }
      if (ones == 0) {
        return;
      }
    }
  }

  void copy_source(std::size_t source, bool as_ones, AnyRegister& copy) const {
    const Slot slot = instruction_.source(source);
    const std::uint32_t unset_lanes = warp_.unset_lanes(slot);
    for_each_lane(lanes_, [&](unsigned lane) {
      const std::uint64_t unset =
          (unset_lanes >> lane & 1) != 0
              ? warp_.unset_at(slot, lane).bits & mask_of(computation_.sources[source])
              : 0;
      const std::uint64_t value = warp_.value(slot, lane);
      copy.set(slot.is_wide(), lane, as_ones ? value | unset : value & ~unset);
    });
  }

  PtxWarp& warp_;
  const PtxInstruction& instruction_;
  const Computation& computation_;
  std::uint32_t lanes_ = 0;
  unsigned varied_sources_ = 0;
  std::array<Unset, warp_size> origins_;
};

/// Whether an instruction changes nothing but registers and the thread's own local memory. The
/// functions that libdevice calls for large arguments count too.
bool only_computes(const PtxWarp& warp, const PtxInstruction& instruction) {
  if (instruction.step == step::call && !instruction.source(0).is_register()) {
    const ptx::Function* callee =
        warp.worker().ptx.module.function_at(warp.value(instruction.source(0), 0));
    return callee != nullptr && callee->name.starts_with("__internal_");
  }
  const bool is_plain = !instruction.access.is_volatile && instruction.access.atomic.bytes == 0;
  return std::ranges::count(std::array{step::compute, step::check_division, step::read_special,
                                       step::shared_address, step::frame_address,
                                       step::load_parameter, step::jump, step::branch},
                            instruction.step) != 0 ||
         (instruction.step == step::load && is_plain) ||
         (instruction.step == step::store && instruction.access.is_own);
}

/// A branch whose arms only compute is a choice between values, like `selp`. Maths functions have
/// such branches, and are often given lanes of padding whose results are dropped. So the lanes with
/// an unset condition skip both arms, and all that the arms would set is unset. Returns false, and
/// does nothing, if the arms have other effects.
bool skip_choice(PtxWarp& warp, const PtxInstruction& branch, std::uint32_t lanes) {
  const std::vector<PtxInstruction>& code = warp.activation().function->code;
  const auto first = static_cast<std::uint32_t>(&branch - code.data() + 1);
  std::uint32_t join = first;
  for (std::uint32_t index = first - 1; index < join; ++index) {
    const PtxInstruction& instruction = code[index];
    const bool jumps = instruction.step == step::jump || instruction.step == step::branch;
    if (!only_computes(warp, instruction) || (jumps && instruction.target < first)) {
      return false;
    }
    join = jumps ? std::max(join, instruction.target) : join;
  }
  for_each_lane(lanes, [&](unsigned lane) {
    Unset unset = warp.unset_at(branch.source(0), lane);
    unset.bits = ~std::uint64_t{0};
    unset.is_computed = true;
    for (const PtxInstruction& instruction : std::span(code).subspan(first, join - first)) {
      for (const Slot slot : std::span(instruction.operands).first(instruction.result_count)) {
        warp.mark_unset(slot, lane, unset);
      }
    }
  });
  warp.skip_to(lanes, code[join]);
  return true;
}

}  // namespace

void UnsetRegisters::clear() {
  if (std::exchange(is_in_use_, false)) {
    for (Register& known : registers_) {
      known.lanes = 0;
    }
  }
}

void UnsetRegisters::mark(std::size_t number, unsigned lane, const Unset& unset) {
  registers_.resize(std::max(registers_.size(), number + 1));
  Register& known = registers_[number];
  if (!known.details) {
    known.details = std::make_unique<std::array<Unset, warp_size>>();
  }
  (*known.details)[lane] = unset;
  known.lanes |= 1U << lane;
  is_in_use_ = true;
}

void step_with_unset_bits(PtxWarp& warp, const PtxInstruction& instruction) {
  const std::span operands(instruction.operands);
  for (const Slot slot : operands.first(operands.size() - instruction.moved_count)
                             .subspan(instruction.result_count)) {
    const std::uint32_t lanes = warp.unset_lanes(slot);
    if (lanes != 0 && instruction.step == step::compute) {
      Propagation(warp, instruction).run();
      return;
    }
    if (lanes != 0 && instruction.step == step::branch && !warp.worker().is_tracing() &&
        warp.worker().run.settings.fill.memory.empty() && skip_choice(warp, instruction, lanes)) {
      break;
    }
    for_each_lane(lanes, [&](unsigned lane) { report_use(warp, warp.unset_at(slot, lane)); });
  }
  for (const Slot slot : operands.first(instruction.result_count)) {
    warp.mark_set(slot, warp.active());
  }
  instruction.step(warp, instruction);
}

void report_use(PtxWarp& warp, const Unset& unset, bool is_only_copied) {
  Thread& thread = warp.block().thread(unset.rank);
  const Worker& worker = warp.worker();
  if (unset.object != nullptr) {
    worker.notify(&Observer::on_unset_use,
                  MemoryAccess{thread, *unset.object, unset.offset, 1, unset.site, Operation::read},
                  is_only_copied);
    return;
  }
  const CodeAddress site = std::exchange(thread.site, unset.site);
  worker.notify(&Observer::on_warp_misuse, thread,
                WarpMisuse{WarpMisuse::Form::absent_source, thread.lane(), unset.mask, warp_size,
                           static_cast<unsigned>(unset.offset)});
  thread.site = site;
}

}  // namespace warpdiff::detail::emu
