#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/os/loaded_file.hpp"
#include "core/os/signals.hpp"
#include "harness/context/context.hpp"

namespace warpdiff::detail::harness {

/// While it lives, a HostWatch reports host code that bypasses the runtime API: code that touches
/// device memory, that gives device memory to free(), or that calls into a shared library with a
/// CUDA runtime of its own. It also checks the accesses of host_accesses.hpp. The code then goes
/// on.
///
/// Make and destroy it under a ContextLock. If a HostWatch already exists, a new one does nothing.
class HostWatch {
 public:
  explicit HostWatch(Context& context);
  HostWatch(const HostWatch&) = delete;
  HostWatch& operator=(const HostWatch&) = delete;
  ~HostWatch();

 private:
  static bool on_segfault(const Signal& signal);
  /// Reports a call into a blocked library and unblocks it. Returns false for any other address.
  bool unblock_library(ReportSink& sink, Address instruction, const CallSite& site) const;

  Context& context_;
  /// The libraries whose code has been made non-executable, so that a call into one faults.
  std::vector<LoadedFile> blocked_;
  std::optional<SignalHandler> handler_;
  std::optional<SignalHandler> step_handler_;
};

/// Chooses the runtime for code that the compile step did not see: plain C++ sources, and objects
/// that nvcc built. If the program holds kernels that nvcc built, such code calls the real runtime
/// unless `is_observed` is true. In any other program it always calls warpdiff's runtime.
void route_foreign_calls(bool is_observed);

/// The real runtime's function of this name, if route_foreign_calls() may choose it. Otherwise 0.
Address real_function(std::string_view symbol);

}  // namespace warpdiff::detail::harness
