#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/model/job.hpp"
#include "core/model/serial.hpp"
#include "device/gpu.hpp"
#include "device/recording/key.hpp"

// The file format of a recording. docs/reference/gpu.md has the layout.
//
// A recording must fit every job with the same key, wherever that job's buffers lie and whatever
// its padding and host pointers hold. So results are stored as changes from the input, with padding
// and pointers counted as unchanged. A pointer that the kernel did change is stored separately, as
// an anchor's number and a distance from that anchor. The anchors are null, each region's start,
// and each input pointer that leads outside the job's buffers. Jobs with the same key have the same
// anchors in the same order.

namespace warpdiff::detail::device {

/// Raise this only for a change that older readers must not skip. Older formats must stay readable.
inline constexpr std::uint64_t recording_format = 1;

/// An undamaged recording that only a newer warpdiff can read.
class NewerFormat : public Malformed {
 public:
  using Malformed::Malformed;
};

struct RecordingHeader {
  /// Names the kernel, the GPU and the toolchain.
  std::string caption;
  RecordingKey key;
};

/// An upper bound on the size of a recording of the job, compressed or not.
std::size_t recording_size_limit(const Job& job);

Bytes encode_recording(const Job& job, const RecordingKey& key, const GpuOutcome& outcome);
/// Throws Malformed if any part of the file is damaged.
RecordingHeader decode_header(ByteView file);
/// Throws Malformed if the file is damaged, or was recorded under another key.
GpuOutcome decode_recording(ByteView file, const Job& job, const RecordingKey& key);

/// The uncompressed body of a recording. The reader throws Malformed.
void write_relocatable(Writer& writer, const GpuOutcome& outcome, const Job& job);
GpuOutcome read_relocatable(Reader& reader, const Job& job);

}  // namespace warpdiff::detail::device
