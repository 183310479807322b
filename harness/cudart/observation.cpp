#include "harness/cudart/observation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "harness/cudart/memory/allocations.hpp"
#include "harness/cudart/whole_program.hpp"
#include "harness/pipeline/pipeline.hpp"
#include "harness/pipeline/policy.hpp"

namespace warpdiff::detail {
namespace {

/// Host code that launches this often after a fault is waiting for a result that will never come.
constexpr std::uint64_t most_refused_launches = 1000;
/// So is code that polls this often. Cleaning up takes far fewer calls.
constexpr std::uint64_t most_refused_calls = 100000;

Observation* innermost_observation = nullptr;

Diagnostic unchecked_finding(const Failure& failure) {
  Diagnostic finding{
      .kind = Kind::unchecked_error,
      .severity = Severity::warning,
      .fact = fmt::format("{} failed with {} ({}), and the program never checked", failure.source,
                          error_name(failure.code), static_cast<int>(failure.code)),
      .launch = failure.launch.value_or(Finding::no_launch),
      .accesses = {call_at(failure.site)},
      .help =
          "check what each call returns, and after a launch what cudaGetLastError and "
          "cudaDeviceSynchronize return"};
  if (failure.launch && failure.dropped_at) {
    finding.accesses.push_back(call_at(*failure.dropped_at));
    finding.details.emplace_back("the second call returned the error, and its result was dropped");
  }
  return finding;
}

/// For an error that the code may have left to its caller: a sentence in the launch's own finding.
void mention_unchecked(const Failure& failure, std::vector<Diagnostic>& findings) {
  const auto cause = std::ranges::find_if(findings, [&](const Diagnostic& finding) {
    return finding.severity == Severity::error && finding.launch == failure.launch;
  });
  if (cause != findings.end()) {
    cause->consequences.push_back(
        {Kind::unchecked_error,
         fmt::format("the code never asked for the launch's {}", error_name(failure.code))});
  }
}

/// Beside the fault itself, what it kept from running is no news. Where that was allowed, it is.
Severity severity_of_gap(const std::vector<Diagnostic>& findings) {
  return verdict_of(findings) == Verdict::clean ? Severity::warning : Severity::note;
}

}  // namespace

Observation::Observation(HarnessState& state) : state_(state), log_(blank_report(state.options)) {}

Observation::~Observation() {
  const auto turn = device_turn();
  disown_allocations(*this);
}

void Observation::add(Diagnostic finding) {
  const std::size_t known = log_.finding_count();
  finding.launch = Finding::no_launch;
  add_to(log_, std::move(finding));
  on_change(log_.finding_count() != known);
}

std::size_t Observation::add(ReportData launch) {
  const std::size_t known = log_.finding_count();
  log_.add(std::move(launch));
  on_change(log_.finding_count() != known || log_.launch_count() == 1);
  return log_.launch_count() - 1;
}

void Observation::add_to(LaunchLog& log, Diagnostic finding) const {
  if (is_suppressed(finding, state_.suppressions)) {
    log.count_suppressed();
    return;
  }
  settle_severity(finding, state_.options);
  log.add(std::move(finding));
}

bool Observation::admit_launch(const CallSite& site) {
  const std::uint64_t cap = state_.options.max_launches;
  if (admitted_++ < cap) {
    on_change(admitted_ == 1);
    return true;
  }
  if (admitted_ - 1 == cap) {
    add(Diagnostic{.kind = Kind::not_checked,
                   .severity = Severity::warning,
                   .fact = fmt::format("checking stopped at the cap of {} on launches", cap),
                   .accesses = {call_at(site)},
                   .help = "raise WARPDIFF_MAX_LAUNCHES, or make the program launch less often"});
  }
  reach_cap();
  return false;
}

void Observation::refuse_launch() {
  if (++refused_ >= most_refused_launches) {
    give_up();
  }
}

void Observation::refuse_call() {
  if (++refused_calls_ >= most_refused_calls) {
    give_up();
  }
}

void Observation::finish(bool was_cut_short) {
  report_host_overruns(*this);
  // Code that has met an error or a fault is not held to cleaning up.
  if (!was_cut_short && errors_.sticky() == cudaSuccess && !errors_.was_told()) {
    report_leaks(*this, leak_severity());
  }
}

ReportData Observation::report() const {
  LaunchLog log = log_;
  for (const Failure& failure : errors_.unchecked()) {
    if (was_to_be_checked(failure)) {
      add_to(log, unchecked_finding(failure));
    }
  }
  ReportData report = log.report();
  partial_outputs_.withdraw_filled(report.findings);
  for (const Failure& failure : errors_.unchecked()) {
    if (!was_to_be_checked(failure)) {
      mention_unchecked(failure, report.findings);
    }
  }
  if (refused_calls_ >= most_refused_calls) {
    report.findings.push_back({.kind = Kind::not_checked,
                               .severity = severity_of_gap(report.findings),
                               .fact = "the code went on polling after the fault, and was stopped",
                               .launch = Finding::no_launch});
  }
  Diagnostic gap{
      .kind = Kind::not_checked, .severity = Severity::warning, .launch = Finding::no_launch};
  if (refused_ != 0) {
    gap.fact = fmt::format("{} after the fault {} not run",
                           refused_ == 1 ? "the launch" : fmt::format("{} launches", refused_),
                           refused_ == 1 ? "was" : "were");
    gap.severity = severity_of_gap(report.findings);
    report.findings.push_back(std::move(gap));
  } else if (admitted_ == 0 && log.launch_count() == 0) {
    const std::string& kernels = state_.options.kernels;
    gap.fact = kernels.empty() ? "no kernel was launched"
                               : fmt::format("no kernel named `{}` was launched", kernels);
    report.findings.push_back(std::move(gap));
  }
  return report;
}

Observation& current_observation() {
  return innermost_observation != nullptr ? *innermost_observation : process_observation();
}

void set_current_observation(Observation* observation) {
  innermost_observation = observation;
}

Access call_at(const CallSite& site) {
  return {.operation = Operation::call, .place = site.place()};
}

}  // namespace warpdiff::detail
