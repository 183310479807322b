#include "harness/context/report_sink.hpp"

#include <algorithm>
#include <utility>

#include "harness/context/context.hpp"
#include "harness/pipeline/policy.hpp"

namespace warpdiff::detail::harness {
namespace {

// Host code that launches or calls this often after a fault is waiting for a result that will never
// come. Code that is only cleaning up makes far fewer calls.
constexpr std::uint64_t most_refused_launches = 1000;
constexpr std::uint64_t most_refused_calls = 100000;

Diagnostic unchecked_finding(const RaisedError& error) {
  const bool was_dropped = error.launch && error.dropped_at;
  Diagnostic finding{.kind = Kind::unchecked_error,
                     .severity = Severity::warning,
                     .fact = fact::UncheckedError{error.source, error.name, error_name(error.code),
                                                  error.code, was_dropped},
                     .launch = error.launch.value_or(Finding::no_launch),
                     .accesses = {call_at(error.site)}};
  if (was_dropped) {
    finding.accesses.push_back(call_at(*error.dropped_at));
  }
  return finding;
}

/// Adds an unchecked error to the finding that caused it, as a consequence.
void mention_unchecked(const RaisedError& error, std::vector<Diagnostic>& findings) {
  const auto cause = std::ranges::find_if(findings, [&](const Diagnostic& finding) {
    return finding.severity == Severity::error && finding.launch == error.launch;
  });
  if (cause != findings.end()) {
    cause->consequences.push_back(
        {Kind::unchecked_error, fact::UncheckedError{fact::UncheckedError::launch_left_to_caller,
                                                     "", error_name(error.code)}});
  }
}

/// Reports work that a fault kept from running. That is only a note, unless the fault was
/// suppressed and the report would otherwise be clean.
void add_refused_work(std::vector<Diagnostic>& findings, const fact::NotChecked& what) {
  const bool is_clean = verdict_of(findings) == Verdict::clean;
  findings.push_back(not_checked(is_clean ? Severity::warning : Severity::note, what));
}

}  // namespace

ReportSink::ReportSink(Context& context, HarnessState& state)
    : id(++context.last_sink_id),
      harness(state),
      context_(context),
      log_(blank_report(state.options)) {}

void ReportSink::add(Diagnostic finding) {
  const std::size_t known = log_.finding_count();
  finding.launch = Finding::no_launch;
  add_to(log_, std::move(finding));
  on_change(log_.finding_count() != known);
}

std::size_t ReportSink::add(ReportData launch) {
  const std::size_t known = log_.finding_count();
  log_.add(std::move(launch));
  on_change(log_.finding_count() != known || log_.launch_count() == 1);
  return log_.launch_count() - 1;
}

void ReportSink::add_to(LaunchLog& log, Diagnostic finding) const {
  if (is_suppressed(finding, harness.suppressions)) {
    log.count_suppressed();
    return;
  }
  settle_severity(finding, harness.options);
  log.add(std::move(finding));
}

bool ReportSink::admit_launch(const CallSite& site) {
  const std::uint64_t cap = harness.options.max_launches;
  if (admitted_launches_++ < cap) {
    on_change(admitted_launches_ == 1);
    return true;
  }
  if (admitted_launches_ - 1 == cap) {
    Diagnostic warning = not_checked(Severity::warning, {fact::NotChecked::past_launch_cap, cap});
    warning.accesses = {call_at(site)};
    add(std::move(warning));
  }
  on_launch_cap();
  return false;
}

void ReportSink::refuse_launch() {
  if (++refused_launches_ >= most_refused_launches) {
    stop_host_code();
  }
}

void ReportSink::refuse_call() {
  if (++refused_calls_ >= most_refused_calls) {
    stop_host_code();
  }
}

void ReportSink::finish(bool was_cut_short) {
  context_.heap.report_host_overruns(*this);
  // Code that has met an error or a fault is not expected to free its memory.
  if (!was_cut_short && errors.sticky() == cudaSuccess && !errors.has_delivered()) {
    context_.heap.report_leaks(*this, sees_whole_program() ? Severity::warning : Severity::note);
  }
}

bool ReportSink::is_left_to_caller(const RaisedError& error) const {
  return !sees_whole_program() && !error.dropped_at;
}

ReportData ReportSink::report() const {
  LaunchLog log = log_;
  for (const auto& [code, error] : errors.unchecked()) {
    if (!is_left_to_caller(error)) {
      add_to(log, unchecked_finding(error));
    }
  }
  ReportData report = log.report();
  partial_outputs.withdraw_filled(report.findings, context_.allocations);
  for (const auto& [code, error] : errors.unchecked()) {
    if (is_left_to_caller(error)) {
      mention_unchecked(error, report.findings);
    }
  }
  if (refused_calls_ >= most_refused_calls) {
    add_refused_work(report.findings, {fact::NotChecked::polling_after_fault});
  }
  if (refused_launches_ != 0) {
    add_refused_work(report.findings, {fact::NotChecked::launches_after_fault, refused_launches_});
  } else if (admitted_launches_ == 0 && log.launch_count() == 0) {
    report.findings.push_back(
        not_checked(Severity::warning, {fact::NotChecked::no_launch, 0, harness.options.kernels}));
  }
  return report;
}

Access call_at(const CallSite& site) {
  return {.operation = Operation::call, .place = site.place()};
}

Access call_at(const CallSite& site, const Allocation& buffer, Address address) {
  Access access = call_at(site);
  access.memory = buffer.name;
  access.element = buffer.element_at(address);
  return access;
}

Diagnostic not_checked(Severity severity, const fact::NotChecked& what) {
  return {
      .kind = Kind::not_checked, .severity = severity, .fact = what, .launch = Finding::no_launch};
}

}  // namespace warpdiff::detail::harness
