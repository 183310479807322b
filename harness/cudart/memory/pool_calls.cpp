// Memory pools. Each allocation has a slot of its own, so a pool only keeps its settings.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <deque>
#include <map>

#include "harness/cudart/runtime_call.hpp"

/// What a cudaMemPool_t points to.
struct CUmemPoolHandle_st {  // NOLINT(readability-identifier-naming)
  std::map<cudaMemPoolAttr, std::uint64_t> settings{{cudaMemPoolReuseFollowEventDependencies, 1},
                                                    {cudaMemPoolReuseAllowOpportunistic, 1},
                                                    {cudaMemPoolReuseAllowInternalDependencies, 1},
                                                    {cudaMemPoolAttrReleaseThreshold, 0}};
};

namespace warpdiff::detail {
namespace {

/// The default one is the first.
std::deque<CUmemPoolHandle_st>& pools() {
  static auto& all = *new std::deque<CUmemPoolHandle_st>(1);
  return all;
}

CallBody giving_default_pool(cudaMemPool_t* pool, int device) {
  return [=](const RuntimeCall& /*call*/) {
    return device == 0 ? answer(pool, &pools().front()) : cudaErrorInvalidDevice;
  };
}

/// Calls `copy(setting, size)`, where `size` is that of the program's value.
template <class Copy>
CallBody copying_setting(cudaMemPool_t pool, cudaMemPoolAttr attribute, const void* value,
                         Copy copy) {
  return [=](const RuntimeCall& call) {
    if (pool == nullptr || value == nullptr) {
      return cudaErrorInvalidValue;
    }
    if (!pool->settings.contains(attribute)) {
      return call.unsupported("a memory pool's count of bytes");
    }
    copy(pool->settings[attribute],
         attribute == cudaMemPoolAttrReleaseThreshold ? sizeof(std::uint64_t) : sizeof(int));
    return cudaSuccess;
  };
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return runtime_call("cudaDeviceGetDefaultMemPool", giving_default_pool(pool, device));
}

cudaError_t warpdiff_cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return runtime_call("cudaDeviceGetMemPool", giving_default_pool(pool, device));
}

cudaError_t warpdiff_cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return runtime_call("cudaMemPoolCreate", [&](const RuntimeCall& /*call*/) {
    return properties == nullptr ? cudaErrorInvalidValue : answer(pool, &pools().emplace_back());
  });
}

cudaError_t warpdiff_cudaMemPoolDestroy(cudaMemPool_t pool) {
  return runtime_call("cudaMemPoolDestroy", [&](const RuntimeCall& /*call*/) {
    return pool == nullptr || pool == &pools().front() ? cudaErrorInvalidValue : cudaSuccess;
  });
}

cudaError_t warpdiff_cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t /*bytes_to_keep*/) {
  return runtime_call("cudaMemPoolTrimTo", [&](const RuntimeCall& /*call*/) {
    return pool == nullptr ? cudaErrorInvalidValue : cudaSuccess;
  });
}

cudaError_t warpdiff_cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute,
                                             void* value) {
  const auto store = [=](std::uint64_t& setting, std::size_t size) {
    std::memcpy(&setting, value, size);
  };
  return runtime_call("cudaMemPoolSetAttribute", copying_setting(pool, attribute, value, store));
}

cudaError_t warpdiff_cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute,
                                             void* value) {
  const auto load = [=](const std::uint64_t& setting, std::size_t size) {
    std::memcpy(value, &setting, size);
  };
  return runtime_call("cudaMemPoolGetAttribute", copying_setting(pool, attribute, value, load));
}

}  // extern "C"

}  // namespace warpdiff::detail
