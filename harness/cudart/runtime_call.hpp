#pragma once

#include <driver_types.h>

#include <functional>
#include <mutex>
#include <string>

#include "core/findings/diagnostic.hpp"

#include "harness/context/call_site.hpp"
#include "harness/cudart/observation.hpp"

namespace warpdiff::detail {

/// One call of CUDA's runtime API, or one launch. Those of all host threads take turns.
struct RuntimeCall {
  explicit RuntimeCall(std::string call_name, const CallSite& call_site = CallSite::here());

  /// Adds a finding. Unless it has accesses, it is placed at the line of the call.
  void report(Diagnostic finding) const;
  /// Makes the verdict inconclusive, and lets the program go on: it gives cudaSuccess.
  /// `what` is a noun phrase such as "`cudaGraphCreate`".
  [[nodiscard]] cudaError_t unsupported(const std::string& what) const;
  /// Hands a status to the program.
  [[nodiscard]] cudaError_t give(cudaError_t status) const;

  const std::unique_lock<std::recursive_mutex> turn;
  Observation& observation;
  const std::string name;
  const CallSite site;
};

using CallBody = std::function<cudaError_t(const RuntimeCall&)>;

/// The whole of a runtime function. After a fault it gives the sticky error and leaves `body` out.
/// A failure becomes the thread's last error.
cudaError_t runtime_call(const char* name, const CallBody& body);

/// The same for a function that needs no context, and so still works after a fault.
cudaError_t runtime_query(const char* name, const CallBody& body);

/// Stores a call's answer, as CUDA does: nowhere to put it is an error.
template <class T, class Value>
cudaError_t answer(T* place, const Value& value) {
  if (place == nullptr) {
    return cudaErrorInvalidValue;
  }
  *place = static_cast<T>(value);
  return cudaSuccess;
}

}  // namespace warpdiff::detail
