#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "emu/engine/engine.hpp"
#include "emu/engine/schedule.hpp"

namespace warpdiff::detail {

class Worker;

/// What the workers of one run have in common.
class Run {
 public:
  Run(const Job& launched, const DeviceMemory& device_memory, const RunSettings& run_settings,
      bool is_serial);

  /// Sets the workers going on TBB's threads, and returns when the launch has ended or is halted.
  RunResult execute(std::span<const std::unique_ptr<Worker>> workers);

  /// Asks all workers to stop. If it is called more than once, the first reason is kept.
  void halt(Halt reason) {
    Halt none = Halt::none;
    halt_.compare_exchange_strong(none, reason);
  }

  [[nodiscard]] Halt halt_reason() const { return halt_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool halted() const { return halt_reason() != Halt::none; }

  const Job& job;
  const DeviceMemory& memory;
  const RunSettings& settings;
  const bool serial;
  const ThreadOrder thread_order;
  const Prefetcher prefetcher;
  BlockQueue blocks;

 private:
  std::atomic<Halt> halt_ = Halt::none;
};

}  // namespace warpdiff::detail
