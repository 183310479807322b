// The runtime API's functions that copy and set memory.

#include <cuda_runtime_api.h>

#include "harness/cudart/memory/copies.hpp"
#include "harness/cudart/memory/stream_ordered.hpp"

namespace warpdiff::detail {
namespace {

CallBody copying(Rows destination, Rows source, cudaExtent extent, cudaMemcpyKind kind) {
  return
      [=](const RuntimeCall& call) { return copy_memory(call, destination, source, extent, kind); };
}

CallBody setting(Rows destination, cudaExtent extent, int value) {
  return [=](const RuntimeCall& call) { return set_memory(call, destination, extent, value); };
}

Rows rows_at(const cudaPitchedPtr& memory, const cudaPos& position = {}) {
  const std::size_t offset = (position.z * memory.ysize + position.y) * memory.pitch + position.x;
  return {pointer_at(address_of(memory.ptr) + offset), memory.pitch, memory.ysize};
}

CallBody copying(const cudaMemcpy3DParms* copy) {
  return [=](const RuntimeCall& call) {
    if (copy == nullptr) {
      return cudaErrorInvalidValue;
    }
    // An array's own handle may be null, since the call that should have made it was left out.
    if (copy->srcPtr.pitch == 0 || copy->dstPtr.pitch == 0) {
      return call.unsupported("a copy to or from a cudaArray");
    }
    return copy_memory(call, rows_at(copy->dstPtr, copy->dstPos),
                       rows_at(copy->srcPtr, copy->srcPos), copy->extent, copy->kind);
  };
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaMemcpy(void* destination, const void* source, std::size_t bytes,
                                cudaMemcpyKind kind) {
  return runtime_call("cudaMemcpy", copying({destination}, {source}, one_row(bytes), kind));
}

cudaError_t warpdiff_cudaMemcpyAsync(void* destination, const void* source, std::size_t bytes,
                                     cudaMemcpyKind kind, cudaStream_t stream) {
  return stream_ordered_call("cudaMemcpyAsync", stream,
                             copying({destination}, {source}, one_row(bytes), kind));
}

cudaError_t warpdiff_cudaMemcpy2D(void* destination, std::size_t destination_pitch,
                                  const void* source, std::size_t source_pitch, std::size_t width,
                                  std::size_t height, cudaMemcpyKind kind) {
  return runtime_call("cudaMemcpy2D", copying({destination, destination_pitch},
                                              {source, source_pitch}, {width, height, 1}, kind));
}

cudaError_t warpdiff_cudaMemcpy2DAsync(void* destination, std::size_t destination_pitch,
                                       const void* source, std::size_t source_pitch,
                                       std::size_t width, std::size_t height, cudaMemcpyKind kind,
                                       cudaStream_t stream) {
  return stream_ordered_call(
      "cudaMemcpy2DAsync", stream,
      copying({destination, destination_pitch}, {source, source_pitch}, {width, height, 1}, kind));
}

cudaError_t warpdiff_cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return runtime_call("cudaMemcpy3D", copying(copy));
}

cudaError_t warpdiff_cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return stream_ordered_call("cudaMemcpy3DAsync", stream, copying(copy));
}

cudaError_t warpdiff_cudaMemset(void* destination, int value, std::size_t bytes) {
  return runtime_call("cudaMemset", setting({destination}, one_row(bytes), value));
}

cudaError_t warpdiff_cudaMemsetAsync(void* destination, int value, std::size_t bytes,
                                     cudaStream_t stream) {
  return stream_ordered_call("cudaMemsetAsync", stream,
                             setting({destination}, one_row(bytes), value));
}

cudaError_t warpdiff_cudaMemset2D(void* destination, std::size_t pitch, int value,
                                  std::size_t width, std::size_t height) {
  return runtime_call("cudaMemset2D", setting({destination, pitch}, {width, height, 1}, value));
}

cudaError_t warpdiff_cudaMemset2DAsync(void* destination, std::size_t pitch, int value,
                                       std::size_t width, std::size_t height, cudaStream_t stream) {
  return stream_ordered_call("cudaMemset2DAsync", stream,
                             setting({destination, pitch}, {width, height, 1}, value));
}

cudaError_t warpdiff_cudaMemset3D(cudaPitchedPtr destination, int value, cudaExtent extent) {
  return runtime_call("cudaMemset3D", setting(rows_at(destination), extent, value));
}

cudaError_t warpdiff_cudaMemset3DAsync(cudaPitchedPtr destination, int value, cudaExtent extent,
                                       cudaStream_t stream) {
  return stream_ordered_call("cudaMemset3DAsync", stream,
                             setting(rows_at(destination), extent, value));
}

/// It gives no status, so the fallback for what is not supported cannot stand in for it.
cudaChannelFormatDesc warpdiff_cudaCreateChannelDesc(int x, int y, int z, int w,
                                                     cudaChannelFormatKind format) {
  return {x, y, z, w, format};
}

}  // extern "C"

}  // namespace warpdiff::detail
