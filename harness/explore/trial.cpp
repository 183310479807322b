#include "harness/explore/trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/findings/facts/testing.hpp"
#include "core/os/files.hpp"
#include "harness/pipeline/pipeline.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail::harness {
namespace {

bool keeps_from_passing(const Diagnostic& finding) {
  return verdict_of({finding}) != Verdict::clean;
}

/// True for the report of observed code that launched no kernel, as it may for an empty input.
bool only_saw_no_launch(const Report& report) {
  return report.launches().empty() &&
         std::ranges::all_of(report.detail_data().findings, [](const Diagnostic& finding) {
           return finding.kind == Kind::not_checked || !keeps_from_passing(finding);
         });
}

/// Whether the expectation's text quotes a failing report, as EXPECT_TRUE(is_clean(report)) does.
/// Such an expectation is not a second failure. GoogleTest hands over only the text.
bool repeats_a_report(const FailedExpectation& expectation, const std::vector<Report>& reports) {
  const auto is_quoted = [&](const Diagnostic& finding) {
    return keeps_from_passing(finding) &&
           expectation.message.find(printable(render(finding).message)) != std::string::npos;
  };
  return std::ranges::any_of(reports, [&](const Report& report) {
    return std::ranges::any_of(report.detail_data().findings, is_quoted);
  });
}

Diagnostic finding_for(const FailedExpectation& expectation) {
  return {.kind = Kind::assertion,
          .cause = Cause::expectation,
          .fact = fact::ExpectationFailed{expectation.message},
          .launch = Finding::no_launch,
          .accesses = {{.operation = Operation::call,
                        .place = {.file = expectation.file, .line = expectation.line}}}};
}

Diagnostic finding_for(const std::exception& exception) {
  return {.kind = Kind::assertion,
          .cause = Cause::exception,
          .fact = fact::TestThrew{exception.what()},
          .launch = Finding::no_launch};
}

}  // namespace

Diagnostic& CaseTrial::deciding_finding() {
  const auto urgency = [](const Diagnostic& finding) {
    return std::tuple(keeps_from_passing(finding), finding.severity == Severity::error,
                      !is_about_gpu(finding));
  };
  return *std::ranges::max_element(report.findings, {}, urgency);
}

bool CaseTrial::fails_with(const Diagnostic& failure) const {
  const auto place_of = [](const Diagnostic& finding) {
    const SourcePlace place = finding.accesses.empty() ? SourcePlace{} : finding.accesses[0].place;
    return std::pair(place.file, place.line);
  };
  return std::ranges::any_of(report.findings, [&](const Diagnostic& finding) {
    return finding.kind == failure.kind && finding.severity == failure.severity &&
           (finding.kind != Kind::assertion || place_of(finding) == place_of(failure));
  });
}

CaseTrial run_trial(const CaseBody& body, const Options& options, Chooser& chooser) {
  std::vector<Report> reports;
  std::optional<Diagnostic> test_failure;
  try {
    const ReportDiversion diversion(reports);
    Harness harness(options);
    Draw draw(chooser);
    for (const FailedExpectation& expectation : body(harness, draw)) {
      if (!test_failure && !repeats_a_report(expectation, reports)) {
        test_failure = finding_for(expectation);
      }
    }
  } catch (const Error& error) {
    throw Error(
        fmt::format("{} (in the case \"{}\")", error.what(), chooser.choices().drawn.text()));
  } catch (const std::exception& exception) {
    test_failure = finding_for(exception);
  }

  CaseTrial trial{chooser.choices(), blank_report(options), reports.empty()};
  for (const Report& report : reports) {
    if (only_saw_no_launch(report)) {
      trial.is_idle = true;
    } else {
      append_report(trial.report, report.detail_data());
    }
  }
  for (const LaunchInfo& launch : trial.report.launches) {
    const dim3 block = launch.shape.block;
    trial.choices.block_sizes.insert({block.x, block.y, block.x * block.y * block.z});
  }
  // If a launch had a bug or was not finished, a failed expectation is only a result of that.
  if (test_failure &&
      (trial.verdict() == Verdict::clean || is_about_gpu(trial.deciding_finding()))) {
    trial.report.findings.push_back(std::move(*test_failure));
  }
  return trial;
}

CaseTrial run_trial(const CaseBody& body, const Options& options, const Case& given) {
  Chooser chooser(given);
  return run_trial(body, options, chooser);
}

void append_report(ReportData& whole, const ReportData& part) {
  for (Diagnostic finding : part.findings) {
    if (finding.launch != Finding::no_launch) {
      finding.launch += whole.launches.size();
    }
    whole.findings.push_back(std::move(finding));
  }
  if (whole.gpu.source == GpuSource::none && !part.launches.empty()) {
    whole.gpu = part.gpu;
    whole.target = part.target;
  }
  whole.launches.insert(whole.launches.end(), part.launches.begin(), part.launches.end());
  whole.suppressed += part.suppressed;
  whole.executors += part.executors;
}

bool is_about_gpu(const Diagnostic& finding) {
  return finding.kind == Kind::gpu_unavailable || finding.kind == Kind::unusable_recording;
}

}  // namespace warpdiff::detail::harness
