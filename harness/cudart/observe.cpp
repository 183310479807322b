// Harness::observe.

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include <warpdiff/error.hpp>
#include <warpdiff/harness.hpp>

#include "core/os/standard_error.hpp"
#include "harness/cudart/host_watch.hpp"
#include "harness/cudart/observation.hpp"
#include "harness/cudart/stoppable.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail {
namespace {

/// It is the current observation while it lives.
class CallableObservation final : public Observation {
 public:
  explicit CallableObservation(HarnessState& state) : Observation(state) {
    static std::once_flag registered;
    std::call_once(registered, [] { on_exit(print_at_exit, nullptr); });
    const auto turn = device_turn();
    set_current_observation(this);
    running = this;
    struct sigaction action {};
    action.sa_handler = print_at_abort;
    sigaction(SIGABRT, &action, &replaced_handler_);
  }

  ~CallableObservation() override {
    const auto turn = device_turn();
    sigaction(SIGABRT, &replaced_handler_, nullptr);
    running = nullptr;
    set_current_observation(nullptr);
  }

  static bool is_running() { return running != nullptr; }
  [[nodiscard]] bool is_reported() const override { return true; }

  ReportData run(const std::function<void()>& host_code) {
    bool was_cut_short = true;
    try {
      was_cut_short = !stoppable_.run(host_code);
    } catch (...) {
      const auto turn = device_turn();
      const bool has_bug = verdict_of(report().findings) == Verdict::bug;
      // Where the code was told of the bug, the exception is its own way to say so.
      if (!has_bug || !errors().was_told()) {
        if (has_bug) {
          print("threw an exception");
        }
        throw;
      }
    }
    const auto turn = device_turn();
    finish(was_cut_short);
    return report();
  }

 private:
  void reach_cap() override { give_up(); }

  void give_up() override { stoppable_.stop(); }

  void on_change(bool /*is_news*/) override { stoppable_.note_thread(); }

  /// The callable's caller may be the one who asks how a launch went.
  [[nodiscard]] bool was_to_be_checked(const Failure& failure) const override {
    return failure.dropped_at.has_value();
  }

  /// The callable's caller may be the one who frees what it allocates.
  [[nodiscard]] Severity leak_severity() const override { return Severity::note; }

  /// For when no report will be returned. Gives whether it is clean.
  bool print(const char* ending) const {
    const Report so_far(report());
    print_to_stderr(fmt::format("warpdiff: the code in Harness::observe {}. Until then:\n{}",
                                ending, render_text(so_far.detail_data(), "", colour_for(stderr))));
    publish(so_far);
    return so_far.clean();
  }

  static void print_at_exit(int status, void* /*unused*/) {
    if (running == nullptr || running->process_ != getpid()) {
      return;
    }
    const auto turn = device_turn();
    if (running == nullptr) {
      return;
    }
    running->finish(true);
    if (!running->print("called exit") && status == EXIT_SUCCESS) {
      finish_journal();
      static_cast<void>(std::fflush(nullptr));
      _exit(EXIT_FAILURE);
    }
  }

  /// The signal comes from the code's own call of abort, so it interrupts nothing.
  static void print_at_abort(int signal) {
    sigaction(signal, &running->replaced_handler_, nullptr);
    if (running->process_ == getpid()) {
      running->print("aborted");
    }
    static_cast<void>(raise(signal));
  }

  static inline CallableObservation* running = nullptr;

  const pid_t process_ = getpid();
  struct sigaction replaced_handler_ {};
  Stoppable stoppable_;
  HostWatch watch_;
};

}  // namespace
}  // namespace warpdiff::detail

namespace warpdiff {

Report Harness::observe_call(const std::function<void()>& host_code) {
  // A thread that the code starts cannot say whose it is, so there is one observation at a time.
  static auto& one_at_a_time = *new std::recursive_mutex;
  const std::scoped_lock lock(one_at_a_time);
  if (detail::CallableObservation::is_running()) {
    throw Error("warpdiff: Harness::observe was called from inside Harness::observe");
  }
  Report report(detail::CallableObservation(state()).run(host_code));
  detail::publish(report);
  return report;
}

}  // namespace warpdiff
