#pragma once

#include "harness/cudart/runtime_call.hpp"
#include "harness/cudart/streams.hpp"

namespace warpdiff::detail {

/// As runtime_call, for a function that takes a stream. Its work is done at once.
inline cudaError_t stream_ordered_call(const char* name, cudaStream_t stream,
                                       const CallBody& body) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    if (is_live_stream(stream)) {
      return body(call);
    }
    if (!call.observation.has_gaps()) {
      call.report({.kind = Kind::invalid_copy,
                   .fact = std::string(name) +
                           " is given a stream that was never made, or has been destroyed",
                   .help = "destroy a stream after its last use"});
    }
    return cudaErrorInvalidResourceHandle;
  });
}

}  // namespace warpdiff::detail
