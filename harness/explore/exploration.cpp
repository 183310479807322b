#include <fmt/format.h>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <stdexcept>
#include <utility>
#include <warpdiff/detail/exploration.hpp>
#include <warpdiff/error.hpp>
#include "core/findings/facts/testing.hpp"
#include "core/model/options.hpp"
#include "core/os/standard_error.hpp"
#include "harness/context/context.hpp"
#include "harness/explore/case.hpp"
#include "harness/explore/generator.hpp"
#include "harness/explore/trial.hpp"
#include "harness/pipeline/pipeline.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Sums up the cases that an exploration has run so far.
class Tally {
 public:
  explicit Tally(const Options& options);

  void add(CaseTrial trial);

  /// The number of cases so far. A passing case that launched no kernel does not count.
  [[nodiscard]] std::uint64_t cases() const { return cases_; }
  /// The first case that had a bug, or else the first case that was inconclusive.
  [[nodiscard]] std::optional<CaseTrial>& failure() { return failure_; }
  /// True once a case has a bug, or has timed out, which further cases would probably do too.
  [[nodiscard]] bool should_stop() const { return should_stop_; }
  /// One report for the cases that passed: all their launches, and each distinct warning and note
  /// once.
  [[nodiscard]] ReportData passes() const;

 private:
  void add_pass(CaseTrial trial);

  ReportData passes_;
  std::optional<CaseTrial> failure_;
  std::uint64_t cases_ = 0;
  std::uint64_t compared_with_gpu_ = 0;
  bool should_stop_ = false;
};

/// The key without its memory, since each case may allocate buffers under new names.
FindingKey key_across_cases(const Diagnostic& finding) {
  FindingKey key = key_of(finding);
  key.memory.clear();
  return key;
}

Diagnostic not_checked(Severity severity, Fact fact) {
  return {.kind = Kind::not_checked,
          .severity = severity,
          .fact = std::move(fact),
          .launch = Finding::no_launch};
}

using CaseEvent = fact::CaseHistory::Event;
using Reason = fact::CasesLeftOut::Reason;

Tally::Tally(const Options& options) : passes_(blank_report(options)) {}

void Tally::add(CaseTrial trial) {
  const Verdict verdict = trial.verdict();
  if (verdict == Verdict::clean && trial.is_idle) {
    return;
  }
  ++cases_;
  compared_with_gpu_ += trial.report.gpu.source != GpuSource::none ? 1 : 0;
  if (verdict == Verdict::clean) {
    add_pass(std::move(trial));
    return;
  }
  should_stop_ = verdict == Verdict::bug || trial.deciding_finding().kind == Kind::timeout;
  if (should_stop_ || !failure_ ||
      (is_about_gpu(failure_->deciding_finding()) && !is_about_gpu(trial.deciding_finding()))) {
    failure_ = std::move(trial);
  }
}

void Tally::add_pass(CaseTrial trial) {
  ReportData& report = trial.report;
  std::erase_if(report.findings, [&](const Diagnostic& finding) {
    return std::ranges::any_of(passes_.findings, [&](const Diagnostic& known) {
      return key_across_cases(known) == key_across_cases(finding);
    });
  });
  for (Diagnostic& finding : report.findings) {
    finding.details.emplace_back(
        fact::CaseHistory{CaseEvent::first_seen_in, trial.choices.drawn.text()});
  }
  append_report(passes_, report);
}

ReportData Tally::passes() const {
  ReportData report = passes_;
  if (compared_with_gpu_ != 0 && compared_with_gpu_ != cases_) {
    report.findings.push_back(not_checked(
        Severity::note, fact::CasesLeftOut{Reason::no_recording, compared_with_gpu_, cases_}));
  }
  return report;
}

constexpr double usual_shrinking_seconds = 60;

/// The options for one of the many runs of a test's body, which must not fill Options::save_dir.
Options trial_options(Options options, GpuMode gpu) {
  options.gpu = gpu;
  options.save_dir.clear();
  return options;
}

/// Shrinking uses the emulator alone if the failure shows there, since each fault on a GPU costs a
/// new worker process. Returns nothing if the failure shows only against a recording, since simpler
/// cases have no recordings.
std::optional<GpuMode> mode_for_shrinking(const CaseTrial& failing, const Diagnostic& failure,
                                          const CaseBody& body, const Options& options) {
  const GpuSource source = failing.report.gpu.source;
  if (source == GpuSource::none ||
      run_trial(body, trial_options(options, GpuMode::off), failing.choices.drawn)
          .fails_with(failure)) {
    return GpuMode::off;
  }
  return source == GpuSource::live ? std::optional(GpuMode::require) : std::nullopt;
}

fact::CaseHistory try_to_save(const std::filesystem::path& path, const Case& failing) {
  try {
    save_case(path, failing);
    return {CaseEvent::saved_in, path.string()};
  } catch (const Error& error) {
    return {CaseEvent::not_saved, error.what()};
  }
}

/// Shrinks a failing case and saves it in `saved_cases`. Returns the trial of the smallest case,
/// with details on the shrinking added to its deciding finding.
CaseTrial shrink_and_save(CaseTrial failing, const CaseBody& body, const Options& options,
                          const std::filesystem::path& saved_cases) {
  const Diagnostic failure = failing.deciding_finding();
  const std::string first_case = failing.choices.drawn.text();
  std::vector<fact::CaseHistory> remarks;
  const std::optional<GpuMode> mode = mode_for_shrinking(failing, failure, body, options);
  if (mode) {
    const Options quiet = trial_options(options, *mode);
    const std::chrono::duration<double> budget(
        options.explore.seconds > 0 ? options.explore.seconds : usual_shrinking_seconds);
    Shrunk shrunk = shrink(
        std::move(failing), [&](const Case& simpler) { return run_trial(body, quiet, simpler); },
        std::chrono::steady_clock::now() + budget);
    failing = std::move(shrunk.trial);
    if (!shrunk.is_smallest) {
      remarks.push_back({CaseEvent::shrinking_ran_out_of_time});
    }
  } else {
    remarks.push_back({CaseEvent::shrinking_needs_gpu});
  }
  if (failing.choices.drawn.text() != first_case) {
    remarks.push_back({CaseEvent::shrunk_from, first_case});
  }

  // The smallest case runs once more with the user's own options, so that it is compared with the
  // GPU, recorded and saved if they ask for that.
  Options asked = options;
  if (mode && options.gpu == GpuMode::replay) {
    asked.gpu = GpuMode::off;
  }
  if (failure.kind != Kind::timeout) {
    if (CaseTrial again = run_trial(body, asked, failing.choices.drawn);
        again.fails_with(failure)) {
      failing = std::move(again);
    } else {
      remarks.push_back({CaseEvent::did_not_fail_again});
    }
  }
  if (!failing.choices.drawn.entries().empty()) {
    remarks.push_back(try_to_save(saved_cases, failing.choices.drawn));
  }
  std::vector<Fact>& details = failing.deciding_finding().details;
  details.insert(details.end(), remarks.begin(), remarks.end());
  return failing;
}

/// Exploration gives up after this many cases that launch no kernel, for each case that was asked
/// for.
constexpr std::uint64_t most_idle_per_case = 10;

/// The mode for a case that has no recording and gets none.
GpuMode without_recordings(GpuMode mode) {
  if (mode == GpuMode::record) {
    return GpuMode::require;
  }
  return mode == GpuMode::replay ? GpuMode::off : mode;
}

ReportData run_only_case(const Options& options, const CaseBody& body) {
  Case given;
  try {
    given = Case::parse(options.explore.only_case);
  } catch (const std::invalid_argument& problem) {
    throw Error(fmt::format("warpdiff: WARPDIFF_CASE is not a case: {}", problem.what()));
  }
  Chooser chooser(given);
  const CaseTrial trial = run_trial(body, options, chooser);
  ReportData report = trial.report;
  if (const Case::Entry* entry = chooser.unused_entry()) {
    report.findings.push_back(
        not_checked(Severity::warning, fact::UnusableDraw{entry->name, entry->value}));
  } else if (trial.is_idle && trial.verdict() == Verdict::clean) {
    report.findings.push_back(
        not_checked(Severity::warning, fact::CasesLeftOut{Reason::only_case_is_idle}));
  }
  report.exploration = {1, given.text()};
  return report;
}

class Exploration {
 public:
  Exploration(const Options& options, const CaseBody& body)
      : options_(options),
        body_(body),
        saved_cases_(saved_cases_path(options.explore.folder, current_test_name())),
        tally_(options) {}

  ReportData run() {
    try_saved_cases();
    if (std::optional<Diagnostic> omission = try_new_cases()) {
      omissions_.push_back(std::move(*omission));
    }
    ReportData report = tally_.passes();
    std::string failing_case;
    if (std::optional<CaseTrial>& failure = tally_.failure()) {
      if (!is_about_gpu(failure->deciding_finding())) {
        failure = shrink_and_save(std::move(*failure), body_, options_, saved_cases_);
      }
      report = std::move(failure->report);
      failing_case = failure->choices.drawn.text();
    } else {
      for (const Diagnostic& omission : omissions_) {
        // A passing test prints no report, so this is the only sign that cases were left out.
        print_to_stderr(fmt::format("warpdiff: {}\n", printable(render(omission).message)));
        report.findings.push_back(omission);
      }
    }
    if (options_.gpu == GpuMode::replay && report.gpu.source == GpuSource::none &&
        !report.launches.empty()) {
      report.gpu.absence = "WARPDIFF_GPU is replay, and the case has no usable recording";
    }
    report.exploration = {tally_.cases(), failing_case};
    return report;
  }

 private:
  void try_saved_cases() {
    for (const Case& saved : read_saved_cases(saved_cases_)) {
      if (tally_.should_stop()) {
        return;
      }
      Chooser chooser(saved);
      CaseTrial trial = run_trial(body_, trial_options(options_, options_.gpu), chooser);
      if (const Case::Entry* entry = chooser.unused_entry();
          entry != nullptr && trial.verdict() == Verdict::clean) {
        omissions_.push_back(not_checked(
            Severity::note, fact::UnusableDraw{entry->name, entry->value, saved_cases_.string(),
                                               trial.choices.drawn.text()}));
      }
      // The case may be newer than the recordings, so it runs again on the emulator alone. If the
      // recordings are stale, the new cases will show that.
      if (options_.gpu == GpuMode::replay && trial.verdict() == Verdict::inconclusive) {
        trial = run_trial(body_, trial_options(options_, GpuMode::off), saved);
      }
      tally_.add(std::move(trial));
    }
  }

  /// Returns a finding if it stopped before it had run all the cases that were asked for.
  std::optional<Diagnostic> try_new_cases() {
    const ExploreOptions& budget = options_.explore;
    const std::uint64_t saved = tally_.cases();
    const auto start = std::chrono::steady_clock::now();
    std::atomic<std::uint64_t> done = 0;
    const Progress progress(
        [&] { return fmt::format("exploring: {} of {} cases", done.load(), budget.cases); });
    for (std::uint64_t index = 0; done < budget.cases && !tally_.should_stop(); ++index) {
      const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
      if (index != 0 && budget.seconds > 0 && spent.count() >= budget.seconds) {
        return not_checked(
            done == 0 ? Severity::warning : Severity::note,
            fact::CasesLeftOut{Reason::out_of_time, done, budget.cases, budget.seconds});
      }
      if ((index - done) / most_idle_per_case >= budget.cases) {
        return not_checked(Severity::warning, fact::CasesLeftOut{Reason::mostly_idle, done, index});
      }
      tally_.add(try_new_case(index));
      done = tally_.cases() - saved;
    }
    return std::nullopt;
  }

  CaseTrial try_new_case(std::uint64_t index) {
    const GpuMode unrecorded = without_recordings(options_.gpu);
    const bool is_recorded = unrecorded != options_.gpu && index < options_.explore.recorded_cases;
    // Recorded cases always use seed 0, so that one set of recordings serves every seed.
    generator_.start_case(is_recorded ? 0 : options_.seed, index, block_sizes_);
    Chooser chooser(generator_);
    CaseTrial trial =
        run_trial(body_, trial_options(options_, is_recorded ? options_.gpu : unrecorded), chooser);
    block_sizes_ = trial.choices.block_sizes;
    return trial;
  }

  const Options& options_;
  const CaseBody& body_;
  std::filesystem::path saved_cases_;
  Tally tally_;
  /// Findings about cases that were not run as asked.
  std::vector<Diagnostic> omissions_;
  CaseGenerator generator_;
  /// The block sizes that the previous case launched.
  std::set<std::int64_t> block_sizes_;
};

}  // namespace

}  // namespace warpdiff::detail::harness

// Declared in <warpdiff/detail/exploration.hpp>.
namespace warpdiff::detail {

using namespace harness;

Report explore(const Options& options, const CaseBody& body) {
  validate(options);
  Report report(options.explore.only_case.empty() ? Exploration(options, body).run()
                                                  : run_only_case(options, body));
  if (!report.detail_data().target.empty()) {
    say_once_that_no_gpu_was_compared(report.detail_data().gpu);
  }
  publish(report);
  return report;
}

}  // namespace warpdiff::detail
