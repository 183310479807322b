#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/os/standard_error.hpp"
#include "emu/engine/worker.hpp"

namespace warpdiff::detail::emu {

/// Watches a run from another system thread. It says how far a long run has come, and halts the
/// run at its time-out or at Ctrl-C. Once the run is halted, for whatever reason, it interrupts the
/// workers again and again until they have all returned.
class Watchdog {
 public:
  Watchdog(Run& run, std::span<const std::unique_ptr<Worker>> workers);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// The watching thread calls this. It gives the time until the next look.
  std::chrono::microseconds look();

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  /// The most CPU time that any worker has spent since a thread of the launch last ended.
  Seconds fruitless_time();
  [[nodiscard]] std::string describe_progress() const;

  Run& run_;
  std::span<const std::unique_ptr<Worker>> workers_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point last_look_ = start_;
  Seconds running_{0};
  int log_lines_ = 0;
  /// How many threads had ended at the last look, and each worker's CPU time when that last rose.
  std::uint64_t ended_threads_ = 0;
  std::vector<std::optional<Seconds>> marks_;
  std::optional<Progress> progress_;
};

}  // namespace warpdiff::detail::emu
