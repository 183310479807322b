#include "emu/checks/races/races.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>
#include "emu/checks/collector.hpp"
#include "emu/checks/races/detector.hpp"
#include "emu/checks/races/explainer.hpp"
#include "emu/checks/races/idioms.hpp"
#include "emu/checks/races/lifetimes.hpp"
#include "emu/checks/races/word_history.hpp"

namespace warpdiff::detail::emu {
namespace {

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

bool is_own_shared(const Block& block, const MemoryObject& object) {
  return object.space == Space::shared && block.cluster().size() == 1;
}

class RaceCheck final : public AccessObserver {
 public:
  RaceCheck(FindingCollector& collector, RaceSearch& search, const Job& job)
      : collector_(collector),
        search_(search),
        detector_(search.window, job.shape, job.kernel->is_asynchronous) {}

  void on_block_start(const Block& block) override {
    detector_.start_block(id_of(block), block.threads().size());
    idioms_.start_block(block);
    messages_.start_block(block);
  }

  void on_block_end(const Block& block) override {
    lifetimes_.end_block(block);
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

  void on_proxy_fence(const Thread& thread, ProxySpaces spaces) override {
    detector_.ordering().proxy_fence(actor_of(thread), spaces);
  }

  void on_arrival(const Block& block, const GateVisit& visit) override {
    if (visit.site != 0 && visit.gate.phase != 0) {
      check_turn(block.threads()[visit.warp * warp_size + std::countr_zero(visit.lanes)], visit);
    }
    detector_.ordering().arrive(id_of(block), visit);
    lifetimes_.note_arrival(block, visit);
  }

  void on_pass(const Block& block, const GateVisit& visit) override {
    detector_.ordering().pass(id_of(block), visit);
  }

  void on_handover(const Gate& from, const Gate& to) override {
    detector_.ordering().hand_over(from, to);
  }

  void on_pause(const Thread& /*thread*/) override { settle_store(); }

  [[nodiscard]] bool ignores_reads(const Block& block, const MemoryObject& object) const override {
    return is_own_shared(block, object) && !search_.candidates.has_any_in(object);
  }

  void on_access(const MemoryAccess& access) override {
    if (access.operation == Operation::write) {
      settle_store();
    } else if (access.operation == Operation::read && !access.is_volatile &&
               access.async == nullptr && is_own_shared(*access.thread.block, access.object) &&
               !search_.candidates.overlap(access.object, access.offset, access.size)) {
      return;  // Such a read neither races nor takes part in any idiom.
    }
    const bool publishes = idioms_.is_publishing(access.thread);
    const TracedAccess traced = trace(access);
    if (const auto write = idioms_.take_unfenced_write()) {
      warn_of(*write, access.thread);
    }
    if (is_strong(traced.instruction.type)) {
      note_strong_access(access, traced, publishes);
    }
    if (traced.completion) {
      explainer_.note_async_access(traced);
    }
    lifetimes_.note_access(access, traced);
    if (!search_.candidates.overlap(access.object, access.offset, access.size) ||
        search_.discarded_reads.contains(access)) {
      detector_.unchecked_access(traced);
      return;
    }
    const std::span<const Conflict> conflicts = detector_.access(traced);
    if (access.operation == Operation::write) {
      store_ = {&access.thread, &access.object, traced};
      store_conflicts_.assign(conflicts.begin(), conflicts.end());
      return;
    }
    for (const Conflict& conflict : conflicts) {
      report({access.thread, access.object, traced.instruction, traced.completion, conflict});
    }
  }

 private:
  /// A write is reported before it is made, so its value can be read only at the next event.
  struct Store {
    const Thread* thread;
    const MemoryObject* object;
    TracedAccess access;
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
    if (access.async != nullptr) {
      traced.instruction.is_in_async_proxy = access.async->is_in_async_proxy;
      traced.completion = epoch_of(access.async->gate);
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
      report({access.thread, access.object, traced.instruction, traced.completion, *conflict});
    }
  }

  /// An arrival that is not ordered after a named barrier's last phase might have joined that one.
  void check_turn(const Thread& thread, const GateVisit& visit) {
    Gate last = visit.gate;
    --last.phase;
    if (detector_.ordering().order(epoch_of(last), actor_of(thread)) != Order::none) {
      return;
    }
    collector_.add({Kind::barrier_divergence, 1, {visit.site}}, thread, [&] {
      return Draft{fact::UnsurePhase{fact::UnsurePhase::Form::shared_number,
                                     {.of = fact::BarrierState::Of::named, .number = last.index}},
                   {raw_access(thread, visit.site, Operation::execute)}};
    });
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
      if (!same_value || !access.completion || conflict.instruction != access.instruction) {
        report({*store_->thread, *store_->object, access.instruction, access.completion, conflict,
                same_value});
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
    const ThreadId other = explainer_.earlier_thread(race);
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
  SharedLifetimes lifetimes_{detector_.ordering(), collector_};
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
  are_all_shared_ &= other.are_all_shared_;
  bool has_grown = false;
  for (const auto& [identity, theirs] : other.stretches_) {
    IndexSet& own = stretches_[identity];
    const std::uint64_t before = own.size();
    own.merge(theirs);
    has_grown = has_grown || own.size() != before;
  }
  return has_grown;
}

void RaceSearch::merge(const RaceSearch& other) {
  racing_variable_reads.insert(other.racing_variable_reads.begin(),
                               other.racing_variable_reads.end());
  has_racing_volatile_store |= other.has_racing_volatile_store;
  has_lock |= other.has_lock;
}

std::unique_ptr<Observer> check_races(FindingCollector& collector, RaceSearch& search,
                                      const Job& job) {
  return std::make_unique<RaceCheck>(collector, search, job);
}

}  // namespace warpdiff::detail::emu
