// Observes a whole program, and saves its report as JSON where WARPDIFF_PROGRAM_REPORT says.
//   `warpdiff run` names a file. It observes the process that it starts, and that one's forked
//   children, which save files beside it. `warpdiff exec` names a folder, with a final slash. Each
//   process that calls CUDA saves a file of its own there.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>
#include <utility>

#include <warpdiff/report.hpp>

#include "core/findings/facts/testing.hpp"
#include "core/model/options.hpp"
#include "core/model/variable_names.hpp"
#include "core/os/files.hpp"
#include "core/os/interruption.hpp"
#include "core/os/standard_error.hpp"
#include "harness/cudart/gtest_spy.hpp"
#include "harness/cudart/host_watch.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr const char* report_variable = "WARPDIFF_PROGRAM_REPORT";
/// Empty unless the program is observed. It is never destroyed, since end_program() runs very late.
const std::string& program_report_path = *new std::string(environment(report_variable));

/// The process whose report end_program() saves, or 0. A forked child has another id.
pid_t observed_process = 0;

/// The sink of a whole program. It saves its report often, since a crash may run no handler.
class ProgramSink : public ReportSink {
 public:
  ProgramSink(Context& context, HarnessState& state) : ReportSink(context, state, Scope::program) {
    if (const double seconds = checking_budget(); seconds != 0) {
      budget.emplace(seconds);
    }
  }

  void save(bool has_ended) {
    const Clock::time_point start = Clock::now();
    ReportData data = report();
    if (!has_ended) {
      data.findings.push_back(not_checked(Severity::warning, {fact::NotChecked::abrupt_end}));
    }
    if (data.launches.empty() && has_siblings()) {
      std::erase_if(data.findings, [](const Diagnostic& finding) {
        const auto* what = finding.fact.as<fact::NotChecked>();
        return what != nullptr && what->reason == fact::NotChecked::no_launch;
      });
    }
    write(std::move(data));
    const Clock::time_point end = Clock::now();
    next_save_ = end + (end - start) * wait_factor;
  }

  /// A forked child that calls CUDA starts a file of its own.
  void on_call() override {
    if (getpid() != observed_process) {
      observed_process = getpid();
      path_ = fmt::format("{}.{}.json", program_report_path, getpid());
      start_handover_thread();
      save(false);
    }
  }

 protected:
  /// Whether another process of the program may have launched kernels. Only all of them together
  /// have to launch one.
  [[nodiscard]] virtual bool has_siblings() const {
    const std::filesystem::path folder = std::filesystem::path(program_report_path).parent_path();
    std::error_code ignored;
    return path_ != program_report_path ||
           std::ranges::any_of(
               std::filesystem::directory_iterator(folder, ignored), [&](const auto& file) {
                 const std::string path = file.path();
                 return path.starts_with(program_report_path + '.') && path.ends_with(".json");
               });
  }

  static void write_file(const std::string& path, ReportData data) {
    const std::string json =
        render_json(TestRecord{.report = Report(std::move(data)).detail_data()});
    replace_file(path, Bytes(json.begin(), json.end()));
  }

  virtual void write(ReportData data) {
    if (getpid() == observed_process) {
      write_file(path_, std::move(data));
    }
  }

  std::string path_ = program_report_path;

 private:
  using Clock = std::chrono::steady_clock;
  /// After a save, the next one waits this many times as long as that save took.
  static constexpr int wait_factor = 20;
  /// This many new findings are saved at once, however long saving takes.
  static constexpr int most_prompt_saves = 32;

  void on_change(bool is_news) override {
    if ((is_news && prompt_saves_++ < most_prompt_saves) || Clock::now() >= next_save_ ||
        is_interrupted()) {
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

/// This process's command line, quoted for a shell.
std::string own_command() {
  std::istringstream text(read_text("/proc/self/cmdline"));
  std::vector<std::string> words;
  for (std::string word; std::getline(text, word, '\0');) {
    words.push_back(shell_word(word));
  }
  return fmt::to_string(fmt::join(words, " "));
}

/// The sink of one process among the many that `warpdiff exec` may observe.
class ProcessSink final : public ProgramSink {
 public:
  ProcessSink(Context& context, HarnessState& state, const GtestSpy& gtest)
      : ProgramSink(context, state), gtest_(gtest), watch_(context) {}

  /// A test's fault does not stop the checking of later tests.
  void on_call() override {
    std::string test = gtest_.running_test();
    if (!test.empty() && test != test_ && errors.sticky() != cudaSuccess) {
      errors.reset();
    }
    test_ = std::move(test);
    if (path_ == program_report_path || getpid() != observed_process) {
      start_file();
    }
  }

 private:
  /// A forked child that calls CUDA starts a file of its own too.
  void start_file() {
    observed_process = getpid();
    // The names sort in the order of the processes' first calls.
    path_ = fmt::format("{}/{:020}-{}.json", program_report_path,
                        std::chrono::steady_clock::now().time_since_epoch().count(), getpid());
    start_handover_thread();
    save(false);
  }

  [[nodiscard]] bool has_siblings() const override { return true; }

  void annotate(Diagnostic& finding) const override {
    if (!test_.empty()) {
      finding.details.emplace_back(fact::InTest{test_});
    }
  }

  void write(ReportData data) override {
    data.command = command_;
    try {
      write_file(path_, std::move(data));
    } catch (const std::system_error&) {
      // A process may outlive the command, which removes the folder as it ends.
      if (std::filesystem::exists(program_report_path)) {
        throw;
      }
    }
  }

  const GtestSpy& gtest_;
  const HostWatch watch_;
  const std::string command_ = own_command();
  std::string test_;
};

/// The watch starts at once, to cover the program's static initialisers, and never ends. The sink
/// is made on first use instead, because reading the options may throw.
void observe_this_process(Context& context) {
  unsetenv(report_variable);  // NOLINT(concurrency-mt-unsafe): child programs must not inherit it.
  observed_process = getpid();
  [[maybe_unused]] static const auto* const watch = new HostWatch(context);
  context.make_process_sink = [](Context& owner, HarnessState& state) {
    auto sink = std::make_unique<ProgramSink>(owner, state);
    sink->save(false);
    return std::unique_ptr<ReportSink>(std::move(sink));
  };
}

/// Nothing starts before the first call of CUDA, so a process that makes none is left alone.
void observe_each_process(Context& context) {
  static const auto* const gtest = new GtestSpy;
  context.make_process_sink = [](Context& owner, HarnessState& state) {
    return std::unique_ptr<ReportSink>(std::make_unique<ProcessSink>(owner, state, *gtest));
  };
}

[[maybe_unused]] const bool is_program_observed = [] {
  route_foreign_calls(false);
  if (program_report_path.empty()) {
    print_to_stderr(unknown_variable_warnings());  // Otherwise the command has done so.
    return false;
  }
  const ContextLock lock;
  if (program_report_path.ends_with('/')) {
    observe_each_process(lock.context);
  } else {
    observe_this_process(lock.context);
  }
  return true;
}();

/// Runs after the program's static destructors, which may still free memory.
__attribute__((destructor)) void end_program() {
  if (getpid() != observed_process) {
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
