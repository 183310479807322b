#pragma once

#include "device/gpu.hpp"
#include "device/worker/driver.hpp"

namespace warpdiff::detail {

/// The first GPU that the driver shows, with its context current on the calling thread.
struct GpuContext {
  CUdevice device = 0;
  CUcontext handle = nullptr;
  GpuIdentity identity;
};

/// The driver must have been initialised. Throws Error.
GpuContext open_context(const Driver& driver);

}  // namespace warpdiff::detail
