#include "emu/checks/races/explanation.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace warpdiff::detail {
namespace {

/// Stands for help that names the two lines, which are not known yet.
constexpr const char* barrier_help = "put __syncthreads() between the two accesses";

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

/// The write first, and of two writes the lower thread's.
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

void name_the_lines(Diagnostic& finding) {
  const SourcePlace& first = finding.accesses.at(0).place;
  const SourcePlace& second = finding.accesses.at(1).place;
  if (first.file != second.file) {
    return;
  }
  if (first.line == second.line) {
    finding.help =
        "use an atomic, or read into a local variable and __syncthreads() before the write";
    return;
  }
  const auto [low, high] = std::minmax(first.line, second.line);
  finding.help = fmt::format(
      "put __syncthreads() between lines {0} and {1}; if they run again, in a loop or a second "
      "call, also after line {1}",
      low, high);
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

RaceExplainer::Diagnosis RaceExplainer::diagnose_between_blocks(const Race& race) const {
  const Time then = race.earlier.epoch.time;
  const Signals first = signals_of(race.earlier.epoch.actor.block);
  const Signals second = signals_of(static_cast<std::uint32_t>(race.thread.block->id()));
  if (first.strong_write > then && second.strong_read != 0) {
    if (first.block_scoped_atomic > then || second.block_scoped_atomic != 0) {
      return {"from different blocks, and the atomic between them has only block scope",
              "signal between blocks with an atomic of device scope, not one that ends in _block"};
    }
    if (first.device_fence <= then && first.block_fence > then) {
      return {"from different blocks, and the fence between them has only block scope",
              "use __threadfence(), which has device scope, in place of __threadfence_block()"};
    }
    if (first.device_fence <= then) {
      return {"from different blocks, with no fence before the first one signals",
              "put __threadfence() between the access and the atomic or flag that follows it"};
    }
  }
  return {
      "from different blocks, with nothing to order them",
      "use an atomic, give each block elements of its own, or split the work into two launches"};
}

RaceExplainer::Diagnosis RaceExplainer::diagnose(const Race& race) const {
  const Instruction& first = race.earlier.instruction;
  const Instruction& second = race.instruction;
  const ThreadId other = race.earlier.epoch.actor;
  const auto block = static_cast<std::uint32_t>(race.thread.block->id());
  if (race.same_value) {
    return {
        "with nothing to order them, though both write the same value",
        "harmless while the values stay equal; atomicExch, or one writer, says that it is meant"};
  }
  if (race.earlier.order == Order::observed) {
    if (other.block != block && signals_of(block).block_fence != 0) {
      return {"from different blocks, and the second one's fence has only block scope",
              "use __threadfence(), which has device scope, in place of __threadfence_block()"};
    }
    return {"and the second has seen the first one's signal, but has no fence after it",
            "put __threadfence() between the signal and the access, or make the access volatile"};
  }
  const bool both_volatile = is_volatile(first.type) && is_volatile(second.type);
  if (is_strong(first.type) && is_strong(second.type) && !both_volatile) {
    if (first.bytes != second.bytes) {
      return {"with atomics of different sizes", "use atomics of one size on any one word"};
    }
    return {"from different blocks, with an atomic that has only block scope",
            "use the atomic of device scope, not the one that ends in _block"};
  }
  if (is_atomic(first.type) || is_atomic(second.type)) {
    return {"one with an atomic and one without",
            "make both atomic, or put a barrier or a launch between them"};
  }
  if (other.block != block) {
    return diagnose_between_blocks(race);
  }
  if (other.thread / warp_size == race.thread.warp() &&
      (is_volatile(first.type) || is_volatile(second.type))) {
    return {
        "with no barrier between them: a warp's lanes do not run in lock-step",
        "volatile orders nothing; put __syncwarp() between each read and write, or use shuffles"};
  }
  if (is_write(first.type) && is_write(second.type)) {
    return {"with no barrier between them",
            "give each thread elements of its own, use an atomic, or put __syncthreads() between "
            "the writes"};
  }
  return {"with no barrier between them", barrier_help};
}

Draft RaceExplainer::draft_for(const Race& race) const {
  const Diagnosis diagnosis = diagnose(race);
  const bool both_write =
      is_write(race.instruction.type) && is_write(race.earlier.instruction.type);
  Draft draft{
      .finding = {.fact = fmt::format("two threads {} {} {}", both_write ? "write" : "touch",
                                      describe(race.object, race.offset()), diagnosis.problem),
                  .help = diagnosis.help},
      .accesses = accesses_of(race),
      .unit = "element",
      .raced = RacedMemory{race.object.identity, race.object.size / race.object.element_bytes}};
  if (diagnosis.help == barrier_help) {
    const bool same_warp = race.earlier.epoch.actor.thread / warp_size == race.thread.warp();
    draft.finish = [same_warp](Diagnostic& finding) {
      name_the_lines(finding);
      if (same_warp) {
        finding.help += "; in code that only one warp runs, use __syncwarp()";
      }
    };
  }
  return draft;
}

}  // namespace warpdiff::detail
