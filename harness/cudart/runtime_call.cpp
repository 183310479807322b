#include "harness/cudart/runtime_call.hpp"

#include "emu/source/cuda/launches.hpp"

namespace warpdiff::detail::harness {
namespace {

cudaError_t run_body(const RuntimeCall& call, const CallBody& body) {
  const cudaError_t status = body(call);
  if (status != cudaSuccess) {
    call.sink.errors.raise({status, fact::UncheckedError::runtime_call, call.name, call.site});
  }
  return call.deliver(status);
}

}  // namespace

cudaError_t runtime_call(const char* name, const CallBody& body) {
  const RuntimeCall call(name);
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

cudaError_t submit(const char* name, const Command& command, cudaStream_t stream) {
  return runtime_call(
      name, [&](const RuntimeCall& call) { return call.context.execute(call, command, stream); });
}

extern "C" {

/// Stands in for every toolkit function that warpdiff lacks. All the toolkit's libraries return 0
/// for success, so cudaSuccess suits each of them.
cudaError_t warpdiff_missing_function(const char* name) {
  return runtime_query(name, [&](const RuntimeCall& call) {
    return call.unsupported(fact::UnsupportedCall::function);
  });
}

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
