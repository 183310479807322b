#pragma once

#include <cstdint>
#include <vector>

#include "device/gpu.hpp"
#include "device/worker/buffer_space.hpp"
#include "device/worker/copier.hpp"
#include "device/worker/module.hpp"

// Finds writes to the poison around buffers. Calls throw Error.

namespace warpdiff::detail {

/// The guard space on one side of a buffer.
struct Guard {
  std::size_t region = 0;
  Address buffer = 0;
  GpuExtent extent;
};

std::vector<Guard> guards_of(const Request& request, const BufferSpace& buffers);

/// Looks on the GPU itself, which leaves its answer in `pinned`.
bool all_hold_poison(const std::vector<Guard>& guards, const Driver& driver, Module& module,
                     std::uint32_t& pinned);

/// Looks at copies on the host, which takes far longer.
std::vector<GuardDamage> measure_damage(const std::vector<Guard>& guards, Copier& copier);

}  // namespace warpdiff::detail
