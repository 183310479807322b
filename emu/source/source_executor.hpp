#pragma once

#include <algorithm>
// The source executor runs a kernel as g++ compiled it, from the shared object in its Image.
//
// That object was built with -fsanitize=thread and some of -fsanitize=undefined, against the CUDA
// headers in cuda/. So it calls a hook (*_hooks.cpp) before each load and store, and a runtime call
// (runtime_calls.cpp) for each barrier, warp operation and atomic. Each CUDA thread is a fiber
// (fiber_block.hpp). A hook cannot skip an access, so it ends the thread before a bad one.

#include <span>
#include <vector>

#include <warpdiff/detail/kernel.hpp>

#include "emu/engine/engine.hpp"
#include "emu/source/fiber.hpp"
#include "emu/source/loaded_image.hpp"

namespace warpdiff::detail::emu {

class SourceExecutor final : public Executor {
 public:
  /// `host_kernel`, if given, is the host program's copy of the kernel, which then runs in place of
  /// the emulator image's. Throws Error if the image cannot be loaded.
  SourceExecutor(const Build& build, Invoker invoke, StackPools& stacks,
                 KernelAddress host_kernel = nullptr)
      : build_(build),
        image_(LoadedImage::of(build)),
        invoke_(invoke),
        stacks_(stacks),
        host_kernel_(host_kernel) {}

  RunResult execute(const Job& job, const DeviceMemory& memory, const RunSettings& settings,
                    std::span<const Observers> observers) const override;

  [[nodiscard]] std::vector<Frame> frames_at(CodeAddress site) const override {
    return image_.frames_at(site);
  }
  [[nodiscard]] bool is_aligned_barrier(CodeAddress site) const override {
    return std::ranges::count(frames_at(site), "__barrier_sync", &Frame::function) == 0;
  }
  [[nodiscard]] Address address_of(const Variable& variable) const override {
    return variable.emulator_address != 0 ? image_.loaded(variable.emulator_address) : 0;
  }
  [[nodiscard]] const Contents& initial_bytes(const Variable& variable) const override {
    return image_.initial_bytes(variable);
  }

 private:
  const Build& build_;
  const LoadedImage& image_;
  Invoker invoke_;
  StackPools& stacks_;
  KernelAddress host_kernel_;
};

/// The outcome of running the host program's copy of a kernel, which takes the branches that
/// `#ifndef __CUDA_ARCH__` selects.
struct HostBranchRun {
  /// `completed_without_sync` means that no thread reached a barrier or a warp operation.
  enum class End {
    completed,
    completed_without_sync,
    crashed,
    timed_out,
    reached_device_only_code
  };

  End end = End::completed;
  Memory memory;
};

/// Runs the host program's copy of a kernel in a child process, with its threads in rising order.
HostBranchRun run_host_branches(const Job& job, Invoker invoke, KernelAddress host_kernel,
                                RunSettings settings);

}  // namespace warpdiff::detail::emu
