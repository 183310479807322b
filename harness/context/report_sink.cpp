#include "harness/context/report_sink.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/findings/facts/common.hpp"
#include "core/findings/facts/outputs.hpp"
#include "core/findings/facts/testing.hpp"
#include "harness/compare/elements.hpp"
#include "harness/context/context.hpp"
#include "harness/pipeline/policy.hpp"

namespace warpdiff::detail::harness {
namespace {

/// A loop may allocate a new buffer for each launch, and those buffers must share one key. So the
/// key of a finding in a kernel names no buffer, and any other key names only the allocating line.
FindingKey key_across_launches(const Diagnostic& finding) {
  FindingKey key = key_of(finding);
  const bool is_in_kernel = std::ranges::any_of(
      finding.accesses, [](const Access& access) { return access.operation != Operation::call; });
  key.memory = is_in_kernel ? "" : allocation_line(key.memory);
  return key;
}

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

/// Reports work that a kernel's fault kept from running. The finding is a note, or a warning if the
/// fault was suppressed and the report would otherwise be clean.
void add_refused_work(std::vector<Diagnostic>& findings, const fact::NotChecked& what) {
  const bool is_clean = verdict_of(findings) == Verdict::clean;
  findings.push_back(not_checked(is_clean ? Severity::warning : Severity::note, what));
}

}  // namespace

std::size_t LaunchLog::add(ReportData launch) {
  if (launch.gpu.source == GpuSource::none) {
    absence_ = launches_without_gpu_++ == 0 ? launch.gpu.absence : absence_;
  } else if (report_.gpu.source == GpuSource::none) {
    report_.gpu = launch.gpu;
  }
  if (report_.target.empty()) {
    report_.target = launch.target;
  }
  report_.suppressed += launch.suppressed;
  report_.executors += launch.executors;

  // Two findings of one launch are never merged with each other.
  std::map<FindingKey, int> seen;
  const std::size_t index = report_.launches.size();
  const std::size_t known = finding_count();
  for (Diagnostic& finding : launch.findings) {
    finding.launch = index;
    const FindingKey key = key_across_launches(finding);
    add_to_group({key, seen[key]++}, std::move(finding), launch_count());
  }
  if (index >= most_listed_launches && finding_count() == known) {
    ++report_.unlisted_launches;
    return Finding::no_launch;
  }
  if (index >= most_listed_launches) {
    late_numbers_.push_back(launch_count());
  }
  report_.launches.push_back(std::move(launch.launches.front()));
  return index;
}

void LaunchLog::add(Diagnostic finding) {
  const FindingKey key = key_across_launches(finding);
  const std::size_t late = finding.launch - most_listed_launches;
  const std::size_t number = late < late_numbers_.size() ? late_numbers_[late] : finding.launch;
  add_to_group({key, 0}, std::move(finding), number);
}

void LaunchLog::add_to_group(const GroupKey& key, Diagnostic finding, std::size_t launch) {
  const auto [entry, is_new] = groups_.try_emplace(key, Group{finding_count(), launch});
  if (is_new) {
    report_.findings.push_back(std::move(finding));
    return;
  }
  Group& group = entry->second;
  ++group.repeats;
  group.last_launch = launch;
  Diagnostic& first = report_.findings[group.index];
  first.count += finding.count;
  for (Symptom& consequence : finding.consequences) {
    if (std::ranges::count(first.consequences, consequence.kind, &Symptom::kind) == 0) {
      consequence.fact = fact::InLaunch{launch, consequence.fact};
      first.consequences.push_back(std::move(consequence));
    }
  }
}

ReportData LaunchLog::report() const {
  ReportData report = report_;
  for (const auto& [key, group] : groups_) {
    if (group.first_launch >= most_listed_launches && group.first_launch < launch_count()) {
      report.findings[group.index].details.emplace_back(
          fact::LaunchNumber{group.first_launch, launch_count()});
    }
    if (group.repeats != 0) {
      const bool is_of_launch = group.last_launch < launch_count();
      report.findings[group.index].details.emplace_back(fact::Repeated{
          group.repeats, is_of_launch ? std::optional(group.last_launch) : std::nullopt});
    }
  }
  if (launches_without_gpu_ != 0 && report.gpu.source == GpuSource::none) {
    report.gpu.absence = absence_;
  } else if (launches_without_gpu_ != 0) {
    report.findings.push_back(
        {.kind = Kind::gpu_unavailable,
         .severity = Severity::note,
         .fact = fact::SomeLaunchesHadNoGpu{launches_without_gpu_, launch_count(), absence_},
         .launch = Finding::no_launch});
  }
  return report;
}

void PartialOutputs::track(const AppliedLaunch& launch) {
  for (const LaunchBuffer& used : launch.buffers) {
    const Allocation& buffer = *used.allocation;
    const auto warns_of_buffer = [&](const Diagnostic& finding) {
      return finding.fact.is<fact::UnwrittenOutput>() && finding.memory == used.name;
    };
    if (!outputs_.contains(buffer.serial) &&
        std::ranges::none_of(launch.report.findings, warns_of_buffer)) {
      continue;
    }
    // A buffer that stays on the GPU counts as defined only until it proves to be unchanged.
    if (buffer.defined.is_all(1) &&
        !(launch.residence && launch.residence->stays(buffer.address))) {
      outputs_.erase(buffer.serial);
    } else {
      outputs_[buffer.serial] = {used.name, buffer.address, used.element, buffer.defined};
    }
  }
}

void PartialOutputs::withdraw_filled(std::vector<Diagnostic>& findings,
                                     const AllocationTable& allocations) const {
  // The log merges the warnings about all allocations from one line. The merged warning stands if
  // any of those allocations is still unfilled.
  std::set<std::string> unfilled;
  for (const auto& [serial, output] : outputs_) {
    const std::string line = allocation_line(output.name);
    const Allocation* buffer = allocations.in_slot_of(output.address);
    const bool is_alive = buffer != nullptr && buffer->serial == serial;
    const Contents& defined = is_alive ? buffer->defined : output.defined;
    if (!unfilled.contains(line) && find_unwritten(defined, output.element, {}).count != 0) {
      unfilled.insert(line);
    }
  }
  std::erase_if(findings, [&](const Diagnostic& finding) {
    return finding.fact.is<fact::UnwrittenOutput>() &&
           !unfilled.contains(allocation_line(finding.memory));
  });
}

ReportSink::ReportSink(Context& context, HarnessState& state, Scope scope)
    : id(++context.last_sink_id),
      harness(state),
      context_(context),
      scope_(scope),
      log_(blank_report(state.options)) {}

bool ReportSink::add(Diagnostic finding) {
  const std::size_t known = log_.finding_count();
  finding.launch = Finding::no_launch;
  annotate(finding);
  const bool is_added = add_to(log_, std::move(finding));
  on_change(log_.finding_count() != known);
  return is_added;
}

std::size_t ReportSink::add(ReportData launch) {
  const std::size_t known = log_.finding_count();
  for (Diagnostic& finding : launch.findings) {
    annotate(finding);
  }
  const std::size_t index = log_.add(std::move(launch));
  on_change(log_.finding_count() != known || log_.launch_count() == 1);
  return index;
}

bool ReportSink::add_to(LaunchLog& log, Diagnostic finding) const {
  std::vector<Suppression> rules = harness.suppressions;
  for (const Allocation* buffer :
       context_.allocations.owned_by(runtime_owner, rules.empty() ? 0 : SIZE_MAX)) {
    add_rules_by_name(rules, buffer->line, buffer->name);
  }
  if (is_suppressed(finding, rules)) {
    log.count_suppressed();
    return false;
  }
  settle_severity(finding, harness.options);
  log.add(std::move(finding));
  return true;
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
  if (scope_ == Scope::callable) {
    stop_host_code();
  }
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
  context_.queue.drain();
  context_.heap.report_host_overruns(*this);
  // Code that has met an error or a fault is not expected to free its memory.
  if (!was_cut_short && errors.sticky() == cudaSuccess && !errors.has_delivered()) {
    context_.heap.report_leaks(*this,
                               scope_ == Scope::callable ? Severity::note : Severity::warning);
  }
}

ReportData ReportSink::report() const {
  LaunchLog log = log_;
  std::vector<RaisedError> left_to_caller;
  for (const auto& [code, error] : errors.unchecked()) {
    if (scope_ == Scope::callable && !error.dropped_at) {
      left_to_caller.push_back(error);
    } else {
      add_to(log, unchecked_finding(error));
    }
  }
  ReportData report = log.report();
  report.coverage = budget ? budget->coverage() : std::vector<KernelCoverage>();
  partial_outputs.withdraw_filled(report.findings, context_.allocations);
  for (const RaisedError& error : left_to_caller) {
    mention_unchecked(error, report.findings);
  }
  if (refused_calls_ >= most_refused_calls) {
    add_refused_work(report.findings, {fact::NotChecked::polling_after_fault});
  }
  if (refused_launches_ != 0) {
    add_refused_work(report.findings, {fact::NotChecked::launches_after_fault, refused_launches_});
  } else if (admitted_launches_ == 0 && log.launch_count() == 0 && report.library_calls == 0) {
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
