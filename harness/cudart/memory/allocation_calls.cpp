// The runtime API's functions that allocate and free memory, and that tell about it.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <optional>

#include "harness/cudart/kernels.hpp"
#include "harness/cudart/memory/allocations.hpp"
#include "harness/cudart/memory/stream_ordered.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t pitch_alignment = 512;

CallBody allocating(AllocationRequest request, void** target) {
  return [=](const RuntimeCall& call) { return allocate(call, request, target); };
}

CallBody releasing(Residence residence, const void* pointer) {
  return [=](const RuntimeCall& call) { return release(call, residence, pointer); };
}

cudaError_t allocate_rows(const RuntimeCall& call, cudaExtent extent, void** target,
                          std::size_t& pitch) {
  pitch = (extent.width + pitch_alignment - 1) / pitch_alignment * pitch_alignment;
  AllocationRequest request{.pitch = pitch};
  if (pitch < extent.width || __builtin_mul_overflow(pitch, extent.height, &request.bytes) ||
      __builtin_mul_overflow(request.bytes, extent.depth, &request.bytes)) {
    return cudaErrorMemoryAllocation;
  }
  return allocate(call, request, target);
}

/// Absent unless a pointer lies within a buffer.
std::optional<Residence> residence_of(const void* pointer) {
  DeviceVariable::read_records();
  const Allocation* buffer = buffer_holding(pointer);
  if (buffer == nullptr) {
    return std::nullopt;
  }
  if (const RuntimeMemory* memory = runtime_memory_of(*buffer)) {
    return memory->request.residence;
  }
  return buffer->view ? Residence::managed : Residence::device;
}

bool is_page_locked(const void* pointer) {
  const std::optional<Residence> residence = residence_of(pointer);
  return residence == Residence::pinned || residence == Residence::registered;
}

/// Hints about where managed memory should lie change no result.
CallBody hinting(const void* pointer, std::size_t bytes) {
  return [=](const RuntimeCall& /*call*/) {
    const void* last = pointer_at(address_of(pointer) + std::max<std::size_t>(bytes, 1) - 1);
    const bool is_valid = residence_of(pointer) == Residence::managed &&
                          buffer_holding(last) == buffer_holding(pointer);
    return is_valid ? cudaSuccess : cudaErrorInvalidValue;
  };
}

cudaPointerAttributes attributes_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  if (!residence_of(pointer)) {
    attributes.type = cudaMemoryTypeUnregistered;
    attributes.device = cudaInvalidDeviceId;
    attributes.hostPointer = const_cast<void*>(pointer);
    return attributes;
  }
  const Allocation& buffer = *buffer_holding(pointer);
  const Address address = device_address(address_of(pointer));
  attributes.type = cudaMemoryTypeDevice;
  attributes.devicePointer = pointer_at(address);
  if (buffer.view) {
    attributes.type = is_page_locked(pointer) ? cudaMemoryTypeHost : cudaMemoryTypeManaged;
    attributes.hostPointer = pointer_at(buffer.view->range().begin + (address - buffer.address));
  }
  return attributes;
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaMalloc(void** target, std::size_t bytes) {
  return runtime_call("cudaMalloc", allocating({.bytes = bytes}, target));
}

cudaError_t warpdiff_cudaMallocAsync(void** target, std::size_t bytes, cudaStream_t stream) {
  return stream_ordered_call("cudaMallocAsync", stream, allocating({.bytes = bytes}, target));
}

cudaError_t warpdiff_cudaMallocFromPoolAsync(void** target, std::size_t bytes,
                                             cudaMemPool_t /*pool*/, cudaStream_t stream) {
  return stream_ordered_call("cudaMallocFromPoolAsync", stream,
                             allocating({.bytes = bytes}, target));
}

cudaError_t warpdiff_cudaMallocPitch(void** target, std::size_t* pitch, std::size_t width,
                                     std::size_t height) {
  return runtime_call("cudaMallocPitch", [&](const RuntimeCall& call) {
    return pitch == nullptr ? cudaErrorInvalidValue
                            : allocate_rows(call, {width, height, 1}, target, *pitch);
  });
}

cudaError_t warpdiff_cudaMalloc3D(cudaPitchedPtr* target, cudaExtent extent) {
  return runtime_call("cudaMalloc3D", [&](const RuntimeCall& call) {
    if (target == nullptr) {
      return cudaErrorInvalidValue;
    }
    target->xsize = extent.width;
    target->ysize = extent.height;
    return allocate_rows(call, extent, &target->ptr, target->pitch);
  });
}

cudaError_t warpdiff_cudaMallocManaged(void** target, std::size_t bytes, unsigned flags) {
  return runtime_call("cudaMallocManaged", [&](const RuntimeCall& call) {
    const bool is_valid = flags == cudaMemAttachGlobal || flags == cudaMemAttachHost;
    return is_valid ? allocate(call, {Residence::managed, bytes}, target) : cudaErrorInvalidValue;
  });
}

cudaError_t warpdiff_cudaMallocHost(void** target, std::size_t bytes) {
  return runtime_call("cudaMallocHost", allocating({Residence::pinned, bytes}, target));
}

cudaError_t warpdiff_cudaHostAlloc(void** target, std::size_t bytes, unsigned flags) {
  return runtime_call("cudaHostAlloc", allocating({Residence::pinned, bytes, 0, flags}, target));
}

cudaError_t warpdiff_cudaHostRegister(void* pointer, std::size_t bytes, unsigned flags) {
  return runtime_call("cudaHostRegister", [&](const RuntimeCall& call) {
    const Address last = address_of(pointer) + bytes - 1;
    if (is_page_locked(pointer) || is_page_locked(pointer_at(last))) {
      return cudaErrorHostMemoryAlreadyRegistered;
    }
    if (bytes == 0 || address_space::contains(last) || !is_mapped(address_of(pointer)) ||
        !is_mapped(last)) {
      return cudaErrorInvalidValue;
    }
    return allocate(call, {Residence::registered, bytes, 0, flags}, &pointer);
  });
}

cudaError_t warpdiff_cudaFree(void* pointer) {
  return runtime_call("cudaFree", releasing(Residence::device, pointer));
}

cudaError_t warpdiff_cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return stream_ordered_call("cudaFreeAsync", stream, releasing(Residence::device, pointer));
}

cudaError_t warpdiff_cudaFreeHost(void* pointer) {
  return runtime_call("cudaFreeHost", releasing(Residence::pinned, pointer));
}

cudaError_t warpdiff_cudaHostUnregister(void* pointer) {
  return runtime_call("cudaHostUnregister", releasing(Residence::registered, pointer));
}

cudaError_t warpdiff_cudaHostGetDevicePointer(void** target, void* pointer, unsigned flags) {
  return runtime_call("cudaHostGetDevicePointer", [&](const RuntimeCall& /*call*/) {
    if (flags != 0 || !is_page_locked(pointer)) {
      return cudaErrorInvalidValue;
    }
    return answer(target, pointer_at(device_address(address_of(pointer))));
  });
}

cudaError_t warpdiff_cudaHostGetFlags(unsigned* flags, void* pointer) {
  return runtime_call("cudaHostGetFlags", [&](const RuntimeCall& /*call*/) {
    if (!is_page_locked(pointer)) {
      return cudaErrorInvalidValue;
    }
    // With unified addressing, all such memory is mapped.
    return answer(flags,
                  runtime_memory_of(*buffer_holding(pointer))->request.flags | cudaHostAllocMapped);
  });
}

cudaError_t warpdiff_cudaPointerGetAttributes(cudaPointerAttributes* attributes,
                                              const void* pointer) {
  return runtime_call("cudaPointerGetAttributes", [&](const RuntimeCall& /*call*/) {
    return answer(attributes, attributes_of(pointer));
  });
}

cudaError_t warpdiff_cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return runtime_call("cudaMemGetInfo", [&](const RuntimeCall& /*call*/) {
    if (free != nullptr) {
      *free = device_memory_bytes - device_bytes_in_use();
    }
    if (total != nullptr) {
      *total = device_memory_bytes;
    }
    return cudaSuccess;
  });
}

// These two have further parameters, which differ between versions of the toolkit.

cudaError_t warpdiff_cudaMemPrefetchAsync(const void* pointer, std::size_t bytes) {
  return runtime_call("cudaMemPrefetchAsync", hinting(pointer, bytes));
}

cudaError_t warpdiff_cudaMemAdvise(const void* pointer, std::size_t bytes) {
  return runtime_call("cudaMemAdvise", hinting(pointer, bytes));
}

cudaError_t warpdiff_cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, std::size_t bytes,
                                              unsigned /*flags*/) {
  return stream_ordered_call("cudaStreamAttachMemAsync", stream, hinting(pointer, bytes));
}

}  // extern "C"

}  // namespace warpdiff::detail
