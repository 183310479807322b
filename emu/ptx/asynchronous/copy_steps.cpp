// cp.async. Pipelined kernels make very many of these copies, so the race filter must be able to
// clear them. It sees each copy both at its start and at its wait. In between, the destination's
// bytes are flagged as pending, and any access to them is a race candidate.

#include <algorithm>
#include <cstring>

#include "emu/engine/memory_access.hpp"
#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/lane_access.hpp"

namespace warpdiff::detail::emu {
namespace {

Gate copy_gate(const Thread& thread, std::uint32_t phase) {
  return {Gate::Kind::copies, static_cast<std::uint32_t>(thread.block->id()), thread.rank, phase};
}

/// `is_ordinary` says that the thread itself waits for the copy, as the filter assumes.
void end_copy(PtxWarp& warp, const PendingPtxCopy& copy, bool is_ordinary) {
  const MemoryObject& destination = *copy.destination;
  const Thread& thread = warp.thread(copy.lane);
  const CodeAddress site = copy.instruction->site();
  const MemoryAccess write{
      thread, destination,     copy.destination_offset, copy.instruction->access.bytes(),
      site,   Operation::write};
  bool is_untouched = true;
  for (std::uint8_t& flag : std::span(destination.defined + write.offset, write.size)) {
    is_untouched = is_untouched && (flag & pending_flag) != 0;
    flag &= ~pending_flag;
  }
  filter_access(write, !is_ordinary || !is_untouched);
  if (copy.source != nullptr) {
    const bool has_changed =
        std::memcmp(pointer_at(copy.source->begin + copy.source_offset),
                    pointer_at(destination.begin + write.offset), copy.source_bytes) != 0;
    filter_access(
        {thread, *copy.source, copy.source_offset, copy.source_bytes, site, Operation::read},
        !is_ordinary || has_changed);
  }
}

void end_copies_if(PtxWarp& warp, bool is_ordinary, auto is_due) {
  std::erase_if(warp.work.pending_copies, [&](const PendingPtxCopy& copy) {
    const bool ends = is_due(copy);
    if (ends) {
      end_copy(warp, copy, is_ordinary);
    }
    return ends;
  });
}

void start_lanes_copy(PtxWarp& warp, const PtxInstruction& instruction, unsigned lane) {
  const auto value = [&](std::size_t index) { return warp.value(instruction.source(index), lane); };
  const std::size_t size = instruction.access.bytes();
  const AsyncOperation operation{copy_gate(warp.thread(lane), warp.work.copies[lane].start())};
  PendingPtxCopy copy{.lane = lane,
                      .phase = operation.gate.phase,
                      .instruction = &instruction,
                      .source_bytes = std::min<std::size_t>(value(2), size)};
  std::array<std::uint8_t, 16> bytes{};
  UnsetBytes unset;
  if (copy.source_bytes != 0) {
    const auto source = LaneAccess::check(
        warp, instruction, lane, {value(1), copy.source_bytes, Operation::read}, size, &operation);
    if (!source) {
      return;
    }
    unset = source->load(bytes.data());
    copy.source = source->object();
    copy.source_offset = source->offset();
  }
  const auto access = LaneAccess::check(warp, instruction, lane, {value(0), size, Operation::write},
                                        size, &operation);
  if (!access) {
    return;
  }
  access->store(bytes.data(), unset);
  copy.destination = access->object();
  copy.destination_offset = access->offset();
  if (copy.destination != nullptr && copy.destination->filter_mode != FilterMode::none &&
      copy.destination->space == Space::shared) {
    for (std::uint8_t& flag :
         std::span(copy.destination->defined + copy.destination_offset, size)) {
      flag |= pending_flag;
    }
    warp.work.pending_copies.push_back(copy);
  }
}

}  // namespace

void abandon_copies(PtxWarp& warp, std::uint32_t lanes) {
  end_copies_if(warp, false,
                [&](const PendingPtxCopy& copy) { return (lanes >> copy.lane & 1) != 0; });
}

namespace step {

void start_copy(PtxWarp& warp, const PtxInstruction& instruction) {
  for_each_lane(warp.active(), [&](unsigned lane) { start_lanes_copy(warp, instruction, lane); });
}

void commit_copies(PtxWarp& warp, const PtxInstruction& /*instruction*/) {
  for_each_lane(warp.active(), [&](unsigned lane) { warp.work.copies[lane].commit(); });
}

void finish_copies(PtxWarp& warp, const PtxInstruction& instruction) {
  std::array<std::uint32_t, warp_size> due{};
  for_each_lane(warp.active(), [&](unsigned lane) {
    due[lane] = warp.work.copies[lane].due(instruction.immediate);
    if (due[lane] != 0) {
      warp.pass(copy_gate(warp.thread(lane), due[lane] - 1), 1U << lane);
    }
  });
  end_copies_if(warp, true,
                [&](const PendingPtxCopy& copy) { return copy.phase < due[copy.lane]; });
}

void track_copies(PtxWarp& warp, const PtxInstruction& instruction) {
  for_each_lane(warp.active(), [&](unsigned lane) {
    const auto use =
        MbarrierUse::check(warp, instruction, lane, warp.value(instruction.source(0), lane));
    if (const std::uint32_t started = warp.work.copies[lane].started(); use && started != 0) {
      warp.worker().notify(&Observer::on_handover, copy_gate(warp.thread(lane), started - 1),
                           use->barrier.gate);
    }
  });
  abandon_copies(warp, warp.active());
}

}  // namespace step
}  // namespace warpdiff::detail::emu
