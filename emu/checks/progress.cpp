// Launches that do not end: where their threads are when the run is halted.

#include <memory>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail {
namespace {

/// Threads that are running or spinning tell more than those that wait for them.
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
        add(thread, reason);
      }
    }
  }

 private:
  void add(const Thread& thread, Halt reason) {
    const bool deadlocked = reason == Halt::deadlocked;
    const FindingCollector::SiteKey key{
        .kind = deadlocked ? Kind::deadlock : Kind::timeout,
        .sites = {thread.site},
        .severity = deadlocked ? Severity::error : Severity::warning};
    const std::uint64_t block = thread.block->id();
    const std::uint64_t number = thread_number(block, thread.rank);
    collector_.add(key, {display_rank(thread), block, thread.rank}, {number, {number}}, [&] {
      // Only a deadlock proves that a spinning thread is waiting.
      const bool runs = thread.state == Thread::State::ready ||
                        (thread.state == Thread::State::spinning && !deadlocked);
      return Draft{fact_for(thread.block->worker().run, deadlocked),
                   {raw_access(thread, thread.site, runs ? Operation::execute : Operation::wait)},
                   Draft::Unit::thread,
                   Draft::Grouping::by_kind};
    });
  }

  static Fact fact_for(const Run& run, bool deadlocked) {
    if (!deadlocked) {
      return fact::EmulatorTimeout{run.settings.timeout.value_or(0)};
    }
    return fact::Deadlock{!run.blocks.all_started(), run.settings.most_resident_blocks,
                          volume(run.job.shape.grid)};
  }

  FindingCollector& collector_;
};

}  // namespace

std::unique_ptr<Observer> check_progress(FindingCollector& collector) {
  return std::make_unique<ProgressCheck>(collector);
}

}  // namespace warpdiff::detail
