#pragma once

#include <filesystem>

#include "harness/explore/trial.hpp"

namespace warpdiff::detail {

/// For one of many runs of a test's body: it leaves no files in Options::save_dir.
Options trial_options(Options options, GpuMode gpu);

/// Shrinks a failing case and saves it in `saved_cases`. Gives the smallest case's trial, whose
/// culprit also tells how far that went.
CaseTrial pursue_failure(CaseTrial failing, const CaseBody& body, const Options& options,
                         const std::filesystem::path& saved_cases);

}  // namespace warpdiff::detail
