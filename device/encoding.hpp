#pragma once

// The field lists that the worker's protocol and recordings share. Old recordings must stay
// readable, so a field can only be added, and only at the end of a block, under `io.has_more()`.

#include "core/model/serial.hpp"
#include "device/gpu.hpp"

namespace warpdiff::detail::device {

void shape_fields(auto& io, Is<Launch> auto& shape) {
  io(shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y, shape.block.z,
     shape.shared_bytes, shape.max_shared_bytes);
}

void fields(auto& io, Is<GpuIdentity> auto& gpu) {
  auto& target = gpu.target;
  io.block([&] {
    io(gpu.driver, target.name, target.architecture, target.multiprocessors,
       target.threads_per_multiprocessor, target.blocks_per_multiprocessor,
       target.registers_per_block, target.max_shared_bytes, target.shared_bytes_per_multiprocessor);
  });
}

/// The outcome's results are stored as changes from `before`.
void write_outcome(Writer& writer, const GpuOutcome& outcome, const Memory& before);

/// Throws Malformed if the outcome does not fit a launch whose memory was `before`.
GpuOutcome read_outcome(Reader& reader, const Memory& before);

}  // namespace warpdiff::detail::device
