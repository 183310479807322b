#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "emu/engine/block_queue.hpp"
#include "emu/engine/engine.hpp"
#include "emu/engine/prefetcher.hpp"
#include "emu/engine/thread_order.hpp"
#include "emu/source/loaded_image.hpp"

namespace warpdiff::detail {

/// What the workers of one run have in common.
class Run {
 public:
  Run(const Job& launched, const DeviceMemory& device_memory, const RunSettings& run_settings,
      bool is_serial);

  void call_kernel() const { invoke_(kernel_, arguments_.data()); }

  /// The first reason given is the one that counts.
  void halt(Halt reason) {
    Halt none = Halt::none;
    halt_.compare_exchange_strong(none, reason);
  }

  [[nodiscard]] Halt halt_reason() const { return halt_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool halted() const { return halt_reason() != Halt::none; }

  const Job& job;
  const LoadedImage& image;
  const DeviceMemory& memory;
  const RunSettings& settings;
  const bool serial;
  /// The stack that one more call may need, with the hooks that it calls.
  const std::size_t stack_headroom;
  const std::size_t stack_bytes;
  const ThreadOrder thread_order;
  const Prefetcher prefetcher;
  BlockQueue blocks;

 private:
  /// At least as aligned as any kernel parameter.
  struct alignas(256) ArgumentBlock {
    std::array<std::uint8_t, 256> bytes;
  };

  Invoker invoke_;
  KernelAddress kernel_;
  std::vector<std::vector<ArgumentBlock>> argument_storage_;
  std::vector<const void*> arguments_;
  std::atomic<Halt> halt_ = Halt::none;
};

}  // namespace warpdiff::detail
