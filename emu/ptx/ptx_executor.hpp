#pragma once

// The PTX executor runs a kernel from the PTX that nvcc made, a warp at a time.
//
//   loaded_module.hpp  parses a build's PTX once, and gives its variables and functions addresses.
//   decoder.hpp        turns a function into a list of instructions (program.hpp).
//   ptx_block.hpp      runs a block's warps. Each *_steps.cpp has one family of instructions.
//   arithmetic/        has the instructions that only compute.
//   asynchronous/      has copies, wgmma, mbarriers, named barriers and clusters.
//   unset.hpp          follows unset bits through registers.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "emu/engine/engine.hpp"

namespace warpdiff::detail::emu {

class LoadedModule;

/// Whether a word is the address of a function or a variable in any PTX that has been loaded, or is
/// in the device heap.
bool is_ptx_address(Address word);

class PtxExecutor final : public Executor {
 public:
  /// Throws Error if the build's PTX cannot be parsed. The build must last as long as the process.
  explicit PtxExecutor(const Build& build);

  RunResult execute(const Job& job, const DeviceMemory& memory, const RunSettings& settings,
                    std::span<const Observers> observers) const override;

  [[nodiscard]] std::vector<Frame> frames_at(CodeAddress site) const override;
  [[nodiscard]] Address address_of(const Variable& variable) const override;
  [[nodiscard]] bool is_aligned_barrier(CodeAddress site) const override;
  [[nodiscard]] std::size_t variable_margin() const override;
  [[nodiscard]] const Contents& initial_bytes(const Variable& variable) const override;

  /// The user's lines in the kernel, or inlined into it, of which no instruction has run with
  /// RunSettings::notes_coverage. Each is as "app.cu:12". Nothing if the kernel had no such run.
  [[nodiscard]] std::optional<std::vector<std::string>> lines_never_run(const Kernel& kernel) const;

 private:
  LoadedModule& module_;
};

}  // namespace warpdiff::detail::emu
