// The runtime API's calls about the device. There is one device, described by Context::target.

#include <array>
#include <cstdint>
#include <map>

#include "emu/engine/thread.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Properties that a Target lacks have an H100's values. Features that warpdiff lacks are absent.
cudaDeviceProp properties_of(const Target& target) {
  cudaDeviceProp device{};
  target.name.copy(device.name, sizeof device.name - 1);
  device.major = target.architecture / 10;
  device.minor = target.architecture % 10;
  device.multiProcessorCount = target.multiprocessors;
  device.maxThreadsPerMultiProcessor = target.threads_per_multiprocessor;
  device.maxBlocksPerMultiProcessor = target.blocks_per_multiprocessor;
  device.regsPerBlock = target.registers_per_block;
  device.regsPerMultiprocessor = target.registers_per_block;
  device.sharedMemPerBlock = emu::default_shared_limit;
  device.sharedMemPerBlockOptin = target.max_shared_bytes;
  device.sharedMemPerMultiprocessor = target.shared_bytes_per_multiprocessor;
  device.reservedSharedMemPerBlock = emu::reserved_shared_bytes;
  device.warpSize = emu::warp_size;
  device.maxThreadsPerBlock = emu::most_threads_per_block;
  const std::array block{emu::largest_block.x, emu::largest_block.y, emu::largest_block.z};
  const std::array grid{emu::largest_grid.x, emu::largest_grid.y, emu::largest_grid.z};
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    device.maxThreadsDim[axis] = static_cast<int>(block[axis]);
    device.maxGridSize[axis] = static_cast<int>(grid[axis]);
  }
  device.totalGlobalMem = device_memory_bytes;
  device.totalConstMem = std::size_t{64} << 10;
  device.memPitch = INT32_MAX;
  device.textureAlignment = 512;
  device.texturePitchAlignment = 32;
  device.memoryBusWidth = 5120;
  device.l2CacheSize = 50 << 20;
  device.persistingL2CacheMaxSize = 30 << 20;
  device.accessPolicyMaxWindowSize = 128 << 20;
  device.asyncEngineCount = 3;
  for (int* feature :
       {&device.canMapHostMemory, &device.concurrentKernels, &device.unifiedAddressing,
        &device.streamPrioritiesSupported, &device.globalL1CacheSupported,
        &device.localL1CacheSupported, &device.managedMemory, &device.concurrentManagedAccess,
        &device.computePreemptionSupported, &device.cooperativeLaunch,
        &device.hostRegisterSupported, &device.memoryPoolsSupported}) {
    *feature = 1;
  }
  return device;
}

/// An attribute that is not listed here is 0.
std::map<cudaDeviceAttr, std::int64_t> attributes_of(const cudaDeviceProp& device) {
  return {
      {cudaDevAttrComputeCapabilityMajor, device.major},
      {cudaDevAttrComputeCapabilityMinor, device.minor},
      {cudaDevAttrMultiProcessorCount, device.multiProcessorCount},
      {cudaDevAttrMaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, device.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxRegistersPerBlock, device.regsPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, device.regsPerMultiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlock, device.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, device.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor},
      {cudaDevAttrReservedSharedMemoryPerBlock, device.reservedSharedMemPerBlock},
      {cudaDevAttrWarpSize, device.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, device.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, device.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, device.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, device.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, device.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, device.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, device.maxGridSize[2]},
      {cudaDevAttrTotalConstantMemory, device.totalConstMem},
      {cudaDevAttrMaxPitch, device.memPitch},
      {cudaDevAttrTextureAlignment, device.textureAlignment},
      {cudaDevAttrTexturePitchAlignment, device.texturePitchAlignment},
      {cudaDevAttrGlobalMemoryBusWidth, device.memoryBusWidth},
      {cudaDevAttrL2CacheSize, device.l2CacheSize},
      {cudaDevAttrMaxPersistingL2CacheSize, device.persistingL2CacheMaxSize},
      {cudaDevAttrMaxAccessPolicyWindowSize, device.accessPolicyMaxWindowSize},
      {cudaDevAttrAsyncEngineCount, device.asyncEngineCount},
      {cudaDevAttrCanMapHostMemory, device.canMapHostMemory},
      {cudaDevAttrConcurrentKernels, device.concurrentKernels},
      {cudaDevAttrUnifiedAddressing, device.unifiedAddressing},
      {cudaDevAttrStreamPrioritiesSupported, device.streamPrioritiesSupported},
      {cudaDevAttrGlobalL1CacheSupported, device.globalL1CacheSupported},
      {cudaDevAttrLocalL1CacheSupported, device.localL1CacheSupported},
      {cudaDevAttrManagedMemory, device.managedMemory},
      {cudaDevAttrConcurrentManagedAccess, device.concurrentManagedAccess},
      {cudaDevAttrComputePreemptionSupported, device.computePreemptionSupported},
      {cudaDevAttrCooperativeLaunch, device.cooperativeLaunch},
      {cudaDevAttrHostRegisterSupported, device.hostRegisterSupported},
      {cudaDevAttrMemoryPoolsSupported, device.memoryPoolsSupported},
      {cudaDevAttrGpuOverlap, 1},
      {cudaDevAttrClockRate, 1'980'000},
      {cudaDevAttrMemoryClockRate, 2'619'000},
      {cudaDevAttrSingleToDoublePrecisionPerfRatio, 2},
  };
}

cudaDeviceProp properties_for(const RuntimeCall& call) {
  return properties_of(call.context.target(call.sink.harness.options));
}

cudaError_t status_of_device(int device) {
  return device == 0 ? cudaSuccess : cudaErrorInvalidDevice;
}

/// A call that does nothing, but returns the sticky error after a kernel's fault.
cudaError_t idle_call(const char* name) {
  return runtime_call(name, [](const RuntimeCall&) { return cudaSuccess; });
}

template <class T>
cudaError_t give_constant(const char* name, T* place, T value) {
  return runtime_query(name, [&](const RuntimeCall&) { return answer(place, value); });
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaRuntimeGetVersion(int* version) {
  return give_constant("cudaRuntimeGetVersion", version, CUDART_VERSION);
}

cudaError_t warpdiff_cudaDriverGetVersion(int* version) {
  return give_constant("cudaDriverGetVersion", version, CUDART_VERSION);
}

cudaError_t warpdiff_cudaGetDeviceCount(int* count) {
  return give_constant("cudaGetDeviceCount", count, 1);
}

cudaError_t warpdiff_cudaGetDevice(int* device) {
  return give_constant("cudaGetDevice", device, 0);
}

cudaError_t warpdiff_cudaChooseDevice(int* device, const cudaDeviceProp* /*wanted*/) {
  return give_constant("cudaChooseDevice", device, 0);
}

cudaError_t warpdiff_cudaSetDevice(int device) {
  return runtime_query("cudaSetDevice",
                       [&](const RuntimeCall&) { return status_of_device(device); });
}

cudaError_t warpdiff_cudaInitDevice(int device, unsigned /*device_flags*/, unsigned /*flags*/) {
  return runtime_query("cudaInitDevice",
                       [&](const RuntimeCall&) { return status_of_device(device); });
}

cudaError_t warpdiff_cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return runtime_query("cudaDeviceCanAccessPeer", [&](const RuntimeCall&) {
    return device != 0 || peer != 0 ? cudaErrorInvalidDevice : answer(can, 0);
  });
}

cudaError_t warpdiff_cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return runtime_query("cudaGetDeviceProperties", [&](const RuntimeCall& call) {
    return device != 0 ? cudaErrorInvalidDevice : answer(properties, properties_for(call));
  });
}

cudaError_t warpdiff_cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return runtime_query("cudaDeviceGetAttribute", [&](const RuntimeCall& call) {
    if (attribute < cudaDevAttrMaxThreadsPerBlock || attribute >= cudaDevAttrMax) {
      return cudaErrorInvalidValue;
    }
    return device != 0 ? cudaErrorInvalidDevice
                       : answer(value, attributes_of(properties_for(call))[attribute]);
  });
}

cudaError_t warpdiff_cudaSetDeviceFlags(unsigned flags) {
  return runtime_query("cudaSetDeviceFlags", [&](const RuntimeCall& call) {
    return answer(&call.context.settings.flags, flags);
  });
}

cudaError_t warpdiff_cudaGetDeviceFlags(unsigned* flags) {
  return runtime_query("cudaGetDeviceFlags", [&](const RuntimeCall& call) {
    return answer(flags, call.context.settings.flags);
  });
}

cudaError_t warpdiff_cudaDeviceSetCacheConfig(cudaFuncCache cache) {
  return runtime_call("cudaDeviceSetCacheConfig", [&](const RuntimeCall& call) {
    return answer(&call.context.settings.cache, cache);
  });
}

cudaError_t warpdiff_cudaDeviceGetCacheConfig(cudaFuncCache* cache) {
  return runtime_call("cudaDeviceGetCacheConfig", [&](const RuntimeCall& call) {
    return answer(cache, call.context.settings.cache);
  });
}

cudaError_t warpdiff_cudaDeviceSetLimit(cudaLimit limit, std::size_t value) {
  return runtime_call("cudaDeviceSetLimit", [&](const RuntimeCall& call) {
    auto& limits = call.context.settings.limits;
    return limits.contains(limit) ? answer(&limits.at(limit), value) : cudaErrorUnsupportedLimit;
  });
}

cudaError_t warpdiff_cudaDeviceGetLimit(std::size_t* value, cudaLimit limit) {
  return runtime_call("cudaDeviceGetLimit", [&](const RuntimeCall& call) {
    const auto& limits = call.context.settings.limits;
    return limits.contains(limit) ? answer(value, limits.at(limit)) : cudaErrorUnsupportedLimit;
  });
}

cudaError_t warpdiff_cudaDeviceSynchronize() {
  return idle_call("cudaDeviceSynchronize");
}

cudaError_t warpdiff_cudaDeviceSetSharedMemConfig(int /*hint*/) {
  return idle_call("cudaDeviceSetSharedMemConfig");
}

cudaError_t warpdiff_cudaCtxResetPersistingL2Cache() {
  return idle_call("cudaCtxResetPersistingL2Cache");
}

cudaError_t warpdiff_cudaProfilerStart() {
  return idle_call("cudaProfilerStart");
}

cudaError_t warpdiff_cudaProfilerStop() {
  return idle_call("cudaProfilerStop");
}

cudaError_t warpdiff_cudaDeviceReset() {
  return runtime_query("cudaDeviceReset", [](const RuntimeCall& call) {
    call.context.settings = {};
    call.sink.errors.reset();
    call.context.variables.reset(call.harness());
    call.context.heap.reset(call);
    return cudaSuccess;
  });
}

}  // extern "C"

}  // namespace warpdiff::detail::harness
