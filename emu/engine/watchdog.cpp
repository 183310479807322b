#include "emu/engine/watchdog.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "core/os/interruption.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr auto halt_poll = std::chrono::milliseconds(20);
/// A longer sleep means that a debugger stopped the process, so the excess is not counted.
constexpr auto longest_counted_sleep = 10 * halt_poll;
constexpr auto interrupt_interval = std::chrono::microseconds(200);

constexpr auto longest_idle_time = std::chrono::milliseconds(100);
constexpr auto first_log_line = std::chrono::seconds(10);
constexpr auto between_log_lines = std::chrono::seconds(30);
constexpr auto long_estimate = std::chrono::seconds(60);

/// One thread serves all runs, since starting a thread takes longer than a small launch. It ends
/// when it finds no run for a while, so that it never keeps the process alive.
class WatchingThread {
 public:
  static WatchingThread& instance() {
    static WatchingThread* current = [] {
      ::pthread_atfork(nullptr, nullptr, [] { current = new WatchingThread; });
      return new WatchingThread;
    }();
    return *current;
  }

  void serve(Watchdog* watchdog) {
    const std::scoped_lock lock(mutex_);
    watchdog_ = watchdog;
    if (watchdog != nullptr && !std::exchange(has_started_, true)) {
      std::thread([this] { loop(); }).detach();
    } else if (watchdog != nullptr && is_idle_) {
      wake_.notify_one();
    }
  }

 private:
  void loop() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (std::unique_lock lock(mutex_);;) {
      is_idle_ = true;
      if (!wake_.wait_for(lock, longest_idle_time, [&] { return watchdog_ != nullptr; })) {
        has_started_ = false;
        return;
      }
      is_idle_ = false;
      const std::chrono::microseconds pause = watchdog_->look();
      lock.unlock();
      std::this_thread::sleep_for(pause);
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  Watchdog* watchdog_ = nullptr;
  bool has_started_ = false;
  bool is_idle_ = false;
};

}  // namespace

Watchdog::Watchdog(Run& run, std::span<const std::unique_ptr<Worker>> workers)
    : run_(run), workers_(workers), marks_(workers.size()) {
  if (run.settings.shows_progress) {
    progress_.emplace([this] { return describe_progress(); });
  }
  if (run.settings.timeout) {
    WatchingThread::instance().serve(this);
  }
}

Watchdog::~Watchdog() {
  if (run_.settings.timeout) {
    WatchingThread::instance().serve(nullptr);
  }
}

Watchdog::Seconds Watchdog::fruitless_time() {
  std::uint64_t ended = 0;
  for (const std::unique_ptr<Worker>& worker : workers_) {
    ended += worker->ended_threads;
  }
  const bool has_progressed = std::exchange(ended_threads_, ended) != ended;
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

std::chrono::microseconds Watchdog::look() {
  const RunSettings& settings = run_.settings;
  const Clock::time_point before = std::exchange(last_look_, Clock::now());
  running_ += std::min<Clock::duration>(last_look_ - before, longest_counted_sleep);
  const Seconds counted = settings.limits_whole_run ? running_ : fruitless_time();
  if (counted.count() >= settings.timeout || is_interrupted()) {
    run_.halt(Halt::timed_out);
  }
  if (run_.halted()) {
    std::ranges::for_each(workers_, &Worker::interrupt);
    return interrupt_interval;
  }
  if (running_ >= first_log_line + log_lines_ * between_log_lines && settings.shows_progress &&
      !has_terminal()) {
    ++log_lines_;
    print_to_stderr(fmt::format("warpdiff: {}\n", describe_progress()));
  }
  return halt_poll;
}

}  // namespace warpdiff::detail::emu
