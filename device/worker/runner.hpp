#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/os/files.hpp"
#include "device/gpu.hpp"
#include "device/protocol/messages.hpp"
#include "device/worker/driver.hpp"
#include "device/worker/gpu_memory.hpp"
#include "device/worker/module.hpp"

namespace warpdiff::detail::device {

/// Captures standard output, where the driver writes what kernels print. Silences standard error,
/// where the driver writes a line for every thread whose assert failed.
class CapturedOutput {
 public:
  CapturedOutput();

  /// What was printed since the last call, cut off after 1 MiB.
  std::string take();

 private:
  FileDescriptor file_;
};

/// Runs requests on the GPU. Calls throw Error if the GPU cannot do what is asked. A kernel's fault
/// or time-out is not an error, and is reported in the outcome.
class Runner {
 public:
  Runner(const Driver& driver, CapturedOutput& output);

  [[nodiscard]] const GpuIdentity& identity() const { return context_.identity; }
  /// Must not be called again after an answer for which ends_worker() is true.
  GpuAnswer run(const Request& request);

 private:
  /// The GPU address of each of a request's regions, or 0 for a region that is not on the GPU.
  using Addresses = std::vector<Address>;

  GpuAnswer run_as_given(const Request& request);
  Module& module_for(const Request& request);
  void prepare_memory(const Request& request, const Addresses& addresses, Module& module);
  /// After a completed run, adds its result and any guard damage to the outcome.
  void take_result(const Request& request, const Addresses& addresses, Module& module,
                   GpuOutcome& outcome);

  const Driver& driver_;
  CapturedOutput& output_;
  GpuContext context_;
  BufferSpace buffers_;
  Copier copier_;
  Precompiler precompiler_;
  std::map<std::uint64_t, Module> modules_;
};

}  // namespace warpdiff::detail::device
