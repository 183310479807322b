#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/model/job.hpp"
#include "core/model/serial.hpp"
#include "device/gpu.hpp"
#include "device/recording/key.hpp"

// The bytes of a recording; docs/recordings.md has the layout.

// An outcome, stored so that it fits every job with the same key, wherever that job's buffers lie
// and whatever its padding and host pointers hold.
//
// Results are stored as changes to the input, with noise counted as unchanged: so a replay keeps
// its own. A word that the kernel changed, and that is or was a pointer, is stored apart, as a
// distance from an anchor. Anchors are addresses that both jobs know by the same number: null,
// each region's start, and each pointer among the inputs that leads to no buffer of the job.

namespace warpdiff::detail {

/// Raised only for a change that older readers must not skip. Every older format stays readable.
inline constexpr std::uint64_t recording_format = 1;

/// A recording that is whole, and that only a newer warpdiff can read.
class NewerFormat : public Malformed {
 public:
  using Malformed::Malformed;
};

struct RecordingHeader {
  /// Names the kernel, the GPU and the toolchain.
  std::string caption;
  RecordingKey key;
};

/// No recording of the job is larger, compressed or not.
std::size_t recording_size_limit(const Job& job);

Bytes encode_recording(const Job& job, const RecordingKey& key, const GpuOutcome& outcome);
/// Throws Malformed unless the whole file is as it was written.
RecordingHeader decode_header(ByteView file);
/// Throws Malformed, also if the file was recorded under another key.
GpuOutcome decode_recording(ByteView file, const Job& job, const RecordingKey& key);

void write_relocatable(Writer& writer, const GpuOutcome& outcome, const Job& job);
/// Throws Malformed.
GpuOutcome read_relocatable(Reader& reader, const Job& job);

}  // namespace warpdiff::detail
