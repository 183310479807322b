#pragma once

#include <cstdlib>
#include <string>

#include <warpdiff/options.hpp>

namespace warpdiff::detail::inline core {

/// Empty if the variable is not set.
inline std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

/// Throws an Error that names the first option that is out of range.
void validate(const Options& options);

/// Whether the user has set Options::timeout. If not, it limits only time without progress.
bool limits_whole_runs(const Options& options);

/// WARPDIFF_BUDGET: the seconds that a whole program may spend on checking, or 0 for no limit.
/// Throws Error if the value is not valid.
double checking_budget();

/// The spellings that WARPDIFF_GPU, WARPDIFF_EXECUTOR and WARPDIFF_SCHEDULE accept.
std::string to_string(GpuMode mode);
std::string to_string(ExecutorKind executor);
std::string to_string(Schedule schedule);

}  // namespace warpdiff::detail::inline core
