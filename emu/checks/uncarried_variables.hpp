#pragma once

#include "emu/checks/collector.hpp"

namespace warpdiff::detail {

/// For after a run. A variable whose initialiser holds addresses differs between the two sides from
/// the start, so what a kernel writes to it is neither compared nor kept for the next launch.
void check_uncarried_variables(const Build& build, FindingCollector& collector);

}  // namespace warpdiff::detail
