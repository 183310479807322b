// Barriers and warp operations. The engine makes the threads wait for each other.

#include <bit>

#include "emu/ptx/ptx_block.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

Unset& unset_value(PtxWarp::Exchange& exchange, unsigned lane) {
  exchange.unset.resize(2 * warp_size);
  return exchange.unset[lane];
}

Unset& unset_result(PtxWarp::Exchange& exchange, unsigned lane) {
  return unset_value(exchange, warp_size + lane);
}

/// Notes which of the values that the active lanes give to a warp operation are unset.
void offer_unset_values(PtxWarp& warp, Slot values) {
  const std::uint32_t lanes = warp.may_have_unset_bits() ? warp.unset_lanes(values) : 0;
  warp.exchange.unset_values = (warp.exchange.unset_values & ~warp.active()) | lanes;
  for_each_lane(lanes, [&](unsigned lane) {
    unset_value(warp.exchange, lane) = warp.unset_at(values, lane);
    if (warp.worker().is_tracing()) {
      report_use(warp, warp.unset_at(values, lane));
    }
  });
}

/// Whether the running group holds every lane that its masks name, and the masks agree. No lane
/// then has to wait, and the checks have nothing to find.
bool has_all_partners(const PtxWarp& warp, const Lanes<std::uint32_t>& masks) {
  for (std::uint32_t left = warp.active(); left != 0;) {
    const std::uint32_t mask = masks[std::countr_zero(left)];
    const std::uint32_t partners = lanes_equal_to(masks, mask) & left;
    if (partners != (mask & warp.existing())) {
      return false;
    }
    left &= ~partners;
  }
  return true;
}

/// Finds the lane that each active lane reads, as PTX defines it for shfl.sync.
template <WarpOperation Mode>
void find_sources(PtxWarp& warp, const Lanes<std::uint32_t>& operands,
                  const Lanes<std::uint32_t>& segments) {
  PtxWarp::Exchange& exchange = warp.exchange;
  for_each_lane(warp.active(), [&](unsigned lane) {
    const auto own = static_cast<int>(lane);
    const auto operand = static_cast<int>(operands[lane] % warp_size);
    const auto segment_bits = static_cast<int>((segments[lane] >> 8) % warp_size);
    const int first = own & segment_bits;
    const int bound = first | (static_cast<int>(segments[lane] % warp_size) & ~segment_bits);
    int source = first | (operand & ~segment_bits);
    if constexpr (Mode == WarpOperation::shuffle_up) {
      source = own - operand;
    } else if constexpr (Mode == WarpOperation::shuffle_down) {
      source = own + operand;
    } else if constexpr (Mode == WarpOperation::shuffle_xor) {
      source = own ^ operand;
    }
    const bool is_in_range = Mode == WarpOperation::shuffle_up ? source >= bound : source <= bound;
    exchange.sources[lane] = is_in_range ? source : own;
    exchange.is_in_range[lane] = is_in_range ? 1 : 0;
  });
}

/// The `width` that CUDA's shuffles encode in their last operand.
int width_of(std::uint32_t segment) {
  return static_cast<int>(warp_size - (segment >> 8) % warp_size);
}

/// `votes` is as Block::barrier_result describes.
void reduce_votes(PtxWarp& warp, const PtxInstruction& instruction, std::uint64_t votes) {
  using enum step::BarrierReduction;
  const std::uint64_t in_favour = votes & UINT32_MAX;
  const auto reduction = static_cast<step::BarrierReduction>(instruction.immediate);
  const bool holds = reduction == all ? in_favour == votes >> 32 : in_favour != 0;
  warp.fill(instruction.operands[0],
            reduction == count ? in_favour : static_cast<std::uint64_t>(holds));
}

}  // namespace

void deliver_shuffle(PtxWarp& warp, std::uint32_t lanes) {
  PtxWarp::Exchange& exchange = warp.exchange;
  exchange.unset_results &= ~lanes;
  for_each_lane(lanes, [&](unsigned lane) {
    const unsigned source = exchange.sources[lane];
    const bool is_present = ((lanes & exchange.masks[lane]) >> source & 1) != 0;
    exchange.results[lane] = exchange.values[source];
    if (is_present && (exchange.unset_values >> source & 1) == 0) [[likely]] {
      return;
    }
    exchange.unset_results |= 1U << lane;
    if (is_present) {
      unset_result(exchange, lane) = unset_value(exchange, source);
      return;
    }
    const Thread& thread = warp.thread(lane);
    exchange.results[lane] = warp.worker().run.settings.fill.absent_lane;
    // The site is filled in when the lane takes the result.
    unset_result(exchange, lane) = {
        .bits = UINT32_MAX, .offset = source, .rank = thread.rank, .mask = exchange.masks[lane]};
  });
}

namespace step {

void barrier(PtxWarp& warp, const PtxInstruction& instruction) {
  warp.block().arrive_at_barrier(
      warp, lanes_equal_to(warp.lanes<std::uint32_t>(instruction.source(0)), 1),
      instruction.detail_as<PtxInstruction>().site());
}

void take_barrier_result(PtxWarp& warp, const PtxInstruction& instruction) {
  reduce_votes(warp, instruction, warp.block().barrier_result());
}

void take_named_barrier_result(PtxWarp& warp, const PtxInstruction& instruction) {
  reduce_votes(warp, instruction, warp.thread(std::countr_zero(warp.active())).result);
}

void shuffle(PtxWarp& warp, const PtxInstruction& instruction) {
  const auto operand = [&](std::size_t index) -> const Lanes<std::uint32_t>& {
    return warp.lanes<std::uint32_t>(instruction.source(index));
  };
  const auto operation = static_cast<WarpOperation>(instruction.immediate);
  switch (operation) {
    case WarpOperation::shuffle_up:
      find_sources<WarpOperation::shuffle_up>(warp, operand(1), operand(2));
      break;
    case WarpOperation::shuffle_down:
      find_sources<WarpOperation::shuffle_down>(warp, operand(1), operand(2));
      break;
    case WarpOperation::shuffle_xor:
      find_sources<WarpOperation::shuffle_xor>(warp, operand(1), operand(2));
      break;
    default:
      find_sources<WarpOperation::shuffle_index>(warp, operand(1), operand(2));
  }
  PtxWarp::Exchange& exchange = warp.exchange;
  const Lanes<std::uint32_t>& masks = operand(0);
  const Lanes<std::uint32_t>& values = operand(3);
  for_each_lane(warp.active(), [&](unsigned lane) {
    exchange.masks[lane] = masks[lane];
    exchange.values[lane] = values[lane];
  });
  offer_unset_values(warp, instruction.source(3));

  PtxWorker& worker = warp.worker();
  const std::uint32_t segment = operand(2)[std::countr_zero(warp.active())];
  const auto width = static_cast<unsigned>(width_of(segment));
  const bool is_usual = (lanes_equal_to(operand(2), segment) & warp.active()) == warp.active() &&
                        (width & (width - 1)) == 0;
  if (is_usual && !worker.behaviour.faulted && has_all_partners(warp, masks)) [[likely]] {
    worker.behaviour.synchronised = true;
    deliver_shuffle(warp, warp.active());
    return;
  }
  // Each lane asks the engine for its own value, which makes it wait and be checked like any other.
  for_each_lane(warp.active(), [&](unsigned lane) {
    const bool is_indexed = operation == WarpOperation::shuffle_index;
    warp.thread(lane).request = {.operation = operation,
                                 .mask = masks[lane],
                                 .lane = is_indexed ? static_cast<int>(lane) : 0,
                                 .width = width_of(operand(2)[lane])};
  });
  exchange.waiting_in_shuffle |= warp.active();
  warp.block().arrive_at_collective(warp, instruction.site());
}

void take_shuffle_result(PtxWarp& warp, const PtxInstruction& instruction) {
  PtxWarp::Exchange& exchange = warp.exchange;
  warp.write(instruction.operands[0], &exchange.results);
  warp.write(instruction.operands[1], &exchange.is_in_range);
  for_each_lane(exchange.unset_results & warp.active(), [&](unsigned lane) {
    Unset unset = unset_result(exchange, lane);
    unset.site = unset.site != 0 ? unset.site : instruction.site();
    warp.mark_unset(instruction.operands[0], lane, unset);
  });
}

void collective(PtxWarp& warp, const PtxInstruction& instruction) {
  const Slot values = instruction.source(1);
  for_each_lane(warp.active(), [&](unsigned lane) {
    warp.thread(lane).request = {.operation = static_cast<WarpOperation>(instruction.immediate),
                                 .mask = warp.lanes<std::uint32_t>(instruction.source(0))[lane],
                                 .value = warp.value(values, lane)};
  });
  offer_unset_values(warp, values);
  warp.exchange.waiting_in_collective |= warp.active();
  warp.block().arrive_at_collective(warp, instruction.site());
}

void take_collective_result(PtxWarp& warp, const PtxInstruction& instruction) {
  for_each_lane(warp.active(), [&](unsigned lane) {
    const std::uint64_t result = warp.thread(lane).result;
    warp.set_value(instruction.operands[0], lane, result);
    warp.set_value(instruction.operands[1], lane, result != 0 ? 1 : 0);
  });
  for_each_lane(warp.exchange.unset_results & warp.active(), [&](unsigned lane) {
    warp.mark_unset(instruction.operands[0], lane, unset_result(warp.exchange, lane));
    warp.mark_unset(instruction.operands[1], lane, unset_result(warp.exchange, lane));
  });
}

void active_mask(PtxWarp& warp, const PtxInstruction& instruction) {
  warp.fill(instruction.operands[0], warp.active());
}

}  // namespace step

void deliver_unset_bits(PtxWarp& warp, std::uint32_t lanes) {
  PtxWarp::Exchange& exchange = warp.exchange;
  exchange.unset_results &= ~lanes;
  for_each_lane((lanes & exchange.unset_values) != 0 ? lanes : 0, [&](unsigned lane) {
    const WarpRequest& request = warp.thread(lane).request;
    if (const std::uint32_t givers = lanes & exchange.unset_values & request.mask; givers != 0) {
      Unset unset = unset_value(exchange, std::countr_zero(givers));
      unset.bits = request.operation == WarpOperation::ballot ? givers : UINT32_MAX;
      unset.is_computed = true;
      unset_result(exchange, lane) = unset;
      exchange.unset_results |= 1U << lane;
    }
  });
}

}  // namespace warpdiff::detail::emu
