#pragma once

// warpdiff's own version of CUDA's runtime API. The compile step renames each call of `cudaX` to
// `warpdiff_cudaX`, and the files named *_calls.cpp define those functions. Each function wraps its
// work in one of the helpers below. A function that has no definition is reported as unsupported.

#include <cuda_runtime_api.h>

#include <functional>

#include "harness/context/context.hpp"

namespace warpdiff::detail::harness {

using CallBody = std::function<cudaError_t(const RuntimeCall&)>;

/// Runs the body of a runtime function. If the body fails, its status becomes the thread's last
/// error. After a kernel's fault, this skips the body and returns the sticky error.
cudaError_t runtime_call(const char* name, const CallBody& body);
/// Like runtime_call, for a function that does not need the GPU and so still works after a fault.
cudaError_t runtime_query(const char* name, const CallBody& body);
/// A runtime_call that only executes one command.
cudaError_t submit(const char* name, const Command& command,
                   std::optional<cudaStream_t> stream = std::nullopt);
/// A runtime_call that fails if its stream is not live.
cudaError_t stream_call(const char* name, cudaStream_t handle,
                        const std::function<cudaError_t(const RuntimeCall&, Stream&)>& body);

/// Absent for null, and for a function that neither the compile step nor nvcc made known. This may
/// call `function`, which may be any of the user's code, so the ContextLock must not be held.
std::optional<emu::KernelIdentity> identify_kernel(const void* function);
/// Copies a launch's arguments into a request that has its identity. False if one is missing.
bool add_arguments(LaunchRequest& request, const void* function, void** values);

/// Stores a value in a call's output parameter. As in CUDA, a null `place` is an error.
template <class T, class Value>
cudaError_t answer(T* place, const Value& value) {
  if (place == nullptr) {
    return cudaErrorInvalidValue;
  }
  *place = static_cast<T>(value);
  return cudaSuccess;
}

}  // namespace warpdiff::detail::harness
