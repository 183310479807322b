#include "harness/cudart/launch_log.hpp"

#include "core/findings/facts/common.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "core/findings/phrases.hpp"

namespace warpdiff::detail {
namespace {

/// What the findings of one bug have in common: their kind and their lines. Where those are not a
/// kernel's, the message tells bugs apart, but for its numbers.
std::string group_key(const Diagnostic& finding) {
  std::set<std::string> places;
  bool is_in_kernel = false;
  for (const Access& access : finding.accesses) {
    is_in_kernel |= access.operation != Operation::call;
    std::string place = fmt::format("{}:{}", access.place.file, access.place.line);
    for (const SourcePlace& caller : access.callers) {
      place += fmt::format(" {}:{}", caller.file, caller.line);
    }
    places.insert(std::move(place));
  }
  // Each launch has a recording of its own, which the message names.
  const bool needs_words = finding.kind == Kind::unsupported ||
                           (!is_in_kernel && finding.kind != Kind::unusable_recording);
  const std::string words = needs_words ? without_numbers(render(finding).message) : "";
  return fmt::format("{}\n{}\n{}\n{}\n{}", to_string(finding.kind), to_string(finding.severity),
                     to_string(finding.cause), words, fmt::join(places, "\n"));
}

}  // namespace

std::string without_numbers(const std::string& text) {
  const auto is_of_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == ':';
  };
  std::string words;
  for (const unsigned char letter : text) {
    if (std::isdigit(letter) == 0 || (!words.empty() && is_of_name(words.back()))) {
      words += static_cast<char>(letter);
    }
  }
  return words;
}

void LaunchLog::add(ReportData launch) {
  if (launch.gpu.source == GpuSource::none) {
    absence_ = uncompared_++ == 0 ? launch.gpu.absence : absence_;
  } else if (report_.gpu.source == GpuSource::none) {
    report_.gpu = launch.gpu;
  }
  if (report_.target.empty()) {
    report_.target = launch.target;
  }
  report_.suppressed += launch.suppressed;
  // Findings that one launch holds apart stay apart.
  std::map<std::string, int> seen;
  for (Diagnostic& finding : launch.findings) {
    finding.launch = launch_count();
    const std::string key = group_key(finding);
    add_to_group(fmt::format("{}\n{}", key, seen[key]++), std::move(finding));
  }
  report_.launches.push_back(std::move(launch.launches.front()));
}

void LaunchLog::add(Diagnostic finding) {
  const std::string key = group_key(finding);
  add_to_group(key, std::move(finding));
}

void LaunchLog::add_to_group(const std::string& key, Diagnostic finding) {
  const auto [entry, is_new] = groups_.try_emplace(key, Group{finding_count()});
  if (is_new) {
    report_.findings.push_back(std::move(finding));
    return;
  }
  Group& group = entry->second;
  ++group.repeats;
  group.launch = finding.launch;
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
    if (group.repeats == 0) {
      continue;
    }
    std::string detail = fmt::format("this happened {}", counted(group.repeats, "more time"));
    if (group.launch < launch_count()) {
      detail += fmt::format(", last in launch {}", group.launch + 1);
    }
    report.findings[group.index].details.push_back(std::move(detail));
  }
  if (uncompared_ != 0 && report.gpu.source == GpuSource::none) {
    report.gpu.absence = absence_;
  } else if (uncompared_ != 0) {
    report.findings.push_back({.kind = Kind::gpu_unavailable,
                               .severity = Severity::note,
                               .fact = fmt::format("no GPU was compared in {} of {} launches: {}",
                                                   uncompared_, launch_count(), absence_),
                               .launch = Finding::no_launch});
  }
  return report;
}

}  // namespace warpdiff::detail
