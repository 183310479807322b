#pragma once

#include <string>

#include "core/model/job.hpp"

namespace warpdiff::detail {

/// Writes each of a job's regions as .npy files in a new folder inside `parent`: as it was before
/// the launch, and as each side left it. A side with no result is empty. Gives a sentence that
/// says where they are, or what went wrong.
std::string save_launch(const std::string& parent, const Job& job, const Memory& emulated,
                        const Memory& on_gpu);

}  // namespace warpdiff::detail
