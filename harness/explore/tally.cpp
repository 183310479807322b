#include "harness/explore/tally.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail {
namespace {

bool are_alike(const Diagnostic& first, const Diagnostic& second) {
  const auto same_place = [](const Access& left, const Access& right) {
    return left.place.line == right.place.line && left.place.file == right.place.file;
  };
  return first.kind == second.kind && first.cause == second.cause &&
         first.severity == second.severity &&
         std::ranges::equal(first.accesses, second.accesses, same_place);
}

}  // namespace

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
  is_settled_ = verdict == Verdict::bug || trial.culprit().kind == Kind::timeout;
  if (is_settled_ || !failure_ ||
      (is_about_gpu(failure_->culprit()) && !is_about_gpu(trial.culprit()))) {
    failure_ = std::move(trial);
  }
}

void Tally::add_pass(CaseTrial trial) {
  ReportData& report = trial.report;
  std::erase_if(report.findings, [&](const Diagnostic& finding) {
    return std::ranges::any_of(passes_.findings,
                               [&](const Diagnostic& known) { return are_alike(known, finding); });
  });
  for (Diagnostic& finding : report.findings) {
    finding.details.push_back("first in the case " + trial.choices.drawn.text());
  }
  append_report(passes_, report);
}

ReportData Tally::passes() const {
  ReportData report = passes_;
  if (compared_with_gpu_ != 0 && compared_with_gpu_ != cases_) {
    report.findings.push_back(
        {.kind = Kind::not_checked,
         .severity = Severity::note,
         .fact = fmt::format("{} of {} cases have no recording, and ran on the emulator alone",
                             cases_ - compared_with_gpu_, cases_),
         .launch = Finding::no_launch,
         .help = "run with a GPU to compare them all"});
  }
  return report;
}

}  // namespace warpdiff::detail
