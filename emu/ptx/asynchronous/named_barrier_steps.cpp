// The barriers other than __syncthreads(): those with a thread count, or a number other than 0.

#include <bit>
#include <utility>

#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/ptx_block.hpp"

namespace warpdiff::detail::emu {
namespace {

using Broken = fact::BadOperand::Form;

Gate named_gate(const PtxBlock& block, unsigned number) {
  return {Gate::Kind::named_barrier, static_cast<std::uint32_t>(block.id()), number,
          block.gates.named[number].phase};
}

/// Counts the warp if all its live lanes have come, and then completes the phase if it can.
void count_warp(PtxWarp& warp, unsigned number, CodeAddress site = 0) {
  PtxBlock& block = warp.block();
  NamedBarrier& barrier = block.gates.named[number];
  if (std::uint32_t& early = barrier.early[warp.index()];
      early != 0 && (warp.live() & ~early) == 0) {
    warp.arrive(named_gate(block, number), std::exchange(early, 0), /*is_relaxed=*/false, site);
    barrier.arrived += warp_size;
  }
  // Only a barrier for the whole block does without the warps that have ended.
  std::uint32_t expected = barrier.expected;
  for (const PtxWarp& other : block.warps()) {
    const bool is_for_all = barrier.expected == block.warps().size() * warp_size;
    expected -= is_for_all && other.live() == 0 ? warp_size : 0;
  }
  if (barrier.arrived == 0 || barrier.arrived < expected) {
    return;
  }
  for (PtxWarp& other : block.warps()) {
    if (barrier.early[other.index()] == 0 && barrier.waiting[other.index()] != 0) {
      const std::uint32_t lanes = std::exchange(barrier.waiting[other.index()], 0);
      for_each_lane(lanes, [&](unsigned lane) {
        other.thread(lane).result = std::uint64_t{barrier.voters} << 32 | barrier.true_predicates;
      });
      other.pass(named_gate(block, number), lanes);
      other.wake(lanes);
    }
  }
  ++barrier.phase;
  barrier.arrived = barrier.voters = barrier.true_predicates = 0;
}

}  // namespace

void leave_named_barriers(PtxWarp& warp) {
  for (unsigned number = 0; number < warp.block().gates.named.size(); ++number) {
    count_warp(warp, number);
  }
}

void step::arrive_at_named_barrier(PtxWarp& warp, const PtxInstruction& instruction) {
  PtxBlock& block = warp.block();
  const std::uint32_t lanes = warp.active();
  const unsigned first = std::countr_zero(lanes);
  const auto number = static_cast<std::uint32_t>(warp.value(instruction.source(1), first));
  const auto stated = static_cast<std::uint32_t>(warp.value(instruction.source(2), first));
  const auto count =
      stated != 0 ? stated : static_cast<std::uint32_t>(block.warps().size() * warp_size);
  const auto refuse = [&](const fact::BadOperand& operand) {
    warp.fail_lanes(lanes, instruction.site(), fault::Misuse{Kind::barrier_divergence, operand});
  };
  if (number >= NamedBarrier::most_in_block || count % warp_size != 0) {
    refuse(count % warp_size != 0
               ? fact::BadOperand{Broken::barrier_count, count}
               : fact::BadOperand{Broken::barrier_number, number, NamedBarrier::most_in_block});
    return;
  }
  block.gates.named.resize(NamedBarrier::most_in_block);
  NamedBarrier& barrier = block.gates.named[number];
  if (barrier.arrived != 0 && barrier.expected != count) {
    refuse({Broken::other_barrier_count, count, barrier.expected});
    return;
  }
  barrier.expected = count;
  barrier.early[warp.index()] |= lanes;
  if (instruction.immediate != 0) {
    barrier.voters += std::popcount(lanes);
    barrier.true_predicates +=
        std::popcount(lanes & lanes_equal_to(warp.lanes<std::uint32_t>(instruction.source(0)), 1));
    barrier.waiting[warp.index()] |= lanes;
    for_each_lane(lanes, [&](unsigned lane) {
      warp.thread(lane).state = Thread::State::at_barrier;
      warp.thread(lane).site = instruction.site();
    });
    warp.wait(lanes);
  }
  count_warp(warp, number, instruction.site());
}

}  // namespace warpdiff::detail::emu
