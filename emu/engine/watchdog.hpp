#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>

#include "core/os/standard_error.hpp"
#include "emu/engine/worker.hpp"

namespace warpdiff::detail::emu {

/// Watches a run from another system thread. It says how far a long run has come, and halts the
/// run at its time-out or at Ctrl-C. Once the run is halted, for whatever reason, it interrupts the
/// workers again and again until they have all returned.
class Watchdog {
 public:
  Watchdog(Run& run, std::span<const std::unique_ptr<Worker>> workers);

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& stop) const;
  [[nodiscard]] std::string describe_progress() const;

  Run& run_;
  std::span<const std::unique_ptr<Worker>> workers_;
  Clock::time_point start_ = Clock::now();
  std::optional<Progress> progress_;
  std::jthread thread_;
};

}  // namespace warpdiff::detail::emu
