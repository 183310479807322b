#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "emu/engine/run.hpp"

namespace warpdiff::detail {

/// Halts a run whose threads do nothing but wait.
///
/// A suspended thread's whole state is on its stack. If that comes round to what it was before,
/// and memory has not changed meanwhile, the thread will go round for ever; if every spinning
/// thread does, the launch is deadlocked. A wait that counts its tries never comes round, and
/// may well end, so that is left to the time-out.
class StallWatch {
 public:
  explicit StallWatch(Run& run) : run_(run) {}

  /// Every block had a turn, with no effect, and no further block can start.
  void note_idle_round(std::span<const std::unique_ptr<Block>> blocks, bool after_fault);
  void note_progress();

 private:
  struct SpinCycle {
    std::vector<std::uint64_t> states;
    bool closed = false;
  };

  bool all_cycle(std::span<const std::unique_ptr<Block>> blocks);

  Run& run_;
  std::optional<std::chrono::steady_clock::time_point> idle_since_;
  std::unordered_map<const Thread*, SpinCycle> cycles_;
};

}  // namespace warpdiff::detail
