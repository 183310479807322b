#include "harness/cudart/runtime_call.hpp"

#include "emu/source/cuda/launches.hpp"

namespace warpdiff::detail::harness {
namespace {

cudaError_t run_body(const RuntimeCall& call, const CallBody& body) {
  const cudaError_t status = body(call);
  if (status != cudaSuccess && status != cudaErrorNotReady) {
    call.sink.errors.raise({status, fact::UncheckedError::runtime_call, call.name, call.site});
  }
  // The body may have opened pages, to use them itself.
  call.context.races.protect_pages();
  return status == cudaErrorNotReady ? status : call.deliver(status);
}

}  // namespace

cudaError_t runtime_call(const char* name, const CallBody& body) {
  const RuntimeCall call(name);
  if (Queue::is_in_host_function()) {
    return run_body(call, [](const RuntimeCall&) { return cudaErrorNotPermitted; });
  }
  const cudaError_t sticky = call.sink.errors.meet_sticky();
  if (sticky == cudaSuccess) {
    return run_body(call, body);
  }
  call.sink.refuse_call();
  return call.deliver(sticky);
}

cudaError_t runtime_query(const char* name, const CallBody& body) {
  return run_body(RuntimeCall(name), body);
}

cudaError_t submit(const char* name, const Command& command, std::optional<cudaStream_t> stream) {
  return runtime_call(
      name, [&](const RuntimeCall& call) { return call.context.execute(call, command, stream); });
}

cudaError_t stream_call(const char* name, cudaStream_t handle,
                        const std::function<cudaError_t(const RuntimeCall&, Stream&)>& body) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    Stream* const stream = call.find_stream(handle);
    return stream != nullptr ? body(call, *stream) : cudaErrorInvalidResourceHandle;
  });
}

extern "C" {

const char* warpdiff_cudaGetErrorName(cudaError_t code) {
  return error_name(code);
}

const char* warpdiff_cudaGetErrorString(cudaError_t code) {
  return error_description(code);
}

cudaError_t warpdiff_cudaGetLastError() {
  const RuntimeCall call("cudaGetLastError");
  return call.deliver(call.sink.errors.take_last());
}

cudaError_t warpdiff_cudaPeekAtLastError() {
  const RuntimeCall call("cudaPeekAtLastError");
  return call.deliver(call.sink.errors.peek_last());
}

}  // extern "C"

}  // namespace warpdiff::detail::harness

void warpdiff::detail::operator,(cudaError_t status, Dropped /*unused*/) {
  if (status != cudaSuccess) {
    harness::ContextLock().context.sink().errors.drop(status);
  }
}
