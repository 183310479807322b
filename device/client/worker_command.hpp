#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpdiff::detail {

inline constexpr const char* no_worker =
    "warpdiff-worker is not in the bin/ beside warpdiff's lib/; set WARPDIFF_WORKER to its path";

/// Splits a command into words as a shell does, but expands nothing. Throws Error if a quote is
/// left open.
std::vector<std::string> split_command(std::string_view command);

/// The worker that was installed with the library. Empty if there is none.
std::vector<std::string> installed_worker();
/// WARPDIFF_WORKER, else installed_worker(). Empty if there is neither.
std::vector<std::string> default_worker_command();

}  // namespace warpdiff::detail
