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

cudaError_t handle_status(bool is_valid) {
  return is_valid ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

/// A runtime_call that fails if its event is not live.
cudaError_t event_call(const char* name, cudaEvent_t handle,
                       const std::function<cudaError_t(const RuntimeCall&, Event&)>& body) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    const auto event = call.context.streams.events.find(handle);
    return event != call.context.streams.events.end() ? body(call, event->second)
                                                      : cudaErrorInvalidResourceHandle;
  });
}

cudaError_t finish_work(const RuntimeCall& call, const Clock& work, bool only_asks) {
  if (const cudaError_t status = call.context.graphs.check_unsafe_call(call);
      status != cudaSuccess) {
    return status;
  }
  if (only_asks) {
    return call.context.queue.query(call, work) ? call.sink.errors.meet_sticky()
                                                : cudaErrorNotReady;
  }
  call.context.queue.wait(call, work);
  return call.sink.errors.meet_sticky();
}

cudaError_t finish_stream(const char* name, cudaStream_t handle, bool only_asks) {
  return stream_call(name, handle, [&](const RuntimeCall& call, const Stream& stream) {
    Graphs& graphs = call.context.graphs;
    const cudaError_t status = stream.captured.capture
                                   ? graphs.check_wait_for(call, stream.captured)
                                   : graphs.check_use_of(call, stream);
    return status != cudaSuccess
               ? status
               : finish_work(call, call.context.streams.frontier(stream), only_asks);
  });
}

cudaError_t finish_event(const char* name, cudaEvent_t handle, bool only_asks) {
  return event_call(name, handle, [&](const RuntimeCall& call, const Event& event) {
    if (event.captured.capture) {
      return call.context.graphs.check_wait_for(call, event.captured) != cudaSuccess
                 ? cudaErrorCapturedEvent
                 : cudaErrorInvalidValue;
    }
    return finish_work(call, event.clock, only_asks);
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
  return runtime_call("cudaStreamCreate", [&](const RuntimeCall& call) {
    if (stream == nullptr || flags > cudaStreamNonBlocking) {
      return cudaErrorInvalidValue;
    }
    Streams& streams = call.context.streams;
    *stream = streams.create(
        flags == cudaStreamNonBlocking ? Stream::Kind::non_blocking : Stream::Kind::blocking,
        call.context.pointer_names.of(call.site));
    streams.find(*stream)->priority = std::clamp(priority, highest_priority, 0);
    return cudaSuccess;
  });
}

cudaError_t warpdiff_cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return warpdiff_cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t warpdiff_cudaStreamCreate(cudaStream_t* stream) {
  return warpdiff_cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t warpdiff_cudaStreamDestroy(cudaStream_t stream) {
  return runtime_call("cudaStreamDestroy", [&](const RuntimeCall& call) {
    return handle_status(call.context.streams.destroy(stream));
  });
}

cudaError_t warpdiff_cudaStreamGetFlags(cudaStream_t handle, unsigned* flags) {
  return stream_call("cudaStreamGetFlags", handle, [&](const RuntimeCall&, const Stream& stream) {
    return answer(flags, stream.kind == Stream::Kind::non_blocking ? cudaStreamNonBlocking
                                                                   : cudaStreamDefault);
  });
}

cudaError_t warpdiff_cudaStreamGetPriority(cudaStream_t handle, int* priority) {
  return stream_call(
      "cudaStreamGetPriority", handle,
      [&](const RuntimeCall&, const Stream& stream) { return answer(priority, stream.priority); });
}

cudaError_t warpdiff_cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return stream_call("cudaStreamGetDevice", stream,
                     [&](const RuntimeCall&, const Stream&) { return answer(device, 0); });
}

cudaError_t warpdiff_cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return stream_call("cudaStreamGetId", stream, [&](const RuntimeCall&, const Stream&) {
    return answer(id, address_of(stream != nullptr ? stream : cudaStreamLegacy));
  });
}

/// All attributes but the priority are hints.
cudaError_t warpdiff_cudaStreamSetAttribute(cudaStream_t handle, cudaLaunchAttributeID attribute,
                                            const cudaLaunchAttributeValue* value) {
  return stream_call("cudaStreamSetAttribute", handle, [&](const RuntimeCall&, Stream& stream) {
    if (value != nullptr && attribute == cudaLaunchAttributePriority) {
      stream.priority = std::clamp(value->priority, highest_priority, 0);
    }
    return value != nullptr ? cudaSuccess : cudaErrorInvalidValue;
  });
}

cudaError_t warpdiff_cudaStreamSynchronize(cudaStream_t stream) {
  return finish_stream("cudaStreamSynchronize", stream, /*only_asks=*/false);
}

cudaError_t warpdiff_cudaStreamQuery(cudaStream_t stream) {
  return finish_stream("cudaStreamQuery", stream, /*only_asks=*/true);
}

cudaError_t warpdiff_cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t awaited, unsigned flags) {
  return stream_call("cudaStreamWaitEvent", handle, [&](const RuntimeCall& call, Stream& stream) {
    Context& context = call.context;
    const auto event = context.streams.events.find(awaited);
    if (event == context.streams.events.end() || flags > cudaEventWaitExternal) {
      return flags > cudaEventWaitExternal ? cudaErrorInvalidValue : cudaErrorInvalidResourceHandle;
    }
    if (flags == cudaEventWaitExternal) {
      return stream.captured.capture ? call.unsupported(fact::UnsupportedCall::function)
                                     : cudaErrorIllegalState;
    }
    if (stream.captured.capture || event->second.captured.capture) {
      return context.graphs.capture_wait(call, stream, event->second);
    }
    context.queue.mark(call, stream, event->second.clock);
    return context.graphs.check_use_of(call, stream);
  });
}

cudaError_t warpdiff_cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return stream_call("cudaLaunchHostFunc", stream, [&](const RuntimeCall& call, const Stream&) {
    return function == nullptr
               ? cudaErrorInvalidValue
               : call.context.execute(call, HostFunctionCommand{[=] { function(data); }}, stream);
  });
}

cudaError_t warpdiff_cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                           void* data, unsigned flags) {
  // On a GPU a kernel's fault comes too late to fail this call, and so reaches the callback.
  return runtime_query("cudaStreamAddCallback", [&](const RuntimeCall& call) {
    if (callback == nullptr || flags != 0) {
      return cudaErrorInvalidValue;
    }
    if (call.sink.errors.has_met_sticky()) {
      return call.sink.errors.sticky();
    }
    const cudaError_t sticky = call.deliver(call.sink.errors.meet_sticky());
    return call.find_stream(stream) == nullptr
               ? cudaErrorInvalidResourceHandle
               : call.context.execute(
                     call, HostFunctionCommand{[=] { callback(stream, sticky, data); }}, stream);
  });
}

cudaError_t warpdiff_cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return runtime_call("cudaEventCreate", [&](const RuntimeCall& call) {
    constexpr unsigned local_flags = cudaEventBlockingSync | cudaEventDisableTiming;
    const bool is_untimed = (flags & cudaEventDisableTiming) != 0;
    if (event == nullptr ||
        flags > (is_untimed ? local_flags | cudaEventInterprocess : local_flags)) {
      return cudaErrorInvalidValue;
    }
    *event = pointer_at<CUevent_st>(++call.context.streams.last_handle);
    call.context.streams.events[*event] = {flags};
    return cudaSuccess;
  });
}

cudaError_t warpdiff_cudaEventCreate(cudaEvent_t* event) {
  return warpdiff_cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t warpdiff_cudaEventDestroy(cudaEvent_t event) {
  return runtime_call("cudaEventDestroy", [&](const RuntimeCall& call) {
    return handle_status(call.context.streams.events.erase(event) != 0);
  });
}

cudaError_t warpdiff_cudaEventRecordWithFlags(cudaEvent_t handle, cudaStream_t in, unsigned flags) {
  return event_call("cudaEventRecord", handle, [&](const RuntimeCall& call, Event& event) {
    Stream* const stream = call.find_stream(in);
    if (stream == nullptr || flags > cudaEventRecordExternal) {
      return stream == nullptr ? cudaErrorInvalidResourceHandle : cudaErrorInvalidValue;
    }
    if (flags == cudaEventRecordExternal) {
      return stream->captured.capture ? call.unsupported(fact::UnsupportedCall::function)
                                      : cudaErrorIllegalState;
    }
    event.captured = stream->captured;
    if (!event.captured.capture) {
      event.recorded = std::chrono::steady_clock::now();
      event.clock = call.context.queue.mark(call, *stream);
    }
    return call.context.graphs.check_use_of(call, *stream);
  });
}

cudaError_t warpdiff_cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return warpdiff_cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t warpdiff_cudaEventQuery(cudaEvent_t event) {
  return finish_event("cudaEventQuery", event, /*only_asks=*/true);
}

cudaError_t warpdiff_cudaEventSynchronize(cudaEvent_t event) {
  return finish_event("cudaEventSynchronize", event, /*only_asks=*/false);
}

cudaError_t warpdiff_cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return runtime_call("cudaEventElapsedTime", [&](const RuntimeCall& call) {
    const auto time_of = [&](cudaEvent_t handle) {
      const auto event = call.context.streams.events.find(handle);
      const bool is_timed = event != call.context.streams.events.end() &&
                            (event->second.flags & cudaEventDisableTiming) == 0;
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
