#include "harness/report/identity.hpp"

#include <fmt/format.h>

#include "core/findings/phrases.hpp"
#include "core/findings/pictures.hpp"
#include "harness/report/phrases.hpp"

namespace warpdiff::detail {
namespace {

/// For a finding that has no place: its memory, else its words without their numbers.
std::string subject_of(const Diagnostic& finding) {
  const std::vector<MemoryMap>& maps = pictures_of(finding).maps;
  if (!maps.empty()) {
    return maps.front().memory;
  }
  std::string words = render(finding).message;
  std::erase_if(words, [](char c) { return c >= '0' && c <= '9'; });
  return words;
}

}  // namespace

Identity identity_of(const Diagnostic& finding, const ReportData& data) {
  Identity identity{.severity = finding.severity};
  // A set, since the schedule decides which of two racing accesses comes first.
  std::set<std::string> subjects;
  for (const Access& access : finding.accesses) {
    subjects.insert(fmt::format("{}\t{}\t{}", base_name(access.place.file),
                                trimmed_source(access.place), access.memory));
    identity.places.emplace(access.place.file, access.place.line);
  }
  if (subjects.empty()) {
    subjects.insert(subject_of(finding));
  }
  const LaunchInfo* launch = launch_of(finding, data);
  identity.essence =
      fmt::format("{}\n{}\n{}\n{}", to_string(finding.kind), render(finding).cause,
                  launch != nullptr ? launch->kernel : "", fmt::join(subjects, "\n"));
  return identity;
}

}  // namespace warpdiff::detail
