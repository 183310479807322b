#include "harness/cudart/partial_outputs.hpp"

#include <optional>
#include <set>

#include "core/findings/pictures.hpp"
#include "harness/compare/unwritten.hpp"
#include "harness/cudart/launch_log.hpp"

namespace warpdiff::detail {
namespace {

/// The buffer that a launch left partly unwritten, if that is what the finding says.
std::optional<std::string> partial_output_of(const Diagnostic& finding) {
  const std::vector<MemoryMap>& maps = pictures_of(finding).maps;
  if (finding.kind != Kind::unwritten_output || maps.empty()) {
    return std::nullopt;
  }
  return maps.front().memory;
}

}  // namespace

void PartialOutputs::follow(const AppliedLaunch& launch) {
  std::set<std::string> warned_of;
  for (const Diagnostic& finding : launch.report.findings) {
    if (const std::optional<std::string> name = partial_output_of(finding)) {
      warned_of.insert(*name);
    }
  }
  for (const LaunchBuffer& used : launch.buffers) {
    const Allocation& buffer = *used.allocation;
    if (!warned_of.contains(buffer.name) && !outputs_.contains(buffer.serial)) {
      continue;
    }
    if (buffer.defined.is_all(1)) {
      outputs_.erase(buffer.serial);
    } else {
      outputs_[buffer.serial] = {buffer.name, buffer.address, used.element, buffer.defined};
    }
  }
}

void PartialOutputs::withdraw_filled(std::vector<Diagnostic>& findings) const {
  // One finding stands for all the buffers whose names the log does not tell apart.
  std::set<std::string> unfilled;
  for (const auto& [serial, output] : outputs_) {
    const std::string group = without_numbers(output.name);
    const Allocation* buffer = allocation_at(output.address);
    const bool is_alive = buffer != nullptr && buffer->serial == serial;
    const Contents& defined = is_alive ? buffer->defined : output.defined;
    if (!unfilled.contains(group) && find_unwritten(defined, output.element, {}).count != 0) {
      unfilled.insert(group);
    }
  }
  std::erase_if(findings, [&](const Diagnostic& finding) {
    const std::optional<std::string> name = partial_output_of(finding);
    return name && !unfilled.contains(without_numbers(*name));
  });
}

}  // namespace warpdiff::detail
