#pragma once

#include <driver_types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/context/call_site.hpp"

namespace warpdiff::detail {

/// Such as "cudaErrorIllegalAddress".
const char* error_name(cudaError_t code);

/// An error, and where it came from.
struct Failure {
  cudaError_t code = cudaSuccess;
  /// As a noun phrase: "`cudaMemcpy`".
  std::string source;
  CallSite site;
  /// Index into the report's launches.
  std::optional<std::size_t> launch;
  /// The first call that gave it to the program, which dropped it.
  std::optional<CallSite> dropped_at;
};

/// CUDA's errors as a program sees them, and those that it has not looked at.
class Errors {
 public:
  using ThreadNumber = std::uint64_t;

  /// Makes it the calling thread's last error.
  void raise(const Failure& failure);
  /// A fault: every call that needs the GPU fails from now on. As on a GPU, the thread's last error
  /// tells of it only once such a call was made.
  void poison(cudaError_t code);
  /// Holds the program to looking at an error.
  void expect_check(const Failure& failure);
  /// As cudaDeviceReset does.
  void reset();

  [[nodiscard]] cudaError_t sticky() const { return sticky_; }
  /// sticky(), for a call that meets it.
  cudaError_t meet_sticky();
  [[nodiscard]] cudaError_t peek_last() const;
  cudaError_t take_last();

  /// The program is given a status. It counts as checked, unless drop() follows.
  void hand_over(cudaError_t status, const CallSite& site);
  void drop(cudaError_t status);
  [[nodiscard]] bool was_told() const { return was_told_; }
  [[nodiscard]] std::vector<Failure> unchecked() const;

 private:
  cudaError_t sticky_ = cudaSuccess;
  bool is_sticky_met_ = false;
  bool was_told_ = false;
  std::map<ThreadNumber, cudaError_t> last_;
  /// The earliest of each code.
  std::map<cudaError_t, Failure> unchecked_;
  /// What each thread's latest failed call took from those.
  std::map<ThreadNumber, Failure> handed_over_;
};

}  // namespace warpdiff::detail
