#pragma once

#include "core/model/job.hpp"
#include "device/gpu.hpp"
#include "device/wire.hpp"

// An outcome, stored so that it fits every job with the same key, wherever that job's buffers lie
// and whatever its padding and host pointers hold.
//
// Results are stored as changes to the input, with noise counted as unchanged: so a replay keeps
// its own. A word that the kernel changed, and that is or was a pointer, is stored apart, as a
// distance from an anchor. Anchors are addresses that both jobs know by the same number: null,
// each region's start, and each pointer among the inputs that leads to no buffer of the job.

namespace warpdiff::detail {

void write_relocatable(Writer& writer, const GpuOutcome& outcome, const Job& job);
/// Throws Malformed.
GpuOutcome read_relocatable(Reader& reader, const Job& job);

}  // namespace warpdiff::detail
