// Block barriers that a block's live threads do not all reach.

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "emu/checks/checks.hpp"
#include "emu/checks/skip_watch.hpp"

namespace warpdiff::detail {
namespace {

enum BarrierTopic { different_barriers, skipped_barrier, deserted_barrier };

constexpr const char* barrier_cure =
    "move the barrier out of the branch, or make the branch the same for the whole block";

/// A digest of the barrier that a thread is at, and of the calls that led there.
std::uint64_t call_path_of(const Thread& thread) {
  return mix(thread.call_path, thread.site);
}

class BarrierCheck final : public Observer {
 public:
  explicit BarrierCheck(FindingCollector& collector) : collector_(collector) {}

  void on_barrier(const Block& block) override {
    ended_.clear();
    if (block.is_all_at_one_place()) {
      note_attendance(block.threads().front(), call_path_of(block.threads().front()));
      return;
    }
    const Thread* first = nullptr;
    std::uint64_t first_path = 0;
    for (const Thread& thread : block.threads()) {
      if (thread.state == Thread::State::ended) {
        ended_.push_back(&thread);
      } else if (first == nullptr) {
        first = &thread;
        first_path = call_path_of(thread);
      } else if (call_path_of(thread) != first_path) {
        report_divergence(*first, thread);
      }
    }
    if (!ended_.empty()) {
      skip_watch_.note_meeting(block.at_barrier(), ended_);
    }
    note_attendance(*first, first_path);
  }

  void on_block_end(const Block& block) override {
    const std::vector<SkipWatch::Skip> skips = skip_watch_.take_skips(block);
    const auto attendance = attendances_.extract(&block);
    if (skips.empty() && attendance && attendance.mapped().deserted) {
      report_desertion(block, *attendance.mapped().deserted);
    }
    for (const SkipWatch::Skip& skip : skips) {
      const Thread& skipper = *skip.skipper;
      const FindingCollector::Key key{
          Kind::barrier_divergence, skipped_barrier, {skip.site, skipper.last_write}};
      collector_.add(key, skipper, [&] {
        return Draft{
            {.fact = "some threads wait at a barrier that others skip on their way to later code",
             .help = barrier_cure},
            {skip.waiter, raw_access(skipper, skipper.last_write, Operation::write)},
            Draft::Grouping::by_lines,
            "block"};
      });
    }
  }

 private:
  struct Attendance {
    /// For each barrier's route, how many threads had returned when it was first met.
    std::unordered_map<std::uint64_t, std::ptrdiff_t> first_absent;
    /// A thread at a barrier that fewer came to than before.
    std::optional<RawAccess> deserted;
  };

  void note_attendance(const Thread& waiter, std::uint64_t call_path) {
    Attendance& attendance = attendances_[waiter.block];
    const std::ptrdiff_t absent = std::ranges::count(ended_, false, &Thread::faulted);
    const auto first = attendance.first_absent.try_emplace(call_path, absent).first;
    if (absent > first->second && !attendance.deserted) {
      attendance.deserted = raw_access(waiter, waiter.site, Operation::wait);
    }
  }

  /// Threads that leave a loop for good look the same as threads that a branch takes round its
  /// barrier, if they store nothing afterwards. Only the second is a bug.
  void report_desertion(const Block& block, const RawAccess& waiter) {
    const FindingCollector::Key key{.kind = Kind::barrier_divergence,
                                    .topic = deserted_barrier,
                                    .sites = {waiter.sites.front()},
                                    .severity = Severity::warning};
    collector_.add(key, block.threads().front(), [&] {
      return Draft{{.fact = "some threads that came to a barrier end without coming to it again",
                    .details = {"that is sound if they return, and undefined if they go round it"},
                    .help = barrier_cure},
                   {waiter},
                   Draft::Grouping::by_lines,
                   "block"};
    });
  }

  /// The optimiser may have made two copies of one call, which only the source places can tell.
  void report_divergence(const Thread& first, const Thread& other) {
    const FindingCollector::Key key{
        Kind::barrier_divergence, different_barriers, {call_path_of(first), call_path_of(other)}};
    collector_.add(key, other, [&] {
      return Draft{
          {.fact = "threads of one block wait at different barriers", .help = barrier_cure},
          {raw_access(first, first.site, Operation::wait),
           raw_access(other, other.site, Operation::wait)},
          Draft::Grouping::by_lines_if_apart};
    });
  }

  FindingCollector& collector_;
  SkipWatch skip_watch_;
  std::unordered_map<const Block*, Attendance> attendances_;
  std::vector<const Thread*> ended_;
};

}  // namespace

std::unique_ptr<Observer> check_barriers(FindingCollector& collector) {
  return std::make_unique<BarrierCheck>(collector);
}

}  // namespace warpdiff::detail
