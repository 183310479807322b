// Harness::observe.

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include <warpdiff/error.hpp>
#include <warpdiff/harness.hpp>

#include "core/os/standard_error.hpp"
#include "harness/cudart/host_watch.hpp"
#include "harness/cudart/stoppable.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The sink of one call of Harness::observe. It is the Context's current sink while it lives.
class ObserveSink final : public ReportSink {
 public:
  ObserveSink(const ContextLock& lock, HarnessState& state)
      : ReportSink(lock.context, state),
        watch_(std::in_place, lock.context),
        abort_handler_(std::in_place, std::array{SIGABRT}, print_at_abort) {
    [[maybe_unused]] static const int registered = on_exit(print_at_exit, nullptr);
    lock.context.observe_sink = running = this;
  }

  ~ObserveSink() override {
    const ContextLock lock;
    abort_handler_.reset();
    watch_.reset();
    lock.context.observe_sink = running = nullptr;
  }

  /// Whether the calling thread is inside Harness::observe.
  static bool is_caller_observing() {
    const ContextLock lock;
    return running != nullptr && running.load()->thread_ == std::this_thread::get_id();
  }

  [[nodiscard]] bool is_reported() const override { return true; }

  ReportData run(const std::function<void()>& host_code) {
    bool was_cut_short = true;
    try {
      was_cut_short = !stoppable_.run(host_code);
    } catch (...) {
      const ContextLock lock;
      const bool has_bug = verdict_of(report().findings) == Verdict::bug;
      // If a CUDA error told the code about a bug, the exception is taken as the code's response to
      // that error, and the report is returned in its place.
      if (!has_bug || !errors.has_delivered()) {
        if (has_bug) {
          print("threw an exception");
        }
        throw;
      }
    }
    const ContextLock lock;
    finish(was_cut_short);
    return report();
  }

 private:
  void on_launch() override { stoppable_.note_thread(); }
  void on_launch_cap() override { stoppable_.stop(); }
  void stop_host_code() override { stoppable_.stop(); }
  [[nodiscard]] bool sees_whole_program() const override { return false; }

  /// Prints the report when observe will not return it. Returns whether the report is clean.
  bool print(const char* ending) const {
    const Report so_far(report());
    print_to_stderr(fmt::format("warpdiff: the code in Harness::observe {}. Until then:\n{}",
                                ending, render_text(so_far.detail_data(), "", colour_for(stderr))));
    publish(so_far);
    return so_far.clean();
  }

  static void print_at_exit(int status, void* /*unused*/) {
    // A forked child prints nothing, and must not wait for a lock that a parent's thread held.
    if (running == nullptr || running.load()->process_ != getpid()) {
      return;
    }
    const ContextLock lock;
    ObserveSink* const sink = running;
    if (sink == nullptr) {
      return;
    }
    sink->finish(true);
    if (!sink->print("called exit") && status == EXIT_SUCCESS) {
      finish_journal();
      static_cast<void>(std::fflush(nullptr));
      _exit(EXIT_FAILURE);
    }
  }

  /// C allows a handler to call any function when abort() raised the signal. The ContextLock is not
  /// taken, because its owner may be waiting for the thread that aborted.
  static bool print_at_abort(const Signal& /*signal*/) {
    ObserveSink* const sink = running;
    if (sink != nullptr && sink->process_ == getpid() && !sink->has_aborted_.exchange(true)) {
      sink->print("aborted");
    }
    return false;
  }

  /// The same as Context::observe_sink, for the handlers that must read it without the lock.
  static inline std::atomic<ObserveSink*> running = nullptr;

  const pid_t process_ = getpid();
  const std::thread::id thread_ = std::this_thread::get_id();
  std::atomic<bool> has_aborted_ = false;
  Stoppable stoppable_;
  // These two are optional so that the destructor can end them while it holds the lock.
  std::optional<HostWatch> watch_;
  std::optional<SignalHandler> abort_handler_;
};

}  // namespace
}  // namespace warpdiff::detail::harness

namespace warpdiff {

Report Harness::observe_call(const std::function<void()>& host_code) {
  if (detail::harness::ObserveSink::is_caller_observing()) {
    throw Error("warpdiff: Harness::observe was called from inside Harness::observe");
  }
  // Nothing tells which observation a new thread works for, so observations take turns.
  static std::mutex one_at_a_time;
  const std::scoped_lock turn(one_at_a_time);
  Report report([&] {
    detail::harness::ObserveSink sink(detail::harness::ContextLock(), state());
    return sink.run(host_code);
  }());
  detail::harness::publish(report);
  return report;
}

}  // namespace warpdiff
