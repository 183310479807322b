// The runtime API's calls that allocate, free and describe memory, and its memory pools.

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr std::size_t pitch_alignment = 512;

/// The element type that the compile step announced for this thread's next allocation.
struct ExpectedAllocation {
  const void* result = nullptr;
  ElementType element = raw_bytes;
};

thread_local ExpectedAllocation expected_allocation;

/// Gives an allocation the announced element type, if its size and pitch are whole elements.
AllocateCommand typed(AllocateCommand request, std::size_t pitch = 0) {
  const ExpectedAllocation expected = std::exchange(expected_allocation, {});
  const std::size_t size = expected.element.size;
  if (expected.result == request.result && request.bytes % size == 0 && pitch % size == 0) {
    request.element = expected.element;
  }
  return request;
}

cudaError_t allocate_rows(const RuntimeCall& call, cudaExtent extent, void** target,
                          std::size_t& pitch) {
  pitch = (extent.width + pitch_alignment - 1) / pitch_alignment * pitch_alignment;
  std::size_t bytes = 0;
  if (pitch < extent.width || __builtin_mul_overflow(pitch, extent.height, &bytes) ||
      __builtin_mul_overflow(bytes, extent.depth, &bytes)) {
    return cudaErrorMemoryAllocation;
  }
  pitch = bytes != 0 ? pitch : 0;
  return call.context.execute(call, typed({target, bytes}, pitch));
}

/// The kind of memory that a pointer points to. Absent unless it points into a live buffer.
std::optional<MemoryKind> kind_of(Context& context, const void* pointer) {
  context.variables.read_records();
  const Allocation* buffer = context.allocations.holding(pointer);
  if (buffer == nullptr) {
    return std::nullopt;
  }
  if (const Heap::Block* block = context.heap.block_of(*buffer)) {
    return block->kind;
  }
  return buffer->view ? MemoryKind::managed : MemoryKind::device;
}

bool is_page_locked(Context& context, const void* pointer) {
  const std::optional<MemoryKind> kind = kind_of(context, pointer);
  return kind == MemoryKind::pinned || kind == MemoryKind::registered;
}

/// A hint about where managed memory should lie changes no result, so it is only validated.
cudaError_t placement_hint(const char* name, const void* pointer, std::size_t bytes,
                           cudaStream_t stream = nullptr) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    Context& context = call.context;
    if (call.find_stream(stream) == nullptr) {
      return call.reject_stream();
    }
    const void* last = pointer_at(address_of(pointer) + std::max<std::size_t>(bytes, 1) - 1);
    const bool is_valid = kind_of(context, pointer) == MemoryKind::managed &&
                          context.allocations.holding(last) == context.allocations.holding(pointer);
    return is_valid ? cudaSuccess : cudaErrorInvalidValue;
  });
}

cudaPointerAttributes attributes_of(Context& context, const void* pointer) {
  cudaPointerAttributes attributes{};
  if (!kind_of(context, pointer)) {
    attributes.type = cudaMemoryTypeUnregistered;
    attributes.device = cudaInvalidDeviceId;
    attributes.hostPointer = const_cast<void*>(pointer);
    return attributes;
  }
  const Allocation& buffer = *context.allocations.holding(pointer);
  const Address address = context.allocations.device_address(address_of(pointer));
  attributes.type = cudaMemoryTypeDevice;
  attributes.devicePointer = pointer_at(address);
  if (buffer.view) {
    attributes.type = is_page_locked(context, pointer) ? cudaMemoryTypeHost : cudaMemoryTypeManaged;
    attributes.hostPointer = pointer_at(buffer.view->range().begin + (address - buffer.address));
  }
  return attributes;
}

cudaError_t give_default_pool(const char* name, cudaMemPool_t* pool, int device) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    return device == 0 ? answer(pool, &call.context.pools.front()) : cudaErrorInvalidDevice;
  });
}

/// Operation::write sets one of a pool's settings from `value`. Operation::read gets the setting.
cudaError_t copy_pool_setting(const char* name, cudaMemPool_t pool, cudaMemPoolAttr attribute,
                              void* value, Operation operation) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    if (pool == nullptr || value == nullptr) {
      return cudaErrorInvalidValue;
    }
    if (!pool->settings.contains(attribute)) {
      return call.unsupported(fact::UnsupportedCall::pool_statistics);
    }
    void* const setting = &pool->settings[attribute];
    const bool is_set = operation == Operation::write;
    std::memcpy(is_set ? setting : value, is_set ? value : setting,
                attribute == cudaMemPoolAttrReleaseThreshold ? sizeof(std::uint64_t) : sizeof(int));
    return cudaSuccess;
  });
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaMalloc(void** target, std::size_t bytes) {
  return submit("cudaMalloc", typed({target, bytes}));
}

cudaError_t warpdiff_cudaMallocAsync(void** target, std::size_t bytes, cudaStream_t stream) {
  return submit("cudaMallocAsync", typed({.result = target, .bytes = bytes, .is_pooled = true}),
                stream);
}

cudaError_t warpdiff_cudaMallocFromPoolAsync(void** target, std::size_t bytes, cudaMemPool_t pool,
                                             cudaStream_t stream) {
  return runtime_call("cudaMallocFromPoolAsync", [&](const RuntimeCall& call) {
    if (pool == nullptr || (pool->most_bytes != 0 && bytes > pool->most_bytes)) {
      return pool == nullptr ? cudaErrorInvalidValue : cudaErrorMemoryAllocation;
    }
    return call.context.execute(call, typed({.result = target, .bytes = bytes, .is_pooled = true}),
                                stream);
  });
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
    return is_valid ? call.context.execute(call, typed({target, bytes, MemoryKind::managed}))
                    : cudaErrorInvalidValue;
  });
}

cudaError_t warpdiff_cudaMallocHost(void** target, std::size_t bytes) {
  return submit("cudaMallocHost", typed({target, bytes, MemoryKind::pinned}));
}

cudaError_t warpdiff_cudaHostAlloc(void** target, std::size_t bytes, unsigned flags) {
  constexpr unsigned all_flags =
      cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
  // CUDA gives the same error for invalid flags as for a null pointer.
  return submit("cudaHostAlloc",
                typed({flags <= all_flags ? target : nullptr, bytes, MemoryKind::pinned, flags}));
}

cudaError_t warpdiff_cudaHostRegister(void* pointer, std::size_t bytes, unsigned flags) {
  return runtime_call("cudaHostRegister", [&](const RuntimeCall& call) {
    const Address last = address_of(pointer) + bytes - 1;
    constexpr unsigned all_flags = 2 * cudaHostRegisterReadOnly - 1;
    if (call.context.allocations.has_view_in({address_of(pointer), bytes})) {
      return cudaErrorHostMemoryAlreadyRegistered;
    }
    if (bytes == 0 || flags > all_flags || address_space::contains(last) ||
        !emu::is_mapped(address_of(pointer)) || !emu::is_mapped(last)) {
      return cudaErrorInvalidValue;
    }
    void* unused = nullptr;
    return call.context.execute(
        call, AllocateCommand{&unused, bytes, MemoryKind::registered, flags, pointer});
  });
}

cudaError_t warpdiff_cudaFree(void* pointer) {
  return submit("cudaFree", FreeCommand{pointer});
}

cudaError_t warpdiff_cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return submit("cudaFreeAsync", FreeCommand{pointer}, stream);
}

cudaError_t warpdiff_cudaFreeHost(void* pointer) {
  return submit("cudaFreeHost", FreeCommand{pointer, MemoryKind::pinned});
}

cudaError_t warpdiff_cudaHostUnregister(void* pointer) {
  return submit("cudaHostUnregister", FreeCommand{pointer, MemoryKind::registered});
}

cudaError_t warpdiff_cudaHostGetDevicePointer(void** target, void* pointer, unsigned flags) {
  return runtime_call("cudaHostGetDevicePointer", [&](const RuntimeCall& call) {
    if (flags != 0 || !is_page_locked(call.context, pointer)) {
      return cudaErrorInvalidValue;
    }
    return answer(target, pointer_at(call.context.allocations.device_address(address_of(pointer))));
  });
}

cudaError_t warpdiff_cudaHostGetFlags(unsigned* flags, void* pointer) {
  return runtime_call("cudaHostGetFlags", [&](const RuntimeCall& call) {
    if (!is_page_locked(call.context, pointer)) {
      return cudaErrorInvalidValue;
    }
    const Heap::Block& block =
        *call.context.heap.block_of(*call.context.allocations.holding(pointer));
    // With unified addressing, all page-locked memory is mapped into the device.
    return answer(flags, block.flags | cudaHostAllocMapped);
  });
}

cudaError_t warpdiff_cudaPointerGetAttributes(cudaPointerAttributes* attributes,
                                              const void* pointer) {
  return runtime_query("cudaPointerGetAttributes", [&](const RuntimeCall& call) {
    return answer(attributes, attributes_of(call.context, pointer));
  });
}

cudaError_t warpdiff_cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return runtime_call("cudaMemGetInfo", [&](const RuntimeCall& call) {
    // Either pointer may be null.
    answer(free, call.context.heap.free_device_bytes());
    answer(total, device_memory_bytes);
    return cudaSuccess;
  });
}

// The next two functions ignore their further parameters, which differ between toolkit versions.

cudaError_t warpdiff_cudaMemPrefetchAsync(const void* pointer, std::size_t bytes) {
  return placement_hint("cudaMemPrefetchAsync", pointer, bytes);
}

cudaError_t warpdiff_cudaMemAdvise(const void* pointer, std::size_t bytes) {
  return placement_hint("cudaMemAdvise", pointer, bytes);
}

cudaError_t warpdiff_cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, std::size_t bytes,
                                              unsigned /*flags*/) {
  return placement_hint("cudaStreamAttachMemAsync", pointer, bytes, stream);
}

cudaError_t warpdiff_cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return give_default_pool("cudaDeviceGetDefaultMemPool", pool, device);
}

cudaError_t warpdiff_cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return give_default_pool("cudaDeviceGetMemPool", pool, device);
}

cudaError_t warpdiff_cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return runtime_call("cudaMemPoolCreate", [&](const RuntimeCall& call) {
    if (properties == nullptr || properties->allocType == cudaMemAllocationTypeInvalid) {
      return cudaErrorInvalidValue;
    }
    call.context.pools.emplace_back().most_bytes = properties->maxSize;
    return answer(pool, &call.context.pools.back());
  });
}

cudaError_t warpdiff_cudaMemPoolDestroy(cudaMemPool_t pool) {
  return runtime_call("cudaMemPoolDestroy", [&](const RuntimeCall& call) {
    return pool == nullptr || pool == &call.context.pools.front() ? cudaErrorInvalidValue
                                                                  : cudaSuccess;
  });
}

cudaError_t warpdiff_cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t /*bytes_to_keep*/) {
  return runtime_call("cudaMemPoolTrimTo", [&](const RuntimeCall& /*call*/) {
    return pool == nullptr ? cudaErrorInvalidValue : cudaSuccess;
  });
}

cudaError_t warpdiff_cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute,
                                             void* value) {
  return copy_pool_setting("cudaMemPoolSetAttribute", pool, attribute, value, Operation::write);
}

cudaError_t warpdiff_cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute,
                                             void* value) {
  return copy_pool_setting("cudaMemPoolGetAttribute", pool, attribute, value, Operation::read);
}

}  // extern "C"

}  // namespace warpdiff::detail::harness

// Declared in emu/source/cuda/allocated_type.hpp.
namespace warpdiff::detail {

using namespace harness;

void expect_allocation(const void* target, const ElementType& type) {
  expected_allocation = {target, type};
}

}  // namespace warpdiff::detail
