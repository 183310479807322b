#include "emu/checks/races/races.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>
#include "emu/checks/collector.hpp"
#include "emu/checks/races/detector.hpp"
#include "emu/checks/races/idioms.hpp"
#include "emu/checks/races/word_history.hpp"

namespace warpdiff::detail::emu {
namespace {

std::uint32_t id_of(const Block& block) {
  return static_cast<std::uint32_t>(block.id());
}

ThreadId actor_of(const Thread& thread) {
  return {id_of(*thread.block), thread.rank};
}

/// An access, and an earlier access that it races with.
struct Race {
  const Thread& thread;
  const MemoryObject& object;
  Instruction instruction;
  Conflict earlier;
  /// Both accesses are plain writes, and they write the same value.
  bool same_value = false;

  [[nodiscard]] Severity severity() const {
    return same_value ? Severity::warning : Severity::error;
  }
  [[nodiscard]] bool both_write() const {
    return is_write(instruction.type) && is_write(earlier.instruction.type);
  }

  [[nodiscard]] std::int64_t offset() const {
    return static_cast<std::int64_t>(earlier.first_byte() - object.begin);
  }
};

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

/// Orders a race's two accesses for the report. The write, or the lower thread's write, is first.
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

/// Works out which synchronisation a race lacks, from the fences and atomics that each block used.
class RaceExplainer {
 public:
  void note_fence(Epoch epoch, Scope scope) {
    Signals& signals = signals_[epoch.actor.block];
    Time& latest = scope == Scope::block ? signals.block_fence : signals.device_fence;
    latest = std::max(latest, epoch.time + 1);
  }

  void note_strong_access(Epoch epoch, const Instruction& instruction, bool shared) {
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

  [[nodiscard]] Draft draft_for(const Race& race) const {
    const Flaw flaw = diagnose(race);
    Draft draft{
        .fact = fact::DataRace{flaw, name_of(race.object, race.offset(), /*with_member=*/true),
                               race.both_write(), apart(race)},
        .accesses = accesses_of(race),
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

 private:
  using Flaw = fact::DataRace::Flaw;

  /// The latest time, plus 1, at which any thread of a block did each operation, or 0 for never.
  struct Signals {
    Time block_fence = 0;
    Time device_fence = 0;
    /// These three members count only accesses to global memory.
    Time block_scoped_atomic = 0;
    Time strong_write = 0;
    Time strong_read = 0;
  };

  [[nodiscard]] Signals signals_of(std::uint32_t block) const {
    const auto found = signals_.find(block);
    return found == signals_.end() ? Signals{} : found->second;
  }

  static fact::DataRace::Apart apart(const Race& race) {
    using enum fact::DataRace::Apart;
    const ThreadId other = race.earlier.epoch.actor;
    if (other.block != id_of(*race.thread.block)) {
      return by_block;
    }
    return other.thread / warp_size == race.thread.warp() ? by_lane : by_warp;
  }

  /// Whether the first access's block has signalled since, and the second's has read a signal.
  [[nodiscard]] bool blocks_signal(const Race& race) const {
    return signals_of(race.earlier.epoch.actor.block).strong_write > race.earlier.epoch.time &&
           signals_of(id_of(*race.thread.block)).strong_read != 0;
  }

  [[nodiscard]] Flaw diagnose(const Race& race) const {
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

  [[nodiscard]] Flaw diagnose_between_blocks(const Race& race) const {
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

  std::unordered_map<std::uint32_t, Signals> signals_;
};

/// Objects start at aligned addresses, so a word is mapped even if it overhangs an object's end.
std::uint32_t word_at(Address word) {
  std::uint32_t value = 0;
  std::memcpy(&value, pointer_at(word), sizeof value);
  return value;
}

bool has_same_value(const Conflict& earlier) {
  const std::uint32_t changed = word_at(earlier.word) ^ earlier.value;
  for (unsigned byte = 0; byte < word_size; ++byte) {
    if ((earlier.bytes >> byte & 1) != 0 && (changed >> (8 * byte) & 0xff) != 0) {
      return false;
    }
  }
  return true;
}

class RaceCheck final : public AccessObserver {
 public:
  RaceCheck(FindingCollector& collector, RaceSearch& search)
      : collector_(collector), search_(search), detector_(search.window) {}

  void on_block_start(const Block& block) override {
    detector_.start_block(id_of(block), block.threads().size());
    idioms_.start_block(block);
    messages_.start_block(block);
  }

  void on_block_end(const Block& block) override {
    detector_.end_block(id_of(block));
    conclude();
  }

  void on_halt(const Block& /*block*/, Halt /*reason*/) override { conclude(); }

  void on_barrier(const Block& block) override { detector_.barrier(id_of(block)); }

  void on_warp_collective(const WarpCollective& collective) override {
    if (collective.leader.request.operation == WarpOperation::sync) {
      detector_.sync_warp(id_of(*collective.leader.block), collective.leader.warp(),
                          {collective.arrived, collective.ended});
    }
  }

  void on_fence(const Thread& thread, Scope scope) override {
    explainer_.note_fence(detector_.ordering().now(actor_of(thread)), scope);
    detector_.fence(actor_of(thread), scope);
    idioms_.fence(thread);
    messages_.fence(thread);
  }

  void on_pause(const Thread& /*thread*/) override { settle_store(); }

  void on_access(const MemoryAccess& access) override {
    if (access.operation == Operation::write) {
      settle_store();
    }
    const bool publishes = idioms_.is_publishing(access.thread);
    const TracedAccess traced = trace(access);
    if (const auto write = idioms_.take_unfenced_write()) {
      warn_of(*write, access.thread);
    }
    if (is_strong(traced.instruction.type)) {
      note_strong_access(access, traced, publishes);
    }
    if (!search_.candidates.overlap(access.object, access.offset, access.size) ||
        search_.discarded_reads.contains(access)) {
      detector_.unchecked_access(traced);
      return;
    }
    const std::span<const Conflict> conflicts = detector_.access(traced);
    if (access.operation == Operation::write) {
      store_ = {&access.thread, &access.object, traced, access.is_async_copy};
      store_conflicts_.assign(conflicts.begin(), conflicts.end());
      return;
    }
    for (const Conflict& conflict : conflicts) {
      report({access.thread, access.object, traced.instruction, conflict});
    }
  }

 private:
  /// A write is reported before it is made, so its value can be read only at the next event.
  struct Store {
    const Thread* thread;
    const MemoryObject* object;
    TracedAccess access;
    bool is_async_copy;
  };

  [[nodiscard]] bool awaits(const Instruction& read, const Instruction& store) const {
    return read.type == AccessType::volatile_read && search_.awaited_stores.contains(store.site);
  }

  TracedAccess trace(const MemoryAccess& access) {
    const ThreadId actor = actor_of(access.thread);
    const bool fenced = access.is_volatile && detector_.ordering().has_fenced(actor);
    TracedAccess traced{actor,
                        {access.site, idioms_.classify(access, fenced)},
                        {access.object.begin + access.offset, access.object.space == Space::shared},
                        access.size};
    if (is_strong(traced.instruction.type)) {
      traced.instruction.bytes = static_cast<std::uint8_t>(access.size);
    }
    if (access.operation == Operation::atomic) {
      traced.instruction.scope = access.form.scope;
      traced.order = access.form.order;
    }
    return traced;
  }

  void note_strong_access(const MemoryAccess& access, const TracedAccess& traced, bool publishes) {
    const Ordering& ordering = detector_.ordering();
    explainer_.note_strong_access(ordering.now(traced.actor), traced.instruction,
                                  traced.location.shared);
    const bool may_be_data = traced.instruction.type == AccessType::flag_write && !publishes;
    if (const auto conflict = messages_.note(ordering, access.thread, traced, may_be_data)) {
      report({access.thread, access.object, traced.instruction, *conflict});
    }
  }

  void warn_of(const Idioms::UnfencedWrite& write, const Thread& thread) {
    const auto offset = static_cast<std::int64_t>(write.offset);
    collector_.add({Kind::data_race,
                    1,
                    {write.site, write.lock_site},
                    write.object->identity,
                    Severity::warning},
                   thread, [&] {
                     return Draft{
                         fact::UnfencedLock{name_of(*write.object, offset)},
                         {raw_access(thread, write.site, Operation::write, *write.object, offset),
                          raw_access(thread, write.lock_site, Operation::atomic)}};
                   });
  }

  void settle_store() {
    if (!store_) {
      return;
    }
    const TracedAccess& access = store_->access;
    for (const Conflict& conflict : store_conflicts_) {
      const bool same_value =
          operation_of(conflict.instruction.type) == Operation::write && has_same_value(conflict);
      // Cooperative groups' memcpy_async has its spare threads repeat the last element's copy.
      if (!same_value || !store_->is_async_copy || conflict.instruction != access.instruction) {
        report({*store_->thread, *store_->object, access.instruction, conflict, same_value});
      }
    }
    const Address first = access.location.address;
    for (Address word = first - first % word_size; word < first + access.size; word += word_size) {
      detector_.set_value(access.actor, {word, access.location.shared}, word_at(word));
    }
    store_.reset();
  }

  void report(const Race& race) {
    const Instruction& first = race.earlier.instruction;
    const Instruction& second = race.instruction;
    if (awaits(first, second) || awaits(second, first)) {
      return;
    }
    const FindingCollector::SiteKey key{
        Kind::data_race, 0, {first.site, second.site}, race.object.identity, race.severity()};
    for (const auto& [one, other] : {std::pair(first, second), std::pair(second, first)}) {
      if (one.type == AccessType::read && other.type == AccessType::atomic_update) {
        maybe_seeds_.emplace(one.site, key);
      }
      if (one.type == AccessType::read && race.object.space != Space::buffer) {
        search_.racing_variable_reads.insert(one.site);
      }
      search_.has_racing_volatile_store |=
          is_write(one.type) && is_volatile(one.type) && other.type == AccessType::volatile_read;
    }
    const auto element = static_cast<std::uint64_t>(race.object.element_at(race.offset()));
    const std::uint64_t block = race.thread.block->id();
    const ThreadId other = race.earlier.epoch.actor;
    // The example decides the cure. One between blocks comes first, since no barrier cures that.
    const std::uint64_t mildness = (other.block == block ? 2 : 0) + (race.both_write() ? 0 : 1);
    collector_.add(
        key, {mildness, element, block},
        {element,
         {thread_number(block, race.thread.rank), thread_number(other.block, other.thread)}},
        [&] { return explainer_.draft_for(race); });
  }

  /// Brings the results up to date. It runs after every block, since any block may be the last.
  void conclude() {
    search_.has_lock = idioms_.has_seen_lock();
    search_.window_end = detector_.global_history().window_end();
    // A read may prove to seed a compare-and-swap loop only after its races have been collected.
    for (const auto& [site, key] : maybe_seeds_) {
      if (idioms_.seeds_a_swap(site)) {
        collector_.discard(key);
      }
    }
  }

  FindingCollector& collector_;
  RaceSearch& search_;
  Detector detector_;
  Idioms idioms_;
  UnfencedMessages messages_;
  RaceExplainer explainer_;
  std::optional<Store> store_;
  std::vector<Conflict> store_conflicts_;
  /// Each race between a plain read and an atomic update, with the site of the read.
  std::set<std::pair<CodeAddress, FindingCollector::SiteKey>> maybe_seeds_;
};

}  // namespace

bool RaceCandidates::overlap(const MemoryObject& object, std::size_t offset,
                             std::size_t size) const {
  const auto own = stretches_.find(object.identity);
  if (own == stretches_.end()) {
    return false;
  }
  for (std::size_t stretch = offset / stretch_bytes; stretch * stretch_bytes < offset + size;
       ++stretch) {
    if (own->second.contains(stretch)) {
      return true;
    }
  }
  return false;
}

bool RaceCandidates::merge(const RaceCandidates& other) {
  bool has_grown = false;
  for (const auto& [identity, theirs] : other.stretches_) {
    IndexSet& own = stretches_[identity];
    const std::uint64_t before = own.size();
    own.merge(theirs);
    has_grown = has_grown || own.size() != before;
  }
  return has_grown;
}

std::unique_ptr<Observer> check_races(FindingCollector& collector, RaceSearch& search) {
  return std::make_unique<RaceCheck>(collector, search);
}

}  // namespace warpdiff::detail::emu
