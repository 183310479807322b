// The runtime API's streams and events.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "harness/cudart/runtime_call.hpp"
#include "harness/cudart/streams.hpp"

namespace warpdiff::detail {
namespace {

constexpr int highest_priority = -5;

struct Stream {
  unsigned flags = 0;
  int priority = 0;
};

struct Event {
  unsigned flags = 0;
  std::optional<std::chrono::steady_clock::time_point> recorded;
};

/// No handle is given twice, so one that was destroyed stays recognisable.
template <class Handle, class Object>
class Handles {
 public:
  static Handles& all() {
    static auto& handles = *new Handles;
    return handles;
  }

  cudaError_t make(Handle* handle, const Object& object) {
    if (handle == nullptr) {
      return cudaErrorInvalidValue;
    }
    *handle = reinterpret_cast<Handle>(++last_);  // NOLINT(performance-no-int-to-ptr)
    objects_.emplace(*handle, object);
    return cudaSuccess;
  }

  cudaError_t destroy(Handle handle) {
    return objects_.erase(handle) != 0 ? cudaSuccess : cudaErrorInvalidResourceHandle;
  }

  /// Null if there is none.
  Object* find(Handle handle) {
    const auto found = objects_.find(handle);
    return found != objects_.end() ? &found->second : nullptr;
  }

 private:
  std::map<Handle, Object> objects_;
  /// Well above the default streams' handles.
  std::uintptr_t last_ = 0x1000;
};

using Streams = Handles<cudaStream_t, Stream>;
using Events = Handles<cudaEvent_t, Event>;

cudaError_t nothing_to_do(const Stream& /*stream*/) {
  return cudaSuccess;
}

cudaError_t stream_call(const char* name, cudaStream_t handle,
                        const std::function<cudaError_t(const Stream&)>& body = nothing_to_do) {
  return runtime_call(name, [&](const RuntimeCall&) {
    if (!is_live_stream(handle)) {
      return cudaErrorInvalidResourceHandle;
    }
    const Stream* stream = Streams::all().find(handle);
    return body(stream != nullptr ? *stream : Stream{});
  });
}

cudaError_t status_of(cudaEvent_t event) {
  return Events::all().find(event) != nullptr ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

}  // namespace

bool is_live_stream(cudaStream_t stream) {
  return stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread ||
         Streams::all().find(stream) != nullptr;
}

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
  return runtime_call("cudaStreamCreate", [&](const RuntimeCall&) {
    return flags > cudaStreamNonBlocking
               ? cudaErrorInvalidValue
               : Streams::all().make(stream, {flags, std::clamp(priority, highest_priority, 0)});
  });
}

cudaError_t warpdiff_cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return warpdiff_cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t warpdiff_cudaStreamCreate(cudaStream_t* stream) {
  return warpdiff_cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t warpdiff_cudaStreamDestroy(cudaStream_t stream) {
  return runtime_call("cudaStreamDestroy",
                      [&](const RuntimeCall&) { return Streams::all().destroy(stream); });
}

cudaError_t warpdiff_cudaStreamGetFlags(cudaStream_t handle, unsigned* flags) {
  return stream_call("cudaStreamGetFlags", handle,
                     [&](const Stream& stream) { return answer(flags, stream.flags); });
}

cudaError_t warpdiff_cudaStreamGetPriority(cudaStream_t handle, int* priority) {
  return stream_call("cudaStreamGetPriority", handle,
                     [&](const Stream& stream) { return answer(priority, stream.priority); });
}

cudaError_t warpdiff_cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return stream_call("cudaStreamGetDevice", stream,
                     [&](const Stream&) { return answer(device, 0); });
}

cudaError_t warpdiff_cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return stream_call("cudaStreamIsCapturing", stream,
                     [&](const Stream&) { return answer(status, cudaStreamCaptureStatusNone); });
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
  return stream_call("cudaStreamWaitEvent", stream,
                     [&](const Stream&) { return status_of(event); });
}

// Host functions run outside the call, since they may wait for a thread that is making another.

cudaError_t warpdiff_cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  const cudaError_t status = stream_call("cudaLaunchHostFunc", stream, [&](const Stream&) {
    return function != nullptr ? cudaSuccess : cudaErrorInvalidValue;
  });
  if (status == cudaSuccess) {
    function(data);
  }
  return status;
}

cudaError_t warpdiff_cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                           void* data, unsigned flags) {
  // Unlike a host function, a callback is run after a fault, and told of it.
  cudaError_t told = cudaSuccess;
  const cudaError_t status = runtime_query("cudaStreamAddCallback", [&](const RuntimeCall& call) {
    if (callback == nullptr || flags != 0) {
      return cudaErrorInvalidValue;
    }
    told = call.give(call.observation.errors().meet_sticky());
    return is_live_stream(stream) ? cudaSuccess : cudaErrorInvalidResourceHandle;
  });
  if (status == cudaSuccess) {
    callback(stream, told, data);
  }
  return status;
}

cudaError_t warpdiff_cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return runtime_call("cudaEventCreate",
                      [&](const RuntimeCall&) { return Events::all().make(event, {flags}); });
}

cudaError_t warpdiff_cudaEventCreate(cudaEvent_t* event) {
  return warpdiff_cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t warpdiff_cudaEventDestroy(cudaEvent_t event) {
  return runtime_call("cudaEventDestroy",
                      [&](const RuntimeCall&) { return Events::all().destroy(event); });
}

cudaError_t warpdiff_cudaEventRecord(cudaEvent_t handle, cudaStream_t stream) {
  return stream_call("cudaEventRecord", stream, [&](const Stream&) {
    if (Event* event = Events::all().find(handle)) {
      event->recorded = std::chrono::steady_clock::now();
    }
    return status_of(handle);
  });
}

cudaError_t warpdiff_cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream,
                                              unsigned /*flags*/) {
  return warpdiff_cudaEventRecord(event, stream);
}

cudaError_t warpdiff_cudaEventQuery(cudaEvent_t event) {
  return runtime_call("cudaEventQuery", [&](const RuntimeCall&) { return status_of(event); });
}

cudaError_t warpdiff_cudaEventSynchronize(cudaEvent_t event) {
  return runtime_call("cudaEventSynchronize", [&](const RuntimeCall&) { return status_of(event); });
}

cudaError_t warpdiff_cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return runtime_call("cudaEventElapsedTime", [&](const RuntimeCall&) {
    const auto time_of = [](cudaEvent_t handle) {
      const Event* event = Events::all().find(handle);
      const bool is_timed = event != nullptr && (event->flags & cudaEventDisableTiming) == 0;
      return is_timed ? event->recorded : std::nullopt;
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

}  // namespace warpdiff::detail
