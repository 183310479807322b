// The cluster's barrier, and addresses in its other blocks.

#include <bit>

#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/ptx_block.hpp"

namespace warpdiff::detail::emu {
namespace {

Gate cluster_gate(PtxBlock& block, std::uint32_t phase) {
  return {Gate::Kind::cluster_barrier, static_cast<std::uint32_t>(block.peer(0).id()), 0, phase};
}

void arrive(PtxWarp& warp, std::uint32_t lanes, bool is_relaxed) {
  PtxBlock& block = warp.block();
  BlockGates& gates = block.peer(0).gates;
  warp.arrive(cluster_gate(block, gates.cluster_phase), lanes, is_relaxed);
  gates.cluster_arrivals += std::popcount(lanes & ~warp.work.at_cluster_barrier);
  warp.work.at_cluster_barrier |= lanes;
  if (gates.cluster_arrivals < block.cluster().size() * block.threads().size()) {
    return;
  }
  ++gates.cluster_phase;
  gates.cluster_arrivals = gates.cluster_exits;
  for (unsigned rank = 0; rank < block.cluster().size(); ++rank) {
    for (PtxWarp& other : block.peer(rank).warps()) {
      other.work.at_cluster_barrier = 0;
    }
    block.peer(rank).wake_waiting_threads();
  }
}

Address window_for(const PtxWarp& warp, const PtxInstruction& instruction) {
  return instruction.immediate != 0 ? warp.block().shared().window() : 0;
}

}  // namespace

void leave_cluster(PtxWarp& warp, std::uint32_t lanes) {
  warp.block().peer(0).gates.cluster_exits += std::popcount(lanes);
  arrive(warp, lanes, /*is_relaxed=*/false);
}

namespace step {

void arrive_at_cluster_barrier(PtxWarp& warp, const PtxInstruction& instruction) {
  arrive(warp, warp.active(), instruction.immediate != 0);
}

void wait_at_cluster_barrier(PtxWarp& warp, const PtxInstruction& instruction) {
  const std::uint32_t complete = warp.block().peer(0).gates.cluster_phase;
  std::uint32_t early = 0;
  for_each_lane(warp.active(), [&](unsigned lane) {
    if (std::uint32_t& passed = warp.work.cluster_phases[lane]; passed < complete) {
      warp.pass(cluster_gate(warp.block(), passed++), 1U << lane);
    } else {
      early |= 1U << lane;
    }
  });
  warp.retry(early, instruction);
}

void map_to_block(PtxWarp& warp, const PtxInstruction& instruction) {
  const PtxBlock& block = warp.block();
  const Address window = window_for(warp, instruction);
  for_each_lane(warp.active(), [&](unsigned lane) {
    // Only an access is wrong if the rank is too large, and CUTLASS maps ranks that it never uses.
    const std::uint64_t rank =
        std::min<std::uint64_t>(warp.value(instruction.source(1), lane), block.cluster().size());
    const Address offset = (warp.value(instruction.source(0), lane) - window) % block.rank_stride();
    warp.set_value(instruction.operands[0], lane, window + rank * block.rank_stride() + offset);
  });
}

void find_block_rank(PtxWarp& warp, const PtxInstruction& instruction) {
  for_each_lane(warp.active(), [&](unsigned lane) {
    const Address offset = warp.value(instruction.source(0), lane) - window_for(warp, instruction);
    warp.set_value(instruction.operands[0], lane, offset / warp.block().rank_stride());
  });
}

}  // namespace step
}  // namespace warpdiff::detail::emu
