// An mbarrier's state lies beside its block. Its word in shared memory only says which one it is.

#include <algorithm>
#include <bit>

#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/lane_access.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr std::uint32_t most_arrivals = (1U << 20) - 1;
/// An initialised word is this plus the barrier's index.
constexpr std::uint64_t signature = 0x6d62617272000000;
using WordBytes = std::array<std::uint8_t, sizeof signature>;

/// The block whose shared memory has the access. Null, and the thread ends, if it is other memory.
PtxBlock* holder_of(PtxWarp& warp, const PtxInstruction& instruction, unsigned lane,
                    const LaneAccess& access, bool may_be_remote) {
  if (const MemoryObject* object = access.object();
      object != nullptr && object->space == Space::shared) {
    PtxBlock& holder = warp.block().peer(warp.block().holder_of(*object).cluster_rank());
    if (may_be_remote || &holder == &warp.block()) {
      return &holder;
    }
  }
  warp.fail(lane, instruction.site(),
            fault::Misuse{Kind::invalid_pointer,
                          fact::BadOperand{fact::BadOperand::Form::mbarrier_place}});
  return nullptr;
}

/// Calls visit(use, lanes) for each mbarrier that the active lanes name, with the lanes that name
/// it and agree in their other sources.
void for_each_mbarrier(PtxWarp& warp, const PtxInstruction& instruction, auto visit) {
  for (std::uint32_t left = warp.active(); left != 0;) {
    const unsigned first = std::countr_zero(left);
    const auto agrees = [&](unsigned lane) {
      return std::ranges::all_of(
          std::span(instruction.operands).subspan(instruction.result_count),
          [&](Slot slot) { return warp.value(slot, lane) == warp.value(slot, first); });
    };
    const Address address = warp.value(instruction.source(0), first);
    std::optional<MbarrierUse> use;
    std::uint32_t lanes = 0;
    for_each_lane(left, [&](unsigned lane) {
      if (agrees(lane)) {
        left &= ~(1U << lane);
        if (const auto own = MbarrierUse::check(warp, instruction, lane, address)) {
          use.emplace(*own);
          lanes |= 1U << lane;
        }
      }
    });
    if (use) {
      visit(*use, lanes);
    }
  }
}

void initialise(PtxWarp& warp, const PtxInstruction& instruction, unsigned lane) {
  const Address address = warp.value(instruction.source(0), lane);
  const auto count = static_cast<std::uint32_t>(warp.value(instruction.source(1), lane));
  const auto access = LaneAccess::check(
      warp, instruction, lane, {address, sizeof signature, Operation::write}, sizeof signature);
  if (!access || holder_of(warp, instruction, lane, *access, false) == nullptr) {
    return;
  }
  std::vector<Mbarrier>& all = warp.block().gates.mbarriers;
  const auto index =
      static_cast<std::uint32_t>(std::ranges::find(all, address, &Mbarrier::address) - all.begin());
  if (count == 0 || count > most_arrivals) {
    warp.fail(lane, instruction.site(),
              fault::Misuse{
                  Kind::barrier_divergence,
                  fact::BadOperand{fact::BadOperand::Form::mbarrier_count, count, most_arrivals}});
  } else if (index == Mbarrier::most_in_block) {
    warp.fail(lane, instruction.site(),
              fault::Unsupported{Feature::named, "more than 1024 mbarriers in a block"});
  } else {
    const std::uint32_t phase = index < all.size() ? all[index].gate.phase + 1 : 0;
    all.resize(std::max<std::size_t>(all.size(), index + 1));
    const Gate gate{Gate::Kind::mbarrier, static_cast<std::uint32_t>(warp.block().id()), index,
                    phase};
    all[index] = {address, access->object(), gate, phase, count, count};
    access->store(std::bit_cast<WordBytes>(signature + index).data());
    warp.work.has_initialised_mbarrier = true;
  }
}

void report_phase(const PtxWarp& warp, const PtxInstruction& instruction, unsigned lane,
                  fact::UnsurePhase::Form form, const Mbarrier& barrier) {
  warp.worker().notify(&Observer::on_misuse,
                       warp.block().threads()[warp.index() * warp_size + lane], instruction.site(),
                       fault::Misuse{Kind::data_race, fact::UnsurePhase{form, barrier.state()}});
}

/// Looks for bytes that are expected only when nothing keeps the phase from ending.
void note_arrival(const MbarrierUse& use, const PtxWarp& warp, const PtxInstruction& instruction,
                  std::uint32_t lanes, bool only_expects) {
  Mbarrier& barrier = use.barrier;
  if (&use.holder != &warp.block()) {
    barrier.late.reset();
  } else if (std::uint32_t& arrived = barrier.arrived[warp.index()]; !only_expects) {
    arrived |= lanes;
    if (barrier.late &&
        (barrier.late->warp == &warp || barrier.late->block_phase != warp.block().phase())) {
      barrier.late.reset();
    }
  } else if ((arrived & lanes) != 0) {
    barrier.late = {&warp, &instruction, static_cast<unsigned>(std::countr_zero(arrived & lanes)),
                    warp.block().phase()};
  }
}

}  // namespace

std::optional<MbarrierUse> MbarrierUse::check(PtxWarp& warp, const PtxInstruction& instruction,
                                              unsigned lane, Address address) {
  // Each use is an atomic load. The gate, and not the word, orders the threads.
  static constexpr AccessForm form{
      .atomic = {AtomicKind::load, sizeof signature, Scope::cluster, MemoryOrder::relaxed}};
  const auto access =
      LaneAccess::check(warp, instruction, lane, {address, sizeof signature, Operation::atomic},
                        sizeof signature, nullptr, &form);
  PtxBlock* holder =
      access ? holder_of(warp, instruction, lane, *access, instruction.step != step::test_mbarrier)
             : nullptr;
  if (!access || holder == nullptr) {
    return std::nullopt;
  }
  WordBytes word{};
  static_cast<void>(access->load(word.data()));
  std::vector<Mbarrier>& all = holder->gates.mbarriers;
  if (const std::uint64_t index = std::bit_cast<std::uint64_t>(word) - signature;
      index < all.size() && all[index].address == address) {
    return MbarrierUse{*holder, all[index]};
  }
  warp.fail(lane, instruction.site(),
            fault::Misuse{Kind::uninitialized_read,
                          fact::UnsetMbarrier{{std::string(access->object()->name), true},
                                              access->offset()}});
  return std::nullopt;
}

void MbarrierUse::arrive(PtxWarp& warp, std::uint32_t lanes, std::uint32_t arrivals,
                         std::int64_t bytes, bool is_relaxed) const {
  warp.arrive(barrier.gate, lanes, is_relaxed);
  barrier.pending -= arrivals;
  barrier.awaited_bytes += bytes;
  if (barrier.pending == 0 && barrier.awaited_bytes == 0) {
    if (const auto late = std::exchange(barrier.late, std::nullopt)) {
      report_phase(*late->warp, *late->instruction, late->lane,
                   fact::UnsurePhase::Form::late_expectation, barrier);
    }
    barrier.arrived = {};
    ++barrier.gate.phase;
    barrier.pending = barrier.expected;
    if (std::exchange(barrier.is_awaited, false)) {
      holder.wake_waiting_threads();
    }
  }
}

namespace step {

void initialise_mbarrier(PtxWarp& warp, const PtxInstruction& instruction) {
  for_each_lane(warp.active(), [&](unsigned lane) { initialise(warp, instruction, lane); });
}

void fence_initialisations(PtxWarp& warp, const PtxInstruction& instruction) {
  if (warp.work.has_initialised_mbarrier) {
    fence(warp, instruction);
  }
}

void arrive_at_mbarrier(PtxWarp& warp, const PtxInstruction& instruction) {
  for_each_mbarrier(warp, instruction, [&](const MbarrierUse& use, std::uint32_t lanes) {
    Mbarrier& barrier = use.barrier;
    const unsigned first = std::countr_zero(lanes);
    const auto count = static_cast<std::uint32_t>(warp.value(instruction.source(1), first));
    const auto bytes = static_cast<std::int32_t>(warp.value(instruction.source(2), first));
    // Lanes arrive together, which is faster to check, unless the phase may end between them.
    const bool is_one_phase =
        std::uint64_t{count} * std::popcount(lanes) <= barrier.pending && bytes == 0;
    for (std::uint32_t left = lanes; left != 0;) {
      const std::uint32_t together = is_one_phase ? left : left & -left;
      const std::uint32_t arrivals = count * std::popcount(together);
      left &= ~together;
      if (arrivals > barrier.pending) {
        warp.fail(std::countr_zero(together), instruction.site(),
                  fault::Misuse{Kind::deadlock, fact::TooManyArrivals{barrier.state(),
                                                                      arrivals - barrier.pending}});
        continue;
      }
      std::uint64_t pending = barrier.pending;
      for_each_lane(together, [&](unsigned lane) {
        warp.set_value(instruction.operands[0], lane, 2 * pending + barrier.parity());
        pending -= count;
      });
      if (count != 0 || bytes > 0) {
        note_arrival(use, warp, instruction, together, count == 0);
      }
      barrier.expected -= (instruction.immediate & drops) != 0 ? arrivals : 0;
      use.arrive(warp, together, arrivals, bytes, (instruction.immediate & is_relaxed) != 0);
    }
  });
}

void test_mbarrier(PtxWarp& warp, const PtxInstruction& instruction) {
  std::uint32_t early = 0;
  for_each_mbarrier(warp, instruction, [&](const MbarrierUse& use, std::uint32_t lanes) {
    Mbarrier& barrier = use.barrier;
    const bool is_complete =
        warp.value(instruction.source(1), std::countr_zero(lanes)) % 2 != barrier.parity();
    for_each_lane(lanes, [&](unsigned lane) {
      warp.set_value(instruction.operands[0], lane, is_complete ? 1 : 0);
    });
    if (!is_complete) {
      barrier.is_awaited = true;
      early |= lanes;
    } else if (Gate passed = barrier.gate; passed.phase-- != barrier.first_phase) {
      // A parity cannot tell one phase from the next but one.
      if (barrier.gate.phase - std::exchange(barrier.seen_phase, barrier.gate.phase) > 2) {
        report_phase(warp, instruction, std::countr_zero(lanes), fact::UnsurePhase::Form::skipped,
                     barrier);
      }
      warp.pass(passed, lanes, (instruction.immediate & is_relaxed) != 0);
    }
  });
  WarpWork& work = warp.work;
  const bool is_idle =
      std::exchange(work.effects_at_last_test, warp.worker().effects) == warp.worker().effects;
  work.idle_tests = early == 0 ? 0 : 1 + (is_idle ? work.idle_tests : 0);
  warp.yield(early, instruction.site());
}

}  // namespace step
}  // namespace warpdiff::detail::emu
