#include "emu/checks/layout.hpp"

#include <fmt/core.h>

#include <set>

#include "core/findings/phrases.hpp"

namespace warpdiff::detail {

std::vector<Diagnostic> check_layouts(std::span<const LayoutConflict> conflicts) {
  std::vector<Diagnostic> findings;
  std::set<std::string> seen;
  for (const LayoutConflict& conflict : conflicts) {
    if (!seen.insert(conflict.type).second) {
      continue;
    }
    Diagnostic& finding = findings.emplace_back(Diagnostic{
        .kind = Kind::layout_mismatch,
        .fact = fmt::format("`{}` is laid out differently on the two sides: {} on the host, {} "
                            "on the device",
                            conflict.type, counted(conflict.host_size, "byte"),
                            counted(conflict.device_size, "byte")),
        .help = "keep `#ifdef __CUDA_ARCH__` out of the types that cross between host and device"});
    if (!conflict.difference.empty()) {
      finding.details.push_back(conflict.difference);
    }
    finding.details.emplace_back("the kernel was not run");
  }
  return findings;
}

}  // namespace warpdiff::detail
