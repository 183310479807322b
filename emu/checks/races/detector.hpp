#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "emu/checks/races/history.hpp"
#include "emu/checks/races/ordering.hpp"

namespace warpdiff::detail {

/// Finds the races in one trace of a launch, whichever way its threads happened to be ordered.
/// It knows nothing of the engine, and takes events one at a time.
class Detector {
 public:
  /// The window is that of global memory. See History::History.
  explicit Detector(HistoryWindow window = {}, std::size_t long_list = History::usual_long_list)
      : long_list_(long_list), global_(window, long_list) {}

  void start_block(std::uint32_t block, std::size_t thread_count);
  void end_block(std::uint32_t block);
  void barrier(std::uint32_t block);
  void sync_warp(std::uint32_t block, std::uint32_t warp, SyncedLanes lanes);
  void fence(ThreadId actor, Scope scope);

  /// Gives the earlier accesses that this one races with, valid until the next call.
  std::span<const Conflict> access(const TracedAccess& access);
  /// For memory that is known to have no race: only what the access does to the ordering counts.
  void unchecked_access(const TracedAccess& access);
  /// See History::set_value.
  void set_value(ThreadId actor, Location word, std::uint32_t value);

  [[nodiscard]] const Ordering& ordering() const { return ordering_; }
  [[nodiscard]] const History& global_history() const { return global_; }

 private:
  History& history_at(ThreadId actor, Location location);
  void read_side(const TracedAccess& access);
  void write_side(const TracedAccess& access);

  std::size_t long_list_;
  Ordering ordering_;
  History global_;
  std::unordered_map<std::uint32_t, History> shared_;
  std::vector<Conflict> conflicts_;
};

}  // namespace warpdiff::detail
