#include "harness/cudart/whole_program.hpp"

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

namespace warpdiff::detail {
namespace {

/// What `warpdiff run` asked of this process.
struct ProgramRequest {
  std::string report_path;
  pid_t process = getpid();
};

/// The programs that this one starts must not take the request for theirs.
std::string take_variable(const char* name) {
  std::string text = environment(name);
  unsetenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text;
}

/// Read as the library loads, which is before the program's own static initialisers run.
const ProgramRequest& program_request =
    *new ProgramRequest{take_variable("WARPDIFF_PROGRAM_REPORT")};

/// The program may go round the runtime API before it first calls it.
[[maybe_unused]] const HostWatch* const program_watch =
    program_request.report_path.empty() ? nullptr : new HostWatch;

/// Keeps its report on disk as it goes, since a program can end in ways that run no handler.
class ProgramObservation final : public Observation {
 public:
  using Observation::Observation;

  [[nodiscard]] bool is_reported() const override { return true; }

  void save(bool has_ended) {
    if (getpid() != program_request.process) {
      return;
    }
    const Clock::time_point start = Clock::now();
    ReportData data = report();
    if (!has_ended) {
      data.findings.push_back(
          {.kind = Kind::not_checked,
           .severity = Severity::warning,
           .fact = "the program ended abruptly, so its last launches may be missing here",
           .launch = Finding::no_launch});
    }
    const std::string json =
        render_json(TestRecord{.report = Report(std::move(data)).detail_data()});
    replace_file(program_request.report_path, Bytes(json.begin(), json.end()));
    const Clock::time_point end = Clock::now();
    next_save_ = end + (end - start) * work_for_each_save;
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// Saving takes longer as launches add up, and is held to this share of the time.
  static constexpr int work_for_each_save = 20;
  /// But for this many pieces of news, which are saved at once.
  static constexpr int most_prompt_saves = 32;

  void on_change(bool is_news) override {
    if ((is_news && prompt_saves_++ < most_prompt_saves) || Clock::now() >= next_save_) {
      save(false);
    }
  }

  void give_up() override {
    save(true);
    static_cast<void>(std::fflush(nullptr));
    _exit(EXIT_FAILURE);
  }

  Clock::time_point next_save_;
  int prompt_saves_ = 0;
};

ProgramObservation& program_observation() {
  static ProgramObservation& observation = []() -> ProgramObservation& {
    auto& made = *new ProgramObservation(*new HarnessState(new_state({})));
    made.save(false);
    return made;
  }();
  return observation;
}

/// Runs after the program's static destructors, which may still free memory.
__attribute__((destructor)) void end_program() {
  if (program_request.report_path.empty() || getpid() != program_request.process) {
    return;
  }
  try {
    const auto turn = device_turn();
    program_observation().finish(false);
    program_observation().save(true);
  } catch (const std::exception& error) {
    print_to_stderr(fmt::format("{}\n", error.what()));
  }
}

}  // namespace

Observation& process_observation() {
  if (!program_request.report_path.empty()) {
    return program_observation();
  }
  static auto& unobserved = *new Observation(*new HarnessState(new_state({})));
  return unobserved;
}

}  // namespace warpdiff::detail
