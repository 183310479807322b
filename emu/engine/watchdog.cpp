#include "emu/engine/watchdog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "core/os/interruption.hpp"

namespace warpdiff::detail::emu {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr auto halt_poll = std::chrono::milliseconds(20);
/// A longer sleep means that a debugger stopped the process, so the excess is not counted.
constexpr auto longest_counted_sleep = 10 * halt_poll;
constexpr auto interrupt_interval = std::chrono::microseconds(200);

constexpr Seconds first_log_line(10);
constexpr Seconds between_log_lines(30);
constexpr Seconds long_estimate(60);

/// Measures the most CPU time that any worker has spent since a thread of the launch last ended.
class FruitlessTime {
 public:
  explicit FruitlessTime(std::span<const std::unique_ptr<Worker>> workers)
      : workers_(workers), marks_(workers.size()) {}

  Seconds measure() {
    std::uint64_t ended = 0;
    for (const std::unique_ptr<Worker>& worker : workers_) {
      ended += worker->ended_threads;
    }
    const bool has_progressed = std::exchange(ended_, ended) != ended;
    Seconds most(0);
    for (std::size_t index = 0; index < workers_.size(); ++index) {
      const clockid_t clock = workers_[index]->cpu_clock;
      if (timespec time{}; clock != Worker::no_clock && clock_gettime(clock, &time) == 0) {
        const Seconds now =
            std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
        const Seconds mark = has_progressed ? now : marks_[index].value_or(now);
        marks_[index] = mark;
        most = std::max(most, now - mark);
      }
    }
    return most;
  }

 private:
  std::span<const std::unique_ptr<Worker>> workers_;
  std::vector<std::optional<Seconds>> marks_;
  std::uint64_t ended_ = 0;
};

}  // namespace

Watchdog::Watchdog(Run& run, std::span<const std::unique_ptr<Worker>> workers)
    : run_(run), workers_(workers) {
  if (run.settings.shows_progress) {
    progress_.emplace([this] { return describe_progress(); });
  }
  if (run.settings.timeout) {
    thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }
}

std::string Watchdog::describe_progress() const {
  const std::uint64_t started = run_.blocks.started();
  const std::uint64_t count = run_.blocks.count();
  std::string text =
      fmt::format("{}: block {} of {}", run_.job.kernel->display_name, started, count);
  if (started > workers_.size() && started < count) {
    const Seconds left = Seconds(Clock::now() - start_) * static_cast<double>(count - started) /
                         static_cast<double>(started);
    text += fmt::format(", about {:.0f} s left{}", left.count(),
                        left > long_estimate ? " (see --budget)" : "");
  }
  return text;
}

void Watchdog::watch(const std::stop_token& stop) const {
  const RunSettings& settings = run_.settings;
  Clock::time_point woken = Clock::now();
  Seconds running(0);
  Seconds next_log_line = first_log_line;
  FruitlessTime fruitless(workers_);
  std::mutex mutex;
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex);
  while (!sleep.wait_for(lock, stop, run_.halted() ? interrupt_interval : halt_poll,
                         [&] { return stop.stop_requested(); })) {
    const Clock::time_point before = std::exchange(woken, Clock::now());
    running += std::min<Clock::duration>(woken - before, longest_counted_sleep);
    const Seconds counted = settings.limits_whole_run ? running : fruitless.measure();
    if (counted.count() >= settings.timeout || is_interrupted()) {
      run_.halt(Halt::timed_out);
    }
    if (run_.halted()) {
      std::ranges::for_each(workers_, &Worker::interrupt);
    } else if (running >= next_log_line && settings.shows_progress && !has_terminal()) {
      next_log_line += between_log_lines;
      print_to_stderr(fmt::format("warpdiff: {}\n", describe_progress()));
    }
  }
}

}  // namespace warpdiff::detail::emu
