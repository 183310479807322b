#pragma once

#include <cuda.h>

#include <string>
#include <string_view>

#include "core/model/job.hpp"
#include "device/driver_library.hpp"
#include "device/gpu.hpp"

// The driver functions that the worker calls. Each becomes a member of Driver.
#define WARPDIFF_DRIVER_FUNCTIONS(X) \
  X(cuInit)                          \
  X(cuDriverGetVersion)              \
  X(cuGetErrorName)                  \
  X(cuDeviceGet)                     \
  X(cuDeviceGetName)                 \
  X(cuDeviceGetAttribute)            \
  X(cuDevicePrimaryCtxRetain)        \
  X(cuCtxSetCurrent)                 \
  X(cuCtxGetLimit)                   \
  X(cuCtxSetLimit)                   \
  X(cuMemGetInfo)                    \
  X(cuMemGetAllocationGranularity)   \
  X(cuMemAddressReserve)             \
  X(cuMemAddressFree)                \
  X(cuMemCreate)                     \
  X(cuMemRelease)                    \
  X(cuMemMap)                        \
  X(cuMemUnmap)                      \
  X(cuMemSetAccess)                  \
  X(cuMemAllocHost)                  \
  X(cuMemsetD8)                      \
  X(cuMemcpyHtoD)                    \
  X(cuMemcpyDtoH)                    \
  X(cuLinkCreate)                    \
  X(cuLinkAddData)                   \
  X(cuLinkComplete)                  \
  X(cuLinkDestroy)                   \
  X(cuModuleLoadData)                \
  X(cuModuleGetFunction)             \
  X(cuModuleGetGlobal)               \
  X(cuFuncGetAttribute)              \
  X(cuFuncSetAttribute)              \
  X(cuLaunchKernelEx)                \
  X(cuTensorMapEncodeTiled)          \
  X(cuStreamQuery)                   \
  X(cuStreamSynchronize)

// cuda.h renames many functions by macro (cuMemsetD8_v2), so expand a name before quoting it.
#define WARPDIFF_QUOTE(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name, not an expression.
#define WARPDIFF_DRIVER_MEMBER(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.find(WARPDIFF_QUOTE(name)));
// NOLINTEND(bugprone-macro-parentheses)

namespace warpdiff::detail::device {

/// The CUDA driver API. The worker's context and modules are never released: they
/// last until the process exits, which is the only way to get rid of a context after a fault.
struct Driver {
  /// Throws an Error that names the call, unless the result is success.
  void check(CUresult result, std::string_view call) const;
  /// Errors that can end a launch get their runtime API name. Others get their driver API name.
  [[nodiscard]] std::string error_name(CUresult result) const;

  const DriverLibrary& library;
  WARPDIFF_DRIVER_FUNCTIONS(WARPDIFF_DRIVER_MEMBER)
};

Status status_of(CUresult result);

/// The first GPU that the driver shows, with its context current on the calling thread.
struct GpuContext {
  CUdevice device = 0;
  CUcontext handle = nullptr;
  GpuIdentity identity;
};

/// Call cuInit first. Throws Error.
GpuContext open_context(const Driver& driver);

}  // namespace warpdiff::detail::device

#undef WARPDIFF_DRIVER_MEMBER
#undef WARPDIFF_QUOTE
#undef WARPDIFF_DRIVER_FUNCTIONS
