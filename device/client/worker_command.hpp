#pragma once

#include <string>
#include <vector>

namespace warpdiff::detail {

inline constexpr const char* no_worker =
    "warpdiff-worker is not in the bin/ beside warpdiff's lib/; set WARPDIFF_WORKER to its path";

/// The worker that was installed with the library. Empty if there is none.
std::vector<std::string> installed_worker();
/// The words of WARPDIFF_WORKER, or else installed_worker(). Throws Error if a quote is left open.
std::vector<std::string> default_worker_command();

}  // namespace warpdiff::detail
