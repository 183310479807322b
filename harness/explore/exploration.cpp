#include <warpdiff/detail/exploration.hpp>

#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <set>
#include <stdexcept>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/option_checks.hpp"
#include "core/os/standard_error.hpp"
#include "harness/context/launch.hpp"
#include "harness/explore/case.hpp"
#include "harness/explore/dealer.hpp"
#include "harness/explore/failure.hpp"
#include "harness/explore/tally.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail {
namespace {

/// Exploration gives up once this many cases have launched nothing for each that it wants.
constexpr std::uint64_t most_idle_per_case = 10;

Diagnostic not_checked(Severity severity, std::string message, std::string help) {
  return {.kind = Kind::not_checked,
          .severity = severity,
          .fact = std::move(message),
          .launch = Finding::no_launch,
          .help = std::move(help)};
}

/// For a case that is neither stored nor looked up.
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
  if (const Case::Entry* entry = chooser.misfit()) {
    report.findings.push_back(
        not_checked(Severity::warning,
                    fmt::format("WARPDIFF_CASE has {}={}, which this test cannot draw", entry->name,
                                entry->value),
                    "copy the whole replay line, which also picks the test"));
  } else if (trial.is_idle && trial.verdict() == Verdict::clean) {
    report.findings.push_back(not_checked(Severity::warning, "the case launched no kernel", ""));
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
    if (std::optional<Diagnostic> shortfall = try_new_cases()) {
      shortfalls_.push_back(std::move(*shortfall));
    }
    ReportData report = tally_.passes();
    std::string failing_case;
    if (std::optional<CaseTrial>& failure = tally_.failure()) {
      if (!is_about_gpu(failure->culprit())) {
        failure = pursue_failure(std::move(*failure), body_, options_, saved_cases_);
      }
      report = std::move(failure->report);
      failing_case = failure->choices.drawn.text();
    } else {
      for (const Diagnostic& shortfall : shortfalls_) {
        // A test that passes prints no report, and a spent budget must not look like a full one.
        print_to_stderr(fmt::format("warpdiff: {}\n", printable(render(shortfall).message)));
        report.findings.push_back(shortfall);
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
      if (tally_.is_settled()) {
        return;
      }
      Chooser chooser(saved);
      CaseTrial trial = run_trial(body_, trial_options(options_, options_.gpu), chooser);
      if (const Case::Entry* entry = chooser.misfit();
          entry != nullptr && trial.verdict() == Verdict::clean) {
        shortfalls_.push_back(not_checked(
            Severity::note,
            fmt::format("a case in {} has {}={}, which this test cannot draw; it ran as \"{}\"",
                        saved_cases_.string(), entry->name, entry->value,
                        trial.choices.drawn.text()),
            "mend the line, or delete it"));
      }
      // It may have been saved since the recordings were made. New cases show if those are stale.
      if (options_.gpu == GpuMode::replay && trial.verdict() == Verdict::inconclusive) {
        trial = run_trial(body_, trial_options(options_, GpuMode::off), saved);
      }
      tally_.add(std::move(trial));
    }
  }

  /// Gives a finding if it had to stop short.
  std::optional<Diagnostic> try_new_cases() {
    const ExploreOptions& budget = options_.explore;
    const std::uint64_t saved = tally_.cases();
    const auto start = std::chrono::steady_clock::now();
    std::atomic<std::uint64_t> done = 0;
    const Progress progress(
        [&] { return fmt::format("exploring: {} of {} cases", done.load(), budget.cases); });
    for (std::uint64_t index = 0; done < budget.cases && !tally_.is_settled(); ++index) {
      const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
      if (index != 0 && budget.seconds > 0 && spent.count() >= budget.seconds) {
        return not_checked(done == 0 ? Severity::warning : Severity::note,
                           fmt::format("the budget of {} s was spent after {} of {} cases",
                                       budget.seconds, done.load(), budget.cases),
                           "raise WARPDIFF_EXPLORE_SECONDS");
      }
      if ((index - done) / most_idle_per_case >= budget.cases) {
        return not_checked(Severity::warning,
                           fmt::format("only {} of {} cases launched a kernel", done.load(), index),
                           "narrow the ranges, so that fewer cases return early");
      }
      tally_.add(try_new_case(index));
      done = tally_.cases() - saved;
    }
    return std::nullopt;
  }

  CaseTrial try_new_case(std::uint64_t index) {
    const GpuMode unrecorded = without_recordings(options_.gpu);
    const bool is_recorded = unrecorded != options_.gpu && index < options_.explore.recorded_cases;
    // One set of recordings serves every seed.
    dealer_.start_case(is_recorded ? 0 : options_.seed, index, block_sizes_);
    Chooser chooser(dealer_);
    CaseTrial trial =
        run_trial(body_, trial_options(options_, is_recorded ? options_.gpu : unrecorded), chooser);
    block_sizes_ = trial.choices.block_sizes;
    return trial;
  }

  const Options& options_;
  const CaseBody& body_;
  std::filesystem::path saved_cases_;
  Tally tally_;
  /// What was left out.
  std::vector<Diagnostic> shortfalls_;
  Dealer dealer_;
  /// Of the last case.
  std::set<std::int64_t> block_sizes_;
};

}  // namespace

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
