#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "core/os/signals.hpp"
#include "harness/context/report_sink.hpp"

namespace warpdiff::detail::harness {

/// Host code often calls exit or abort when a CUDA call fails, and nobody would then get the report
/// that explains the failure. While an ExitGuard lives, such an end prints its sink's report, and
/// exit(0) becomes status 1 unless the report is clean.
///
/// Make and destroy it under a ContextLock.
class ExitGuard {
 public:
  /// `subject` names the host code in a sentence, as "the test" does.
  ExitGuard(ReportSink& sink, const char* subject);
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard();

  /// Prints and publishes the report so far. Returns whether it is clean.
  bool print(const char* ending) const;
  /// True once the process has begun to exit, and a new guard would come too late.
  static bool is_too_late() { return has_exited; }

 private:
  static void print_at_exit(int status, void* unused);
  static bool print_at_abort(const Signal& signal);

  /// The guards form a stack, since a test that has launched a kernel may go on to call observe.
  static inline std::atomic<ExitGuard*> innermost = nullptr;
  static inline std::atomic<bool> has_exited = false;

  ReportSink& sink_;
  const char* subject_;
  ExitGuard* const outer_ = innermost;
  const pid_t process_ = getpid();
  std::atomic<bool> has_aborted_ = false;
  const SignalHandler abort_handler_{std::array{SIGABRT}, print_at_abort};
};

}  // namespace warpdiff::detail::harness
