#pragma once

#include <compare>
#include <set>
#include <string>
#include <utility>

#include "core/findings/report_data.hpp"

namespace warpdiff::detail {

/// What makes the findings of different launches, or tests, one finding.
struct Identity {
  /// Its kind, kernel, memory and source text. No size, thread, folder or line number is in it, so
  /// it outlasts edits to other lines.
  std::string essence;
  /// Files and lines.
  std::set<std::pair<std::string, int>> places;
  Severity severity{};

  auto operator<=>(const Identity&) const = default;
};

Identity identity_of(const Diagnostic& finding, const ReportData& data);

}  // namespace warpdiff::detail
