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

namespace warpdiff::detail {

/// Takes over standard output, where the driver writes what kernels print, and silences standard
/// error, where it writes a line for every thread whose assert failed.
class CapturedOutput {
 public:
  CapturedOutput();

  /// What was printed since the last call, cut off after 1 MiB.
  std::string take();

 private:
  FileDescriptor file_;
};

/// Runs requests on the GPU. Calls throw Error where the GPU cannot do what is asked; what a kernel
/// does wrong is an outcome.
class Runner {
 public:
  Runner(const Driver& driver, CapturedOutput& output);

  [[nodiscard]] const GpuIdentity& identity() const { return context_.identity; }
  /// Must not be called again after an answer that ends_worker().
  GpuAnswer run(const Request& request);

 private:
  /// Where each of a request's regions lies; 0 for one that is not on the GPU.
  using Addresses = std::vector<Address>;

  Module& module_for(const Request& request);
  void prepare_memory(const Request& request, const Addresses& addresses, Module& module);
  /// Gives the limit that it replaces, or nothing if it leaves the limit as it is.
  [[nodiscard]] std::optional<std::size_t> raise_stack_limit(std::size_t bytes) const;
  void poison_shared_memory(Module& module) const;
  /// Gives nothing if the time ran out.
  [[nodiscard]] std::optional<CUresult> wait(double timeout) const;
  /// Notes in the outcome how a run ended.
  void execute(const Request& request, Module& module, GpuOutcome& outcome);
  /// The result shares with `likely` the chunks that are equal.
  Memory read_result(const Addresses& addresses, const Memory& likely);
  /// Notes in the outcome, and in what the buffers hold, what a run that completed has left.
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

}  // namespace warpdiff::detail
