// Launches that do not end: where their threads are when the run is halted.

#include <fmt/core.h>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail {
namespace {

/// Threads that are running or spinning tell more than those that wait for them.
std::uint64_t interest_of(const Thread& thread) {
  switch (thread.state) {
    case Thread::State::ready:
      return thread.stack.size == 0 ? 0 : 2;  // The one that was interrupted gave up its stack.
    case Thread::State::spinning:
      return 1;
    default:
      return 3;
  }
}

class ProgressCheck final : public Observer {
 public:
  ProgressCheck(FindingCollector& collector, double timeout)
      : collector_(collector), timeout_(timeout) {}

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
    const FindingCollector::Key key{.kind = deadlocked ? Kind::deadlock : Kind::timeout,
                                    .sites = {thread.site},
                                    .severity = deadlocked ? Severity::error : Severity::warning};
    const std::uint64_t block = thread.block->id();
    const std::uint64_t number = thread_number(block, thread.rank);
    collector_.add(key, {interest_of(thread), block, thread.rank}, {number, {number}}, [&] {
      // Only a deadlock proves that a spinning thread is waiting.
      const bool runs = thread.state == Thread::State::ready ||
                        (thread.state == Thread::State::spinning && !deadlocked);
      return Draft{finding_for(thread.block->worker().run, deadlocked),
                   {raw_access(thread, thread.site, runs ? Operation::execute : Operation::wait)},
                   Draft::Grouping::by_kind};
    });
  }

  [[nodiscard]] Diagnostic finding_for(const Run& run, bool deadlocked) const {
    if (!deadlocked) {
      return timeout_finding(timeout_);
    }
    Diagnostic finding{
        .fact = "every thread that has not ended is waiting, and will wait for ever",
        .help = "make sure that some thread, which can run, sets what these wait for"};
    if (!run.blocks.all_started()) {
      finding.details.push_back(fmt::format(
          "the GPU holds {} of these blocks at once, and the rest of the {} cannot start until "
          "one ends",
          run.settings.most_resident_blocks, volume(run.job.shape.grid)));
      finding.help = "launch no more blocks than fit at once, or split the kernel in two";
    }
    return finding;
  }

  FindingCollector& collector_;
  double timeout_;
};

}  // namespace

Diagnostic timeout_finding(double timeout) {
  return {.kind = Kind::timeout,
          .severity = Severity::warning,
          .fact = fmt::format("the launch had not ended in the emulator after {} s", timeout),
          .help =
              "look for a loop that cannot end; if the launch is only long, raise "
              "WARPDIFF_TIMEOUT"};
}

std::unique_ptr<Observer> check_progress(FindingCollector& collector, double timeout) {
  return std::make_unique<ProgressCheck>(collector, timeout);
}

}  // namespace warpdiff::detail
