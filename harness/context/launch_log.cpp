#include "harness/context/launch_log.hpp"

#include <algorithm>
#include <set>

#include "core/findings/facts/common.hpp"
#include "core/findings/facts/outputs.hpp"
#include "harness/compare/elements.hpp"

namespace warpdiff::detail::harness {
namespace {

/// A loop may allocate anew for each launch, so the key must not tell those allocations apart. A
/// finding at a kernel's line needs no memory in its key, and any other keeps the allocation's
/// line.
FindingKey key_across_launches(const Diagnostic& finding) {
  FindingKey key = key_of(finding);
  const bool is_in_kernel = std::ranges::any_of(
      finding.accesses, [](const Access& access) { return access.operation != Operation::call; });
  key.memory = is_in_kernel ? "" : allocation_line(key.memory);
  return key;
}

}  // namespace

void LaunchLog::add(ReportData launch) {
  if (launch.gpu.source == GpuSource::none) {
    absence_ = launches_without_gpu_++ == 0 ? launch.gpu.absence : absence_;
  } else if (report_.gpu.source == GpuSource::none) {
    report_.gpu = launch.gpu;
  }
  if (report_.target.empty()) {
    report_.target = launch.target;
  }
  report_.suppressed += launch.suppressed;

  // Two findings of one launch are never merged with each other.
  std::map<FindingKey, int> seen;
  for (Diagnostic& finding : launch.findings) {
    finding.launch = launch_count();
    const FindingKey key = key_across_launches(finding);
    add_to_group({key, seen[key]++}, std::move(finding));
  }
  report_.launches.push_back(std::move(launch.launches.front()));
}

void LaunchLog::add(Diagnostic finding) {
  const FindingKey key = key_across_launches(finding);
  add_to_group({key, 0}, std::move(finding));
}

void LaunchLog::add_to_group(const GroupKey& key, Diagnostic finding) {
  const auto [entry, is_new] = groups_.try_emplace(key, Group{finding_count()});
  if (is_new) {
    report_.findings.push_back(std::move(finding));
    return;
  }
  Group& group = entry->second;
  ++group.repeats;
  group.last_launch = finding.launch;
  Diagnostic& first = report_.findings[group.index];
  first.count += finding.count;
  for (Symptom& consequence : finding.consequences) {
    if (std::ranges::count(first.consequences, consequence.kind, &Symptom::kind) == 0) {
      consequence.fact = fact::InLaunch{finding.launch, consequence.fact};
      first.consequences.push_back(std::move(consequence));
    }
  }
}

ReportData LaunchLog::report() const {
  ReportData report = report_;
  for (const auto& [key, group] : groups_) {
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
      return finding.fact.is<fact::UnwrittenOutput>() && finding.memory == buffer.name;
    };
    if (!outputs_.contains(buffer.serial) &&
        std::ranges::none_of(launch.report.findings, warns_of_buffer)) {
      continue;
    }
    if (buffer.defined.is_all(1)) {
      outputs_.erase(buffer.serial);
    } else {
      outputs_[buffer.serial] = {buffer.name, buffer.address, used.element, buffer.defined};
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

}  // namespace warpdiff::detail::harness
