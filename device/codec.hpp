#pragma once

#include <cstddef>

#include "core/model/job.hpp"
#include "device/gpu.hpp"
#include "device/wire.hpp"

// What the protocol and recordings both encode. Old recordings must stay readable, so a field is
// only ever added, and only at the end of a block.

namespace warpdiff::detail {

/// The most distinct results that an outcome keeps. It bounds the memory that reading one takes.
inline constexpr std::size_t max_results = 16;

/// The bytes of the job's regions before the launch.
Memory initial_memory(const Job& job);
/// Adds a result unless it is there already, or max_results are.
void add_result(GpuOutcome& outcome, Memory result);

void write_shape(Writer& writer, const Launch& shape);
Launch read_shape(Reader& reader);

/// Writes the chunks that differ, each XORed with what it was: a byte that is unchanged comes out
/// as zero, and is read back as whatever the reader's `before` holds there.
void write_changes(Writer& writer, const Contents& after, const Contents& before);
Contents read_changes(Reader& reader, const Contents& before);

void write_identity(Writer& writer, const GpuIdentity& gpu);
GpuIdentity read_identity(Reader& reader);

void write_outcome(Writer& writer, const GpuOutcome& outcome, const Memory& before);
/// Throws Malformed unless the outcome is one that a launch on `before` could have.
GpuOutcome read_outcome(Reader& reader, const Memory& before);

}  // namespace warpdiff::detail
