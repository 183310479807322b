#pragma once

#include <driver_types.h>

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <warpdiff/options.hpp>
#include <warpdiff/target.hpp>

#include "core/model/image.hpp"
#include "emu/checks/launch_limits.hpp"
#include "emu/source/identify.hpp"

// What host code knows, and has set, of the device and its kernels. Hold device_turn().

namespace warpdiff::detail {

/// What the runtime API says that the device has.
inline constexpr std::size_t device_memory_bytes = std::size_t{80} << 30;

/// The GPU that the runtime API tells of: Options::target, else the live one, else the default.
Target device_target(const Options& options);

/// The runtime API takes kernels as pointers to data.
inline KernelAddress kernel_at(const void* function) {
  return reinterpret_cast<KernelAddress>(const_cast<void*>(function));
}

/// A kernel, as the target would run it.
struct KernelFacts {
  const Build* build = nullptr;
  const Kernel* kernel = nullptr;
  Resources resources;
};

/// Absent if the compile step has no description of it.
std::optional<KernelFacts> facts_of(const KernelIdentity& identity, const Target& target);

/// The most dynamic shared memory that a launch may ask for, given Launch::max_shared_bytes.
std::size_t dynamic_shared_limit(const KernelFacts& facts, std::size_t max_shared_bytes);

/// What cudaFuncSetAttribute has set.
struct KernelSettings {
  /// As Launch::max_shared_bytes.
  std::size_t max_shared_bytes = 0;
  int carveout = -1;
};

/// As in CUDA, these are the process's, and last until cudaDeviceReset.
struct DeviceSettings {
  /// By KernelIdentity's image and name.
  std::map<std::pair<const Image*, std::string>, KernelSettings> kernels;
  std::map<cudaLimit, std::size_t> limits{{cudaLimitStackSize, default_stack_bytes},
                                          {cudaLimitPrintfFifoSize, std::size_t{1} << 20},
                                          {cudaLimitMallocHeapSize, std::size_t{8} << 20},
                                          {cudaLimitDevRuntimePendingLaunchCount, 2048},
                                          {cudaLimitMaxL2FetchGranularity, 64},
                                          {cudaLimitPersistingL2CacheSize, 0}};
  unsigned flags = 0;
  cudaFuncCache cache = cudaFuncCachePreferNone;
};

DeviceSettings& device_settings();
KernelSettings& settings_of(const KernelIdentity& identity);

/// Whether Options::kernels picks a kernel, by its name with or without namespaces and template
/// arguments.
bool is_picked(const std::string& display_name, const std::string& patterns);

}  // namespace warpdiff::detail
