// Observes a whole program. `warpdiff run` asks for that by naming a file in
// WARPDIFF_PROGRAM_REPORT, and the report is written to that file as JSON.

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

#include <warpdiff/report.hpp>

#include "core/model/options.hpp"
#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "harness/cudart/host_watch.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr const char* report_variable = "WARPDIFF_PROGRAM_REPORT";
/// Empty unless the program is observed. It is never destroyed, since end_program() runs very late.
const std::string& program_report_path = *new std::string(environment(report_variable));
/// A forked child has another id, and saves no report.
const pid_t observed_process = getpid();

/// The sink of a whole program. It saves its report often, since a crash may run no handler.
class ProgramSink final : public ReportSink {
 public:
  ProgramSink(Context& context, HarnessState& state) : ReportSink(context, state, Scope::program) {
    save(false);
  }

  void save(bool has_ended) {
    if (getpid() != observed_process) {
      return;
    }
    const Clock::time_point start = Clock::now();
    ReportData data = report();
    if (!has_ended) {
      data.findings.push_back(not_checked(Severity::warning, {fact::NotChecked::abrupt_end}));
    }
    const std::string json =
        render_json(TestRecord{.report = Report(std::move(data)).detail_data()});
    replace_file(program_report_path, Bytes(json.begin(), json.end()));
    const Clock::time_point end = Clock::now();
    next_save_ = end + (end - start) * wait_factor;
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// After a save, the next one waits this many times as long as that save took.
  static constexpr int wait_factor = 20;
  /// This many new findings are saved at once, however long saving takes.
  static constexpr int most_prompt_saves = 32;

  void on_change(bool is_news) override {
    if ((is_news && prompt_saves_++ < most_prompt_saves) || Clock::now() >= next_save_) {
      save(false);
    }
  }

  void stop_host_code() override {
    save(true);
    static_cast<void>(std::fflush(nullptr));
    _exit(EXIT_FAILURE);
  }

  Clock::time_point next_save_;
  int prompt_saves_ = 0;
};

/// The watch starts when the library loads, to cover the program's static initialisers, and never
/// ends. The sink is made on first use instead, because reading the options may throw.
[[maybe_unused]] const HostWatch* const program_watch = []() -> HostWatch* {
  route_foreign_calls(false);
  unsetenv(report_variable);  // NOLINT(concurrency-mt-unsafe): child programs must not inherit it.
  if (program_report_path.empty()) {
    return nullptr;
  }
  const ContextLock lock;
  lock.context.make_process_sink = [](Context& context,
                                      HarnessState& harness) -> std::unique_ptr<ReportSink> {
    return std::make_unique<ProgramSink>(context, harness);
  };
  return new HostWatch(lock.context);
}();

/// Runs after the program's static destructors, which may still free memory.
__attribute__((destructor)) void end_program() {
  if (program_report_path.empty() || getpid() != observed_process) {
    return;
  }
  try {
    const ContextLock lock;
    auto& sink = static_cast<ProgramSink&>(lock.context.process_sink());
    sink.finish(false);
    sink.save(true);
  } catch (const std::exception& error) {
    print_to_stderr(fmt::format("{}\n", error.what()));
  }
}

}  // namespace
}  // namespace warpdiff::detail::harness
