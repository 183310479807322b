#pragma once

#include "harness/cudart/observation.hpp"

namespace warpdiff::detail {

/// What host code belongs to outside Harness::observe. It is reported if WARPDIFF_PROGRAM_REPORT
/// names a file, as under `warpdiff run`: that gets the report as JSON.
Observation& process_observation();

}  // namespace warpdiff::detail
