#pragma once

#include <cstdlib>
#include <string>

#include <warpdiff/options.hpp>

namespace warpdiff::detail {

/// Empty if the variable is not set.
inline std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

/// Throws Error, naming the member, if one is out of range.
void validate(const Options& options);

/// As WARPDIFF_GPU and WARPDIFF_SCHEDULE spell them.
std::string to_string(GpuMode mode);
std::string to_string(Schedule schedule);

}  // namespace warpdiff::detail
