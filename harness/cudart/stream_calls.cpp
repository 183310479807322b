// The runtime API's streams and events.

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <optional>

#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr int highest_priority = -5;

template <class Handle, class Object>
cudaError_t create(const char* name, std::map<Handle, Object> Context::*table, Handle* handle,
                   const Object& object) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    if (handle == nullptr) {
      return cudaErrorInvalidValue;
    }
    *handle = static_cast<Handle>(pointer_at<void>(++call.context.last_handle));
    (call.context.*table).emplace(*handle, object);
    return cudaSuccess;
  });
}

cudaError_t handle_status(bool is_valid) {
  return is_valid ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

/// A runtime_call that fails if its stream is not live. `body` is optional.
cudaError_t stream_call(const char* name, cudaStream_t handle,
                        const std::function<cudaError_t(Context&, const Stream&)>& body = {}) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    Context& context = call.context;
    if (!body || !context.is_live_stream(handle)) {
      return handle_status(context.is_live_stream(handle));
    }
    return body(context, context.streams.contains(handle) ? context.streams.at(handle) : Stream{});
  });
}

cudaError_t check_event(const char* name, cudaEvent_t event) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    return handle_status(call.context.events.contains(event));
  });
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return runtime_call("cudaDeviceGetStreamPriorityRange", [&](const RuntimeCall&) {
    answer(least, 0);
    answer(greatest, highest_priority);
    return cudaSuccess;
  });
}

cudaError_t warpdiff_cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags,
                                                  int priority) {
  // CUDA gives the same error for invalid flags as for a null pointer.
  return create("cudaStreamCreate", &Context::streams,
                flags > cudaStreamNonBlocking ? nullptr : stream,
                Stream{flags, std::clamp(priority, highest_priority, 0)});
}

cudaError_t warpdiff_cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return warpdiff_cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t warpdiff_cudaStreamCreate(cudaStream_t* stream) {
  return warpdiff_cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t warpdiff_cudaStreamDestroy(cudaStream_t stream) {
  return runtime_call("cudaStreamDestroy", [&](const RuntimeCall& call) {
    return handle_status(call.context.streams.erase(stream) != 0);
  });
}

cudaError_t warpdiff_cudaStreamGetFlags(cudaStream_t handle, unsigned* flags) {
  return stream_call("cudaStreamGetFlags", handle,
                     [&](Context&, const Stream& stream) { return answer(flags, stream.flags); });
}

cudaError_t warpdiff_cudaStreamGetPriority(cudaStream_t handle, int* priority) {
  return stream_call("cudaStreamGetPriority", handle, [&](Context&, const Stream& stream) {
    return answer(priority, stream.priority);
  });
}

cudaError_t warpdiff_cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return stream_call("cudaStreamGetDevice", stream,
                     [&](Context&, const Stream&) { return answer(device, 0); });
}

cudaError_t warpdiff_cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return stream_call("cudaStreamGetId", stream, [&](Context&, const Stream&) {
    return answer(id, address_of(stream != nullptr ? stream : cudaStreamLegacy));
  });
}

cudaError_t warpdiff_cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return stream_call("cudaStreamIsCapturing", stream, [&](Context&, const Stream&) {
    return answer(status, cudaStreamCaptureStatusNone);
  });
}

cudaError_t warpdiff_cudaStreamSetAttribute(cudaStream_t stream, cudaLaunchAttributeID /*hint*/,
                                            const cudaLaunchAttributeValue* /*value*/) {
  return stream_call("cudaStreamSetAttribute", stream);
}

cudaError_t warpdiff_cudaStreamSynchronize(cudaStream_t stream) {
  return stream_call("cudaStreamSynchronize", stream);
}

cudaError_t warpdiff_cudaStreamQuery(cudaStream_t stream) {
  return stream_call("cudaStreamQuery", stream);
}

cudaError_t warpdiff_cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                         unsigned /*flags*/) {
  return stream_call("cudaStreamWaitEvent", stream, [&](Context& context, const Stream&) {
    return handle_status(context.events.contains(event));
  });
}

// Host functions and callbacks run after the ContextLock is released, since they may wait for
// another thread that is making a call.

cudaError_t warpdiff_cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  const cudaError_t status =
      stream_call("cudaLaunchHostFunc", stream, [&](Context&, const Stream&) {
        return function != nullptr ? cudaSuccess : cudaErrorInvalidValue;
      });
  if (status == cudaSuccess) {
    function(data);
  }
  return status;
}

cudaError_t warpdiff_cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                           void* data, unsigned flags) {
  // Unlike a host function, a callback still runs after a kernel's fault, and is given the error.
  cudaError_t sticky = cudaSuccess;
  const cudaError_t status = runtime_query("cudaStreamAddCallback", [&](const RuntimeCall& call) {
    if (callback == nullptr || flags != 0) {
      return cudaErrorInvalidValue;
    }
    sticky = call.deliver(call.sink.errors.meet_sticky());
    return handle_status(call.context.is_live_stream(stream));
  });
  if (status == cudaSuccess) {
    callback(stream, sticky, data);
  }
  return status;
}

cudaError_t warpdiff_cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return create("cudaEventCreate", &Context::events, event, Event{flags});
}

cudaError_t warpdiff_cudaEventCreate(cudaEvent_t* event) {
  return warpdiff_cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t warpdiff_cudaEventDestroy(cudaEvent_t event) {
  return runtime_call("cudaEventDestroy", [&](const RuntimeCall& call) {
    return handle_status(call.context.events.erase(event) != 0);
  });
}

cudaError_t warpdiff_cudaEventRecord(cudaEvent_t handle, cudaStream_t stream) {
  return stream_call("cudaEventRecord", stream, [&](Context& context, const Stream&) {
    if (!context.events.contains(handle)) {
      return cudaErrorInvalidResourceHandle;
    }
    context.events.at(handle).recorded = std::chrono::steady_clock::now();
    return cudaSuccess;
  });
}

cudaError_t warpdiff_cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream,
                                              unsigned /*flags*/) {
  return warpdiff_cudaEventRecord(event, stream);
}

cudaError_t warpdiff_cudaEventQuery(cudaEvent_t event) {
  return check_event("cudaEventQuery", event);
}

cudaError_t warpdiff_cudaEventSynchronize(cudaEvent_t event) {
  return check_event("cudaEventSynchronize", event);
}

cudaError_t warpdiff_cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return runtime_call("cudaEventElapsedTime", [&](const RuntimeCall& call) {
    const auto time_of = [&](cudaEvent_t handle) {
      const auto event = call.context.events.find(handle);
      const bool is_timed =
          event != call.context.events.end() && (event->second.flags & cudaEventDisableTiming) == 0;
      return is_timed ? event->second.recorded : std::nullopt;
    };
    const auto from = time_of(start);
    const auto to = time_of(end);
    if (!from || !to) {
      return cudaErrorInvalidResourceHandle;
    }
    return answer(milliseconds, std::chrono::duration<float, std::milli>(*to - *from).count());
  });
}

}  // extern "C"

}  // namespace warpdiff::detail::harness
