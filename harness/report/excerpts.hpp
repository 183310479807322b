#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/report/test_record.hpp"

namespace warpdiff::detail {

/// The lines that are shown before and after a place.
inline constexpr int context_lines = 4;

/// The known places of its accesses, each followed by those of its callers.
std::vector<SourcePlace> places_of(const Diagnostic& finding);

/// Adds the lines around the finding's places, from each file that still has them as compiled.
void add_excerpts(std::map<std::string, Excerpt>& sources, const Diagnostic& finding);

}  // namespace warpdiff::detail
