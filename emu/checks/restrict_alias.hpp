#pragma once

#include <functional>
#include <vector>

#include "core/findings/diagnostic.hpp"

#include "core/model/job.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail {

/// Runs a job with one worker, and always in the same order. Gives whether it ran to its end.
using WatchedRun = std::function<bool(const Job&, Observer&)>;

/// Finds memory that is written, and reached both through a __restrict__ parameter and through
/// another pointer. It makes no run unless two parameters point into one buffer.
std::vector<Diagnostic> check_restrict_aliases(const Job& job, const WatchedRun& run);

}  // namespace warpdiff::detail
