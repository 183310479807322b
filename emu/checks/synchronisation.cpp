// Checks that the right threads arrive at each barrier and warp operation, and reports where the
// threads are when a launch deadlocks or times out.

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail::emu {
namespace {

RawAccess waiting(const Thread& thread) {
  return raw_access(thread, thread.site, Operation::wait);
}

/// Tells threads that skipped a barrier or warp operation from threads that returned before it.
///
/// The emulator lets both kinds end, and the other threads go on without them. Returning early is
/// a sound idiom. But suppose that the ended thread's last store is one which the waiting threads
/// reach only after the operation. Then the branches joined again, so the thread skipped it.
class SkipWatch {
 public:
  /// The threads `arrived` waited at one operation, which the threads `ended` never reached.
  void note_operation(std::span<const Thread* const> arrived,
                      std::span<const Thread* const> ended) {
    const Thread& first = **std::ranges::min_element(arrived, {}, &Thread::rank);
    std::vector<PossibleSkip>& known = possible_[first.block];
    for (const Thread* absent : ended) {
      const auto is_same = [&](const PossibleSkip& other) {
        return other.waiter.sites.front() == first.site &&
               have_same_last_store(absent, other.skipper);
      };
      // A thread that passed this very operation has since left its loop, and did not go round it.
      if (absent->last_write == 0 || absent->faulted || absent->site == first.site ||
          std::ranges::any_of(known, is_same)) {
        continue;
      }
      known.push_back({waiting(first), absent});
      if (std::ranges::none_of(arrived, std::bind_front(have_same_last_store, absent))) {
        known.back().waiters.assign(arrived.begin(), arrived.end());
      }
    }
  }

  /// Call when a block has ended. `make` takes a thread that skipped, and gives the fact about it.
  /// Returns whether any thread skipped.
  template <class Make>
  bool report_skips(const Block& block, FindingCollector& collector, Kind kind, Make make) {
    const auto node = possible_.extract(&block);
    if (!node) {
      return false;
    }
    bool has_skip = false;
    for (const PossibleSkip& skip : node.mapped()) {
      const Thread& skipper = *skip.skipper;
      if (std::ranges::any_of(skip.waiters, std::bind_front(have_same_last_store, &skipper))) {
        const auto fact = make(skipper);
        const FindingCollector::SiteKey key{
            kind, static_cast<int>(fact.form), {skip.waiter.sites.front(), skipper.last_write}};
        collector.add(key, skipper, [&] {
          return Draft{fact,
                       {skip.waiter, raw_access(skipper, skipper.last_write, Operation::write)},
                       Draft::Unit::block};
        });
        has_skip = true;
      }
    }
    return has_skip;
  }

 private:
  struct PossibleSkip {
    /// One of the threads that waited at the operation.
    RawAccess waiter;
    const Thread* skipper;
    /// The threads that arrived. Empty if one of them had already made the skipper's last store.
    std::vector<const Thread*> waiters;
  };

  static bool have_same_last_store(const Thread* one, const Thread* other) {
    return one->last_write == other->last_write &&
           one->last_write_call_path == other->last_write_call_path;
  }

  std::unordered_map<const Block*, std::vector<PossibleSkip>> possible_;
};

/// A hash of the barrier that a thread waits at, and of the calls that led there.
std::uint64_t barrier_of(const Thread& thread) {
  return mix(thread.call_path, thread.site);
}

class BarrierCheck final : public Observer {
 public:
  explicit BarrierCheck(FindingCollector& collector) : collector_(collector) {}

  void on_barrier(const Block& block) override {
    ended_.clear();
    if (block.is_all_at_one_place()) {
      note_arrivals(block.threads().front());
      return;
    }
    const Thread* first = nullptr;
    std::uint64_t first_barrier = 0;
    for (const Thread& thread : block.threads()) {
      if (thread.state == Thread::State::ended) {
        ended_.push_back(&thread);
      } else if (first == nullptr) {
        first = &thread;
        first_barrier = barrier_of(thread);
      } else if (barrier_of(thread) != first_barrier) {
        report_different_barriers(*first, thread);
      }
    }
    if (!ended_.empty()) {
      skip_watch_.note_operation(block.at_barrier(), ended_);
    }
    note_arrivals(*first);
  }

  void on_block_end(const Block& block) override {
    const bool has_skip = skip_watch_.report_skips(
        block, collector_, Kind::barrier_divergence,
        [](const Thread& /*skipper*/) { return fact::BarrierDivergence{Form::skipped}; });
    const auto arrivals = arrivals_.extract(&block);
    if (!has_skip && arrivals && arrivals.mapped().with_fewer) {
      report_fewer_arrivals(block, *arrivals.mapped().with_fewer);
    }
  }

 private:
  using Form = fact::BarrierDivergence::Form;

  struct Arrivals {
    /// For each barrier, how many threads had returned when the block first reached it.
    std::unordered_map<std::uint64_t, std::ptrdiff_t> first_absent;
    /// A thread that waited at a barrier which fewer threads reached than the first time.
    std::optional<RawAccess> with_fewer;
  };

  void note_arrivals(const Thread& waiter) {
    Arrivals& arrivals = arrivals_[waiter.block];
    const std::ptrdiff_t absent = std::ranges::count(ended_, false, &Thread::faulted);
    const auto first = arrivals.first_absent.try_emplace(barrier_of(waiter), absent).first;
    if (absent > first->second && !arrivals.with_fewer) {
      arrivals.with_fewer = waiting(waiter);
    }
  }

  /// This is only a warning. A thread that stores nothing more may have returned from a loop, which
  /// is sound, or may have branched round the loop's barrier, which is a bug.
  void report_fewer_arrivals(const Block& block, const RawAccess& waiter) {
    const FindingCollector::SiteKey key{.kind = Kind::barrier_divergence,
                                        .form = static_cast<int>(Form::not_reached_again),
                                        .sites = {waiter.sites.front()},
                                        .severity = Severity::warning};
    collector_.add(key, block.threads().front(), [&] {
      return Draft{fact::BarrierDivergence{Form::not_reached_again}, {waiter}, Draft::Unit::block};
    });
  }

  /// The optimiser may have made two copies of one call. Only their source places can show that.
  void report_different_barriers(const Thread& first, const Thread& other) {
    const FindingCollector::SiteKey key{Kind::barrier_divergence,
                                        static_cast<int>(Form::different_barriers),
                                        {barrier_of(first), barrier_of(other)}};
    collector_.add(key, other, [&] {
      return Draft{.fact = fact::BarrierDivergence{Form::different_barriers},
                   .accesses = {waiting(first), waiting(other)},
                   .grouping = Draft::Grouping::by_key_if_apart};
    });
  }

  FindingCollector& collector_;
  SkipWatch skip_watch_;
  std::unordered_map<const Block*, Arrivals> arrivals_;
  std::vector<const Thread*> ended_;
};

class WarpMaskCheck final : public Observer {
 public:
  explicit WarpMaskCheck(FindingCollector& collector) : collector_(collector) {}

  void on_warp_misuse(const Thread& thread, const WarpMisuse& misuse) override {
    const bool may_be_unused = misuse.form == Form::absent_source;
    const std::span<const Thread> threads = thread.block->threads();
    const std::size_t source = thread.warp() * warp_size + misuse.source;
    if (may_be_unused && source < threads.size() && threads[source].faulted) {
      return;
    }
    const FindingCollector::SiteKey key{
        .kind = Kind::warp_mask,
        .form = static_cast<int>(misuse.form),
        .sites = {thread.site},
        .severity = may_be_unused ? Severity::warning : Severity::error};
    collector_.add(key, thread, [&] { return Draft{misuse, {raw_access(thread, thread.site)}}; });
  }

  void on_warp_collective(const WarpCollective& collective) override {
    if (collective.missing != 0) {
      report_missing(collective.leader, collective.warp[std::countr_zero(collective.missing)]);
    }
    if (collective.ended != 0) {
      skip_watch_.note_operation(threads_in(collective, collective.arrived),
                                 threads_in(collective, collective.ended));
    }
  }

  void on_block_end(const Block& block) override {
    skip_watch_.report_skips(block, collector_, Kind::warp_mask, [](const Thread& skipper) {
      return WarpMisuse{Form::lane_skips, skipper.lane()};
    });
  }

 private:
  using Form = WarpMisuse::Form;

  static std::vector<const Thread*> threads_in(const WarpCollective& collective, unsigned mask) {
    std::vector<const Thread*> threads;
    for_each_lane(mask, [&](unsigned lane) { threads.push_back(&collective.warp[lane]); });
    return threads;
  }

  void report_missing(const Thread& waiter, const Thread& missing) {
    const FindingCollector::SiteKey key{
        Kind::warp_mask, static_cast<int>(Form::lane_never_arrives), {waiter.site, missing.site}};
    collector_.add(key, waiter, [&] {
      return Draft{WarpMisuse{Form::lane_never_arrives, missing.lane(), waiter.request.mask},
                   {waiting(waiter), waiting(missing)},
                   Draft::Unit::warp};
    });
  }

  FindingCollector& collector_;
  SkipWatch skip_watch_;
};

/// A report shows running and spinning threads first, since the other threads wait for them.
std::uint64_t display_rank(const Thread& thread) {
  switch (thread.state) {
    case Thread::State::ready:
      return thread.was_interrupted ? 0 : 2;
    case Thread::State::spinning:
      return 1;
    default:
      return 3;
  }
}

class ProgressCheck final : public Observer {
 public:
  explicit ProgressCheck(FindingCollector& collector) : collector_(collector) {}

  void on_halt(const Block& block, Halt reason) override {
    if (reason != Halt::timed_out && reason != Halt::deadlocked) {
      return;
    }
    for (const Thread& thread : block.threads()) {
      if (thread.state != Thread::State::unstarted && thread.state != Thread::State::ended) {
        add(thread, reason == Halt::deadlocked);
      }
    }
  }

 private:
  void add(const Thread& thread, bool deadlocked) {
    const FindingCollector::SiteKey key{
        .kind = deadlocked ? Kind::deadlock : Kind::timeout,
        .sites = {thread.site},
        .severity = deadlocked ? Severity::error : Severity::warning};
    const std::uint64_t number = thread_number(thread);
    collector_.add(key, {display_rank(thread), number}, {number, {number}}, [&] {
      // A spinning thread is known to be waiting only if the run has proved a deadlock.
      const bool runs = thread.state == Thread::State::ready ||
                        (thread.state == Thread::State::spinning && !deadlocked);
      return Draft{fact_for(*thread.block, deadlocked),
                   {raw_access(thread, thread.site, runs ? Operation::execute : Operation::wait)},
                   Draft::Unit::thread,
                   Draft::Grouping::by_kind};
    });
  }

  static Fact fact_for(const Block& block, bool deadlocked) {
    const Run& run = block.worker().run;
    if (!deadlocked) {
      return fact::EmulatorTimeout{run.settings.timeout.value_or(0), run.settings.limits_whole_run};
    }
    return fact::Deadlock{!run.blocks.all_started(), run.settings.most_resident_blocks,
                          volume(run.job.shape.grid), block.awaited_barriers()};
  }

  FindingCollector& collector_;
};

}  // namespace

std::unique_ptr<Observer> check_barriers(FindingCollector& collector) {
  return std::make_unique<BarrierCheck>(collector);
}

std::unique_ptr<Observer> check_warp_masks(FindingCollector& collector) {
  return std::make_unique<WarpMaskCheck>(collector);
}

std::unique_ptr<Observer> check_progress(FindingCollector& collector) {
  return std::make_unique<ProgressCheck>(collector);
}

}  // namespace warpdiff::detail::emu
