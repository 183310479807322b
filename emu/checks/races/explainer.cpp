#include "emu/checks/races/explainer.hpp"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace warpdiff::detail::emu {
namespace {

/// Orders a race's two accesses for the report. The write, or the lower thread's write, is first.
std::vector<RawAccess> accesses_of(const Race& race, ThreadId other) {
  const Block& block = *race.thread.block;
  const Launch& shape = block.worker().run.job.shape;
  const RawAccess later =
      raw_access(race.thread, race.instruction.site, operation_of(race.instruction.type),
                 race.object, race.offset());
  RawAccess earlier{{race.earlier.instruction.site}, later.access};
  earlier.access.operation = operation_of(race.earlier.instruction.type);
  earlier.access.block = index_at(other.block, shape.grid);
  earlier.access.thread = index_at(other.thread, shape.block);

  const bool later_is_lower =
      std::pair(block.id(), race.thread.rank) < std::pair(std::uint64_t{other.block}, other.thread);
  if (race.both_write() ? later_is_lower : is_write(race.instruction.type)) {
    return {later, earlier};
  }
  return {earlier, later};
}

Extent shape_of(const MemoryObject& object, const Job& job) {
  const std::uint64_t elements = object.size / object.element_bytes;
  const auto buffer = std::ranges::find(job.regions, object.identity, &Region::address);
  return buffer == job.regions.end() ? Extent{elements} : extent_of(elements, buffer->shape);
}

fact::DataRace::Apart apart(const Race& race) {
  using enum fact::DataRace::Apart;
  const ThreadId other = race.earlier.epoch.actor;
  if (other.block != id_of(*race.thread.block)) {
    return by_block;
  }
  return other.thread / warp_size == race.thread.warp() ? by_lane : by_warp;
}

fact::AsyncWork work_of(ThreadId gate) {
  switch (gate.gate_kind()) {
    case Gate::Kind::mbarrier:
      return fact::AsyncWork::copy_with_mbarrier;
    case Gate::Kind::copies:
      return fact::AsyncWork::copy;
    case Gate::Kind::bulk_sources:
      return fact::AsyncWork::source_of_bulk_store;
    case Gate::Kind::bulk_stores:
      return fact::AsyncWork::bulk_store;
    default:
      return fact::AsyncWork::product;
  }
}

/// For a race in which asynchronous work takes part. If both accesses are such, the earlier counts.
Fact async_fact(const Race& race) {
  const MemoryName memory = name_of(race.object, race.offset(), /*with_member=*/true);
  const bool earlier_writes = is_write(race.earlier.instruction.type);
  const bool later_writes = is_write(race.instruction.type);
  const ThreadId earlier = race.earlier.epoch.actor;
  if (race.earlier.order == Order::unfenced) {
    return fact::MissingProxyFence{work_of(race.completion.value().actor), memory, later_writes};
  }
  if (earlier.is_gate()) {
    return fact::PendingWorkRace{work_of(earlier), memory, earlier_writes, later_writes, true};
  }
  return fact::PendingWorkRace{work_of(race.completion.value().actor), memory, later_writes,
                               earlier_writes, false};
}

}  // namespace

void RaceExplainer::note_fence(Epoch epoch, Scope scope) {
  Signals& signals = signals_[epoch.actor.block];
  Time& latest = scope < Scope::device ? signals.block_fence : signals.device_fence;
  latest = std::max(latest, epoch.time + 1);
}

void RaceExplainer::note_strong_access(Epoch epoch, const Instruction& instruction, bool shared) {
  if (shared) {
    return;
  }
  Signals& signals = signals_[epoch.actor.block];
  const auto raise = [&](Time& latest) { latest = std::max(latest, epoch.time + 1); };
  if (instruction.scope < Scope::device) {
    raise(signals.block_scoped_atomic);
  }
  if (is_write(instruction.type)) {
    raise(signals.strong_write);
  }
  if (is_read(instruction.type)) {
    raise(signals.strong_read);
  }
}

void RaceExplainer::note_async_access(const TracedAccess& access) {
  if (const ThreadId gate = access.completion.value().actor;
      gate.gate_kind() == Gate::Kind::mbarrier) {
    issuers_[{access.instruction.site, gate.block, gate.thread}] = access.actor;
  }
}

ThreadId RaceExplainer::earlier_thread(const Race& race) const {
  const ThreadId actor = race.earlier.epoch.actor;
  if (actor.gate_kind() == Gate::Kind::mbarrier) {
    return issuers_.at({race.earlier.instruction.site, actor.block, actor.thread});
  }
  return {actor.real_block(),
          actor.thread * (actor.gate_kind() == Gate::Kind::products ? 4 * warp_size : 1)};
}

Draft RaceExplainer::draft_for(const Race& race) const {
  if (race.completion || race.earlier.epoch.actor.is_gate()) {
    return {.fact = async_fact(race),
            .accesses = accesses_of(race, earlier_thread(race)),
            .unit = Draft::Unit::element,
            .raced = shape_of(race.object, race.thread.block->worker().run.job),
            .is_in_synchronisation = race.object.space == Space::shared};
  }
  const Flaw flaw = diagnose(race);
  Draft draft{
      .fact = fact::DataRace{flaw, name_of(race.object, race.offset(), /*with_member=*/true),
                             race.both_write(), apart(race)},
      .accesses = accesses_of(race, earlier_thread(race)),
      .unit = Draft::Unit::element,
      .raced = shape_of(race.object, race.thread.block->worker().run.job)};
  draft.is_in_synchronisation =
      race.object.space == Space::shared || race.same_value || blocks_signal(race);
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

RaceExplainer::Signals RaceExplainer::signals_of(std::uint32_t block) const {
  const auto found = signals_.find(block);
  return found == signals_.end() ? Signals{} : found->second;
}

bool RaceExplainer::blocks_signal(const Race& race) const {
  return signals_of(race.earlier.epoch.actor.block).strong_write > race.earlier.epoch.time &&
         signals_of(id_of(*race.thread.block)).strong_read != 0;
}

RaceExplainer::Flaw RaceExplainer::diagnose(const Race& race) const {
  const Instruction& first = race.earlier.instruction;
  const Instruction& second = race.instruction;
  const ThreadId other = race.earlier.epoch.actor;
  const std::uint32_t block = id_of(*race.thread.block);
  if (race.same_value) {
    return Flaw::same_value_written;
  }
  if (race.earlier.order == Order::observed) {
    const bool is_narrow = other.block != block && signals_of(block).block_fence != 0;
    return is_narrow ? Flaw::acquire_fence_too_narrow : Flaw::no_acquire_fence;
  }
  const bool both_volatile = is_volatile(first.type) && is_volatile(second.type);
  if (is_strong(first.type) && is_strong(second.type) && !both_volatile) {
    return first.bytes != second.bytes ? Flaw::atomic_sizes_differ : Flaw::atomic_too_narrow;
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
  return race.both_write() ? Flaw::no_barrier_between_writes : Flaw::no_barrier;
}

RaceExplainer::Flaw RaceExplainer::diagnose_between_blocks(const Race& race) const {
  const Time then = race.earlier.epoch.time;
  const Signals first = signals_of(race.earlier.epoch.actor.block);
  const Signals second = signals_of(id_of(*race.thread.block));
  if (blocks_signal(race)) {
    if (first.block_scoped_atomic > then || second.block_scoped_atomic != 0) {
      return Flaw::signal_too_narrow;
    }
    if (first.device_fence <= then) {
      return first.block_fence > then ? Flaw::release_fence_too_narrow : Flaw::no_release_fence;
    }
  }
  return Flaw::blocks_unordered;
}

}  // namespace warpdiff::detail::emu
