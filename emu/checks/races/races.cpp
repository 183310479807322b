#include "emu/checks/races/races.hpp"

#include <cstring>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "emu/checks/races/detector.hpp"
#include "emu/checks/races/explanation.hpp"
#include "emu/checks/races/idioms.hpp"

namespace warpdiff::detail::emu {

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

namespace {

ThreadId actor_of(const Thread& thread) {
  return {static_cast<std::uint32_t>(thread.block->id()), thread.rank};
}

std::uint32_t id_of(const Block& block) {
  return static_cast<std::uint32_t>(block.id());
}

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

bool is_plain_write(AccessType type) {
  return type == AccessType::write || type == AccessType::volatile_write ||
         type == AccessType::flag_write;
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

  void on_fence(const Thread& thread, Scope scope, CodeAddress /*site*/) override {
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
    if (is_strong(traced.instruction.type)) {
      note_strong_access(access, traced, publishes);
    }
    if (!search_.candidates.overlap(access.object, access.offset, access.size)) {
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
      report({access.thread, access.object, traced.instruction, conflict});
    }
  }

 private:
  /// A write is reported before it is made, so its value can be read only at the next event.
  struct Store {
    const Thread* thread;
    const MemoryObject* object;
    TracedAccess access;
  };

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

  void settle_store() {
    if (!store_) {
      return;
    }
    const TracedAccess& access = store_->access;
    for (const Conflict& conflict : store_conflicts_) {
      const bool same_value = is_plain_write(conflict.instruction.type) && has_same_value(conflict);
      report({*store_->thread, *store_->object, access.instruction, conflict, same_value});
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
    const FindingCollector::SiteKey key{
        Kind::data_race, 0, {first.site, second.site}, race.object.identity, race.severity()};
    for (const auto& [one, other] : {std::pair(first, second), std::pair(second, first)}) {
      if (one.type == AccessType::read && other.type == AccessType::atomic_update) {
        maybe_seeds_.emplace(one.site, key);
      }
    }
    const auto element = static_cast<std::uint64_t>(race.object.element_at(race.offset()));
    const std::uint64_t reads = is_write(first.type) && is_write(second.type) ? 0 : 1;
    const std::uint64_t block = race.thread.block->id();
    const ThreadId other = race.earlier.epoch.actor;
    collector_.add(
        key, {reads, element, block},
        {element,
         {thread_number(block, race.thread.rank), thread_number(other.block, other.thread)}},
        [&] { return explainer_.draft_for(race); });
  }

  /// Brings the results up to date. It runs after every block, since any block may be the last.
  void conclude() {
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

std::unique_ptr<Observer> check_races(FindingCollector& collector, RaceSearch& search) {
  return std::make_unique<RaceCheck>(collector, search);
}

}  // namespace warpdiff::detail::emu
