// Checks the launches that a GoogleTest test makes outside a Harness, as if its body were inside
// Harness::observe. <warpdiff/detail/gtest_listener.hpp> calls this at the end of each test.

#include <optional>
#include <utility>

#include <warpdiff/detail/current_test.hpp>
#include <warpdiff/error.hpp>

#include "harness/cudart/exit_guard.hpp"
#include "harness/cudart/host_watch.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The process's sink during one test. The observation starts with the first launch, so a test that
/// launches only through a Harness is left alone. Findings about earlier calls are kept for it.
class TestSink final : public ReportSink {
 public:
  TestSink(Context& context, HarnessState& state) : ReportSink(context, state), context_(context) {}

  bool accepts_launches() override {
    if (ExitGuard::is_too_late()) {
      return false;
    }
    if (!is_reported()) {
      start_observing(Scope::callable);
      watch_.emplace(context_);
      exit_guard_.emplace(*this, "the test");
    }
    return true;
  }

 private:
  /// GoogleTest catches the exception, and goes on to the next test.
  void stop_host_code() override {
    if (!std::exchange(was_stopped_, true)) {
      throw Error("warpdiff: the test was stopped, because its further launches cannot be checked");
    }
  }

  Context& context_;
  std::optional<HostWatch> watch_;
  std::optional<ExitGuard> exit_guard_;
  bool was_stopped_ = false;
};

std::unique_ptr<ReportSink> make_test_sink(Context& context, HarnessState& state) {
  return std::make_unique<TestSink>(context, state);
}

}  // namespace
}  // namespace warpdiff::detail::harness

// Declared in <warpdiff/detail/current_test.hpp>.
namespace warpdiff::detail {

using namespace harness;

void check_test_launches() {
  const ContextLock lock;
  // `warpdiff run` and `warpdiff exec` already observe the whole program.
  if (lock.context.make_process_sink == nullptr) {
    lock.context.make_process_sink = make_test_sink;
    lock.context.take_process_sink();
  }
}

std::string judge_test_launches(bool only_printed) {
  const ContextLock lock;
  if (lock.context.make_process_sink != make_test_sink) {
    return {};
  }
  const std::unique_ptr<ReportSink> sink = lock.context.take_process_sink();
  if (sink == nullptr || !sink->is_reported()) {
    return {};
  }
  sink->finish(false);
  const Report report(sink->report());
  publish(report);
  return report.clean() ? "" : failure_text(report, only_printed);
}

}  // namespace warpdiff::detail
