#pragma once

#include <driver_types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/findings/facts/host.hpp"
#include "harness/context/call_site.hpp"

namespace warpdiff::detail::harness {

/// A number for the calling thread that is never reused. A new thread may get the std::thread::id
/// of a thread that has ended, and would then inherit that thread's errors and default stream.
std::uint64_t thread_number();

/// The name of an error's enumerator, such as "cudaErrorIllegalAddress".
const char* error_name(cudaError_t code);
/// The text that cudaGetErrorString gives.
const char* error_description(cudaError_t code);

/// An error that a call or a launch gave.
struct RaisedError {
  cudaError_t code = cudaSuccess;
  fact::UncheckedError::Source source{};
  /// The name of the runtime function or of the kernel.
  std::string name;
  CallSite site;
  /// An index into the report's launches.
  std::optional<std::size_t> launch;
  /// The first call that returned this error, if the program dropped that call's result.
  std::optional<CallSite> dropped_at;
};

/// CUDA's error state as a program sees it, and the errors that the program has not yet checked.
class ErrorState {
 public:
  /// Makes the error the calling thread's last error, and expects the program to check it.
  void raise(const RaisedError& error);
  /// Counts the error as unchecked until a call returns it to the program.
  void expect_check(const RaisedError& error) { unchecked_.try_emplace(error.code, error); }
  /// Clears the errors that cudaDeviceReset clears.
  void reset();

  /// Records a kernel's fault. From now on, every call that needs the GPU fails with this code.
  void set_sticky(cudaError_t code) { sticky_ = code; }
  [[nodiscard]] cudaError_t sticky() const { return sticky_; }
  /// Returns the sticky error to a call that needs the GPU. As on a GPU, cudaGetLastError gives the
  /// sticky error only after such a call.
  cudaError_t meet_sticky();
  [[nodiscard]] bool has_met_sticky() const { return is_sticky_met_; }
  [[nodiscard]] cudaError_t peek_last() const;
  cudaError_t take_last();

  /// Records that a call returns a status. An error then counts as checked, unless drop() follows.
  void deliver(cudaError_t status, const CallSite& site);
  /// Records that the program ignored the status that this thread's latest call returned.
  void drop(cudaError_t status);
  /// Whether any call has returned an error to the program.
  [[nodiscard]] bool has_delivered() const { return has_delivered_; }
  /// The earliest unchecked error of each code.
  [[nodiscard]] const std::map<cudaError_t, RaisedError>& unchecked() const { return unchecked_; }

 private:
  cudaError_t sticky_ = cudaSuccess;
  bool is_sticky_met_ = false;
  bool has_delivered_ = false;
  /// Each thread's last error, by thread number.
  std::map<std::uint64_t, cudaError_t> last_;
  std::map<cudaError_t, RaisedError> unchecked_;
  /// The error that each thread's latest failed call returned, kept in case the thread drops it.
  std::map<std::uint64_t, RaisedError> delivered_;
};

}  // namespace warpdiff::detail::harness
