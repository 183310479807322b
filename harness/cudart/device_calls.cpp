// The runtime API's calls about the device. There is one device, described by Context::target.

#include <cstdint>
#include <map>

#include "emu/engine/thread.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

/// What cudaGetDeviceProperties and cudaDeviceGetAttribute say about the target. Values that a
/// Target lacks are an H100's. Anything that is not set here is 0.
struct DeviceDescription {
  explicit DeviceDescription(const RuntimeCall& call) {
    const Target target = call.context.target(call.sink.harness.options);
    target.name.copy(device.name, sizeof device.name - 1);
    device.totalGlobalMem = device_memory_bytes;
    set(cudaDevAttrComputeCapabilityMajor, device.major, target.architecture / 10);
    set(cudaDevAttrComputeCapabilityMinor, device.minor, target.architecture % 10);
    set(cudaDevAttrMultiProcessorCount, device.multiProcessorCount, target.multiprocessors);
    set(cudaDevAttrMaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor,
        target.threads_per_multiprocessor);
    set(cudaDevAttrMaxBlocksPerMultiprocessor, device.maxBlocksPerMultiProcessor,
        target.blocks_per_multiprocessor);
    set(cudaDevAttrMaxRegistersPerBlock, device.regsPerBlock, target.registers_per_block);
    set(cudaDevAttrMaxRegistersPerMultiprocessor, device.regsPerMultiprocessor,
        target.registers_per_block);
    set(cudaDevAttrMaxSharedMemoryPerBlock, device.sharedMemPerBlock, emu::default_shared_limit);
    set(cudaDevAttrMaxSharedMemoryPerBlockOptin, device.sharedMemPerBlockOptin,
        target.max_shared_bytes);
    set(cudaDevAttrMaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor,
        target.shared_bytes_per_multiprocessor);
    set(cudaDevAttrReservedSharedMemoryPerBlock, device.reservedSharedMemPerBlock,
        emu::reserved_shared_bytes);
    set(cudaDevAttrWarpSize, device.warpSize, emu::warp_size);
    set(cudaDevAttrMaxThreadsPerBlock, device.maxThreadsPerBlock, emu::most_threads_per_block);
    set(cudaDevAttrMaxBlockDimX, device.maxThreadsDim[0], emu::largest_block.x);
    set(cudaDevAttrMaxBlockDimY, device.maxThreadsDim[1], emu::largest_block.y);
    set(cudaDevAttrMaxBlockDimZ, device.maxThreadsDim[2], emu::largest_block.z);
    set(cudaDevAttrMaxGridDimX, device.maxGridSize[0], emu::largest_grid.x);
    set(cudaDevAttrMaxGridDimY, device.maxGridSize[1], emu::largest_grid.y);
    set(cudaDevAttrMaxGridDimZ, device.maxGridSize[2], emu::largest_grid.z);
    set(cudaDevAttrTotalConstantMemory, device.totalConstMem, std::size_t{64} << 10);
    set(cudaDevAttrMaxPitch, device.memPitch, INT32_MAX);
    set(cudaDevAttrTextureAlignment, device.textureAlignment, 512);
    set(cudaDevAttrTexturePitchAlignment, device.texturePitchAlignment, 32);
    set(cudaDevAttrGlobalMemoryBusWidth, device.memoryBusWidth, 5120);
    set(cudaDevAttrL2CacheSize, device.l2CacheSize, 50 << 20);
    set(cudaDevAttrMaxPersistingL2CacheSize, device.persistingL2CacheMaxSize, 39'321'600);
    set(cudaDevAttrMaxAccessPolicyWindowSize, device.accessPolicyMaxWindowSize, 128 << 20);
    set(cudaDevAttrAsyncEngineCount, device.asyncEngineCount, 3);
    set(cudaDevAttrCanMapHostMemory, device.canMapHostMemory, 1);
    set(cudaDevAttrConcurrentKernels, device.concurrentKernels, 1);
    set(cudaDevAttrUnifiedAddressing, device.unifiedAddressing, 1);
    set(cudaDevAttrStreamPrioritiesSupported, device.streamPrioritiesSupported, 1);
    set(cudaDevAttrGlobalL1CacheSupported, device.globalL1CacheSupported, 1);
    set(cudaDevAttrLocalL1CacheSupported, device.localL1CacheSupported, 1);
    set(cudaDevAttrManagedMemory, device.managedMemory, 1);
    set(cudaDevAttrConcurrentManagedAccess, device.concurrentManagedAccess, 1);
    set(cudaDevAttrComputePreemptionSupported, device.computePreemptionSupported, 1);
    set(cudaDevAttrCooperativeLaunch, device.cooperativeLaunch, 1);
    set(cudaDevAttrHostRegisterSupported, device.hostRegisterSupported, 1);
    set(cudaDevAttrCanUseHostPointerForRegisteredMem, device.canUseHostPointerForRegisteredMem, 1);
    set(cudaDevAttrHostRegisterReadOnlySupported, device.hostRegisterReadOnlySupported, 1);
    set(cudaDevAttrClusterLaunch, device.clusterLaunch, target.architecture >= 90 ? 1 : 0);
    set(cudaDevAttrSurfaceAlignment, device.surfaceAlignment, 512);
    set(cudaDevAttrMaxTexture1DWidth, device.maxTexture1D, 1 << 17);
    set(cudaDevAttrMaxTexture2DWidth, device.maxTexture2D[0], 1 << 17);
    set(cudaDevAttrMaxTexture2DHeight, device.maxTexture2D[1], 1 << 16);
    set(cudaDevAttrMemoryPoolsSupported, device.memoryPoolsSupported, 1);
#if CUDART_VERSION < 13000  // CUDA 13 has these only as attributes.
    device.deviceOverlap = attributes.at(cudaDevAttrGpuOverlap);
    device.maxTexture1DLinear = attributes.at(cudaDevAttrMaxTexture1DLinearWidth);
    device.clockRate = attributes.at(cudaDevAttrClockRate);
    device.memoryClockRate = attributes.at(cudaDevAttrMemoryClockRate);
    device.singleToDoublePrecisionPerfRatio =
        attributes.at(cudaDevAttrSingleToDoublePrecisionPerfRatio);
#endif
  }

  template <class Property, class Value>
  void set(cudaDeviceAttr attribute, Property& property, Value value) {
    property = static_cast<Property>(value);
    attributes[attribute] = static_cast<int>(value);
  }

  cudaDeviceProp device{};
  std::map<cudaDeviceAttr, int> attributes{{cudaDevAttrGpuOverlap, 1},
                                           {cudaDevAttrMaxTexture1DLinearWidth, 1 << 28},
                                           {cudaDevAttrMemSyncDomainCount, 4},
                                           {cudaDevAttrClockRate, 1'980'000},
                                           {cudaDevAttrMemoryClockRate, 2'619'000},
                                           {cudaDevAttrSingleToDoublePrecisionPerfRatio, 2}};
};

cudaError_t check_device(const char* name, int device) {
  return runtime_query(
      name, [&](const RuntimeCall&) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; });
}

/// A call that does nothing, but returns the sticky error after a kernel's fault.
cudaError_t idle_call(const char* name) {
  return runtime_call(name, [](const RuntimeCall&) { return cudaSuccess; });
}

cudaError_t unknown_limit(cudaLimit limit) {
  return limit == cudaLimitDevRuntimeSyncDepth ? cudaErrorUnsupportedLimit : cudaErrorInvalidValue;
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

cudaError_t warpdiff_cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  return give_constant("cudaChooseDevice", wanted != nullptr ? device : nullptr, 0);
}

cudaError_t warpdiff_cudaDeviceGetPCIBusId(char* id, int length, int device) {
  return runtime_query("cudaDeviceGetPCIBusId", [&](const RuntimeCall&) {
    if (device != 0 || id == nullptr || length <= 0) {
      return device != 0 ? cudaErrorInvalidDevice : cudaErrorInvalidValue;
    }
    id[std::string_view("0000:00:00.0").copy(id, length - 1)] = '\0';
    return cudaSuccess;
  });
}

cudaError_t warpdiff_cudaSetDevice(int device) {
  return check_device("cudaSetDevice", device);
}

cudaError_t warpdiff_cudaInitDevice(int device, unsigned /*device_flags*/, unsigned /*flags*/) {
  return check_device("cudaInitDevice", device);
}

cudaError_t warpdiff_cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return runtime_query("cudaDeviceCanAccessPeer", [&](const RuntimeCall&) {
    return device != 0 || peer != 0 ? cudaErrorInvalidDevice : answer(can, 0);
  });
}

cudaError_t warpdiff_cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return runtime_query("cudaGetDeviceProperties", [&](const RuntimeCall& call) {
    return device != 0 ? cudaErrorInvalidDevice
                       : answer(properties, DeviceDescription(call).device);
  });
}

cudaError_t warpdiff_cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return runtime_query("cudaDeviceGetAttribute", [&](const RuntimeCall& call) {
    if (attribute < cudaDevAttrMaxThreadsPerBlock || attribute >= cudaDevAttrMax) {
      return cudaErrorInvalidValue;
    }
    return device != 0 ? cudaErrorInvalidDevice
                       : answer(value, DeviceDescription(call).attributes[attribute]);
  });
}

cudaError_t warpdiff_cudaSetDeviceFlags(unsigned flags) {
  return runtime_query("cudaSetDeviceFlags", [&](const RuntimeCall& call) {
    return answer(&call.context.settings.flags, flags);
  });
}

cudaError_t warpdiff_cudaGetDeviceFlags(unsigned* flags) {
  return runtime_query("cudaGetDeviceFlags", [&](const RuntimeCall& call) {
    return answer(flags, call.context.settings.flags | cudaDeviceMapHost);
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
    return limits.contains(limit) ? answer(&limits.at(limit), value) : unknown_limit(limit);
  });
}

cudaError_t warpdiff_cudaDeviceGetLimit(std::size_t* value, cudaLimit limit) {
  return runtime_call("cudaDeviceGetLimit", [&](const RuntimeCall& call) {
    const auto& limits = call.context.settings.limits;
    return limits.contains(limit) ? answer(value, limits.at(limit)) : unknown_limit(limit);
  });
}

cudaError_t warpdiff_cudaDeviceSynchronize() {
  return runtime_call("cudaDeviceSynchronize", [](const RuntimeCall& call) {
    const cudaError_t status = call.context.synchronise(call);
    return status != cudaSuccess ? status : call.sink.errors.meet_sticky();
  });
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
    call.context.queue.wait(call, call.context.streams.everything);
    call.context.streams.reset();
    call.context.settings = {};
    call.sink.errors.reset();
    call.context.variables.reset(call.harness());
    call.context.heap.reset(call);
    call.context.kernel_heap.reset();
    return cudaSuccess;
  });
}

}  // extern "C"

}  // namespace warpdiff::detail::harness
