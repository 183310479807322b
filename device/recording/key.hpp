#pragma once

#include <string>
#include <string_view>

#include "core/model/job.hpp"

namespace warpdiff::detail {

/// What a recording is a recording of, as three hex digests. Committed recordings are found by
/// these, so what goes into them must never change.
struct RecordingKey {
  /// Of the kernel's name and variant, the shape, the arguments and the memory, without noise.
  std::string launch;
  /// Of nvcc's version and the architecture that it compiled for.
  std::string toolchain;
  /// Of Kernel::code_hash.
  std::string code;

  bool operator==(const RecordingKey&) const = default;
};

RecordingKey key_of(const Job& job);

/// A recording's file name, and the starts that it shares with the names of its near misses.
struct RecordingName {
  std::string of_launch;
  std::string of_toolchain;
  std::string whole;
};

inline constexpr const char* recording_extension = ".wdrec";

RecordingName name_of(std::string_view kernel_name, const RecordingKey& key);

}  // namespace warpdiff::detail
