#include "emu/checks/races/explanation.hpp"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace warpdiff::detail::emu {
namespace {

bool is_atomic(AccessType type) {
  return type == AccessType::atomic_read || type == AccessType::atomic_store ||
         type == AccessType::atomic_update;
}

bool is_volatile(AccessType type) {
  return !is_atomic(type) && type != AccessType::read && type != AccessType::write;
}

Operation operation_of(AccessType type) {
  if (is_atomic(type)) {
    return Operation::atomic;
  }
  return is_write(type) ? Operation::write : Operation::read;
}

/// Orders a race's two accesses for the report: the write first, or the lower thread's write.
std::vector<RawAccess> accesses_of(const Race& race) {
  const Block& block = *race.thread.block;
  const Launch& shape = block.worker().run.job.shape;
  const ThreadId other = race.earlier.epoch.actor;
  const RawAccess later =
      raw_access(race.thread, race.instruction.site, operation_of(race.instruction.type),
                 race.object, race.offset());
  RawAccess earlier{{race.earlier.instruction.site}, later.access};
  earlier.access.operation = operation_of(race.earlier.instruction.type);
  earlier.access.block = index_at(other.block, shape.grid);
  earlier.access.thread = index_at(other.thread, shape.block);

  const bool later_writes = is_write(race.instruction.type);
  const bool later_is_lower =
      std::pair(block.id(), race.thread.rank) < std::pair(std::uint64_t{other.block}, other.thread);
  if (later_writes && (later_is_lower || !is_write(race.earlier.instruction.type))) {
    return {later, earlier};
  }
  return {earlier, later};
}

}  // namespace

void RaceExplainer::note_fence(Epoch epoch, Scope scope) {
  Signals& signals = signals_[epoch.actor.block];
  Time& latest = scope == Scope::block ? signals.block_fence : signals.device_fence;
  latest = std::max(latest, epoch.time + 1);
}

void RaceExplainer::note_strong_access(Epoch epoch, const Instruction& instruction, bool shared) {
  if (shared) {
    return;
  }
  Signals& signals = signals_[epoch.actor.block];
  const auto raise = [&](Time& latest) { latest = std::max(latest, epoch.time + 1); };
  if (instruction.scope == Scope::block) {
    raise(signals.block_scoped_atomic);
  }
  if (is_write(instruction.type)) {
    raise(signals.strong_write);
  }
  if (is_read(instruction.type)) {
    raise(signals.strong_read);
  }
}

RaceExplainer::Signals RaceExplainer::signals_of(std::uint32_t block) const {
  const auto found = signals_.find(block);
  return found == signals_.end() ? Signals{} : found->second;
}

RaceExplainer::Flaw RaceExplainer::diagnose_between_blocks(const Race& race) const {
  const Time then = race.earlier.epoch.time;
  const Signals first = signals_of(race.earlier.epoch.actor.block);
  const Signals second = signals_of(static_cast<std::uint32_t>(race.thread.block->id()));
  if (first.strong_write > then && second.strong_read != 0) {
    if (first.block_scoped_atomic > then || second.block_scoped_atomic != 0) {
      return Flaw::signal_too_narrow;
    }
    if (first.device_fence <= then && first.block_fence > then) {
      return Flaw::release_fence_too_narrow;
    }
    if (first.device_fence <= then) {
      return Flaw::no_release_fence;
    }
  }
  return Flaw::blocks_unordered;
}

RaceExplainer::Flaw RaceExplainer::diagnose(const Race& race) const {
  const Instruction& first = race.earlier.instruction;
  const Instruction& second = race.instruction;
  const ThreadId other = race.earlier.epoch.actor;
  const auto block = static_cast<std::uint32_t>(race.thread.block->id());
  if (race.same_value) {
    return Flaw::same_value_written;
  }
  if (race.earlier.order == Order::observed) {
    if (other.block != block && signals_of(block).block_fence != 0) {
      return Flaw::acquire_fence_too_narrow;
    }
    return Flaw::no_acquire_fence;
  }
  const bool both_volatile = is_volatile(first.type) && is_volatile(second.type);
  if (is_strong(first.type) && is_strong(second.type) && !both_volatile) {
    if (first.bytes != second.bytes) {
      return Flaw::atomic_sizes_differ;
    }
    return Flaw::atomic_too_narrow;
  }
  if (is_atomic(first.type) || is_atomic(second.type)) {
    return Flaw::atomic_and_plain;
  }
  if (other.block != block) {
    return diagnose_between_blocks(race);
  }
  if (other.thread / warp_size == race.thread.warp() &&
      (is_volatile(first.type) || is_volatile(second.type))) {
    return Flaw::assumes_lock_step;
  }
  if (is_write(first.type) && is_write(second.type)) {
    return Flaw::no_barrier_between_writes;
  }
  return Flaw::no_barrier;
}

Draft RaceExplainer::draft_for(const Race& race) const {
  const Flaw flaw = diagnose(race);
  const bool both_write =
      is_write(race.instruction.type) && is_write(race.earlier.instruction.type);
  Draft draft{
      .fact = fact::DataRace{flaw, name_of(race.object, race.offset()), both_write},
      .accesses = accesses_of(race),
      .unit = Draft::Unit::element,
      .raced = RacedMemory{race.object.identity, race.object.size / race.object.element_bytes}};
  if (flaw == Flaw::no_barrier) {
    const bool same_warp = race.earlier.epoch.actor.thread / warp_size == race.thread.warp();
    draft.detail_from_lines = [same_warp](std::span<const Access> accesses) {
      const SourcePlace& first = accesses.front().place;
      const SourcePlace& second = accesses.back().place;
      return fact::MissingBarrier{first.file == second.file, first.line, second.line, same_warp};
    };
  }
  return draft;
}

}  // namespace warpdiff::detail::emu
