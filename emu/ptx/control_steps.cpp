// The steps that change which instruction comes next.

#include <algorithm>
#include <bit>
#include <cstring>

#include "emu/ptx/ptx_block.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu::step {
namespace {

/// Copies a call's arguments or results from one frame to another, with their unset bytes.
void copy_parts(PtxBlock& block, Address to_frame, std::span<const FramePart> to,
                Address from_frame, std::span<const FramePart> from) {
  for (std::size_t index = 0; index < std::min(to.size(), from.size()); ++index) {
    const Address target = to_frame + to[index].offset;
    const Address source = from_frame + from[index].offset;
    const std::size_t size = std::min(to[index].size, from[index].size);
    std::memcpy(pointer_at(target), pointer_at(source), size);
    std::memcpy(block.local().defined(target), block.local().defined(source), size);
    UnsetOrigins& origins = block.unset_origins;
    for (std::size_t offset = 0; offset < size && !origins.empty(); offset += word_size) {
      if (const auto known = origins.find((source + offset) / word_size * word_size);
          known != origins.end()) {
        const Unset origin = known->second;
        origins[(target + offset) / word_size * word_size] = origin;
      }
    }
  }
}

void call_function(PtxWarp& warp, std::uint32_t lanes, const PtxInstruction& call,
                   const ptx::Function& function) {
  PtxWorker& worker = warp.worker();
  const Activation& caller = warp.activation();
  const Activation& callee = worker.activation_of(caller, call, function);
  // The driver grows the stack to fit any kernel that does not recurse.
  const std::size_t limit = worker.run.settings.device_stack_bytes;
  if (callee.is_recursive && callee.device_stack_bytes > limit) {
    warp.fail_lanes(lanes, call.site(),
                    fact::StackOverflow{callee.depth, callee.device_stack_bytes, limit});
    return;
  }
  if (callee.frame_end() > worker.ptx.stack_bytes) {
    warp.fail_lanes(lanes, call.site(), fault::Unsupported{Feature::deep_recursion});
    return;
  }
  PtxBlock& block = warp.block();
  for_each_lane(lanes, [&](unsigned lane) {
    Thread& thread = warp.thread(lane);
    const Address stack = block.local().stack_of(thread);
    block.local().clear_frame(thread, callee, block.unset_origins);
    copy_parts(block, stack + callee.frame_offset, callee.function->signature.parameters,
               stack + caller.frame_offset, call.detail_as<Signature>().parameters);
    thread.calls.push_back({.site = call.site()});
    thread.call_path = callee.call_path;
    thread.needs_full_reset = true;
  });
  warp.enter(lanes, callee);
}

}  // namespace

void jump(PtxWarp& warp, const PtxInstruction& instruction) {
  warp.jump(warp.active(), instruction);
}

void branch(PtxWarp& warp, const PtxInstruction& instruction) {
  const std::uint32_t taken =
      warp.active() & lanes_equal_to(warp.lanes<std::uint32_t>(instruction.source(0)),
                                     static_cast<std::uint32_t>(instruction.immediate));
  if (taken != 0) {
    warp.jump(taken, instruction);
  }
}

void call(PtxWarp& warp, const PtxInstruction& instruction) {
  const Lanes<std::uint64_t> targets = warp.lanes<std::uint64_t>(instruction.source(0));
  for (std::uint32_t left = warp.active(); left != 0;) {
    const Address target = targets[std::countr_zero(left)];
    std::uint32_t lanes = 0;
    for_each_lane(left, [&](unsigned lane) { lanes |= targets[lane] == target ? 1U << lane : 0; });
    left &= ~lanes;
    const ptx::Function* function = warp.worker().ptx.module.function_at(target);
    if (function == nullptr || function->is_entry) {
      warp.fail_lanes(lanes, instruction.site(),
                      warp.worker().ptx.module.wild_pointer_fault({target}));
    } else if (function->is_defined) {
      call_function(warp, lanes, instruction, *function);
    } else {
      for_each_lane(lanes,
                    [&](unsigned lane) { call_system(warp, instruction, lane, function->name); });
    }
  }
}

void return_to_caller(PtxWarp& warp, const PtxInstruction& /*instruction*/) {
  const Activation& callee = warp.activation();
  for_each_lane(warp.active(), [&](unsigned lane) {
    Thread& thread = warp.thread(lane);
    const Address stack = warp.block().local().stack_of(thread);
    copy_parts(warp.block(), stack + callee.caller->frame_offset,
               callee.call->detail_as<Signature>().results, stack + callee.frame_offset,
               callee.function->signature.results);
    thread.calls.pop_back();
    thread.call_path = callee.caller->call_path;
  });
  warp.return_to_caller();
}

void exit(PtxWarp& warp, const PtxInstruction& /*instruction*/) {
  warp.end(warp.active());
}

void trap(PtxWarp& warp, const PtxInstruction& instruction) {
  const std::string_view reason = warp.worker().has_missed_grid_workspace
                                      ? "the grid is synchronised in a launch that is not "
                                        "cooperative; launch it with cudaLaunchCooperativeKernel"
                                      : "";
  warp.fail_lanes(warp.active(), instruction.site(), fault::Assertion{.reason = reason});
}

void wait_for_dependency(PtxWarp& warp, const PtxInstruction& /*instruction*/) {
  for_each_lane(warp.active(), [&](unsigned lane) {
    warp.worker().notify(&Observer::on_dependency_wait, warp.thread(lane));
  });
}

void sleep(PtxWarp& warp, const PtxInstruction& instruction) {
  warp.yield(warp.active(), instruction.site());
}

void unsupported(PtxWarp& warp, const PtxInstruction& instruction) {
  warp.fail_lanes(warp.active(), instruction.site(),
                  fault::Unsupported{Feature::named, instruction.detail_as<std::string>()});
}

}  // namespace warpdiff::detail::emu::step
