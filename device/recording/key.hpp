#pragma once

#include <string>
#include <string_view>

#include "core/model/job.hpp"

namespace warpdiff::detail::device {

/// Identifies the launch that a recording holds, as three hex digests. Users' committed recordings
/// are found by these digests, so what goes into them must never change.
struct RecordingKey {
  /// Covers the kernel's name and variant, the shape, the arguments and the memory. Padding and the
  /// actual values of pointers are left out.
  std::string launch;
  /// Covers nvcc's version and the architecture that it compiled for.
  std::string toolchain;
  /// Covers Kernel::code_hash.
  std::string code;

  bool operator==(const RecordingKey&) const = default;
};

RecordingKey key_of(const Job& job);

/// A recording's file name, and two prefixes of it. Other recordings of the same launch share
/// `of_launch`, and those that differ only in the kernel's code share `of_toolchain`.
struct RecordingName {
  std::string of_launch;
  std::string of_toolchain;
  std::string whole;
};

inline constexpr const char* recording_extension = ".wdrec";

RecordingName name_of(std::string_view kernel_name, const RecordingKey& key);

}  // namespace warpdiff::detail::device
