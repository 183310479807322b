#pragma once

#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail {

/// Writes `result.files` and clears it. The result's findings then say where the files are, or why
/// they could not be written.
void save_files(LaunchResult& result, const Options& options);

}  // namespace warpdiff::detail
