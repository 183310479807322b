#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "emu/checks/races/history.hpp"
#include "emu/checks/races/ordering.hpp"
#include "emu/engine/engine.hpp"

namespace warpdiff::detail::emu {

/// Finds the races in a trace of a launch, whatever order its threads happened to run in. It takes
/// one event at a time and does not use the engine, so tests can feed it made-up traces.
class Detector {
 public:
  /// `window` applies to global memory. History's constructor explains `long_list`.
  explicit Detector(HistoryWindow window = {}, std::size_t long_list = History::usual_long_list)
      : long_list_(long_list), global_(window, long_list) {}
  /// For a launch that may have clusters or asynchronous work. In either case, a block's barrier
  /// does not order all earlier accesses to its shared memory.
  Detector(HistoryWindow window, const Launch& shape, bool is_asynchronous)
      : ordering_(shape),
        global_(window),
        do_barriers_order_all_(!is_asynchronous && volume(shape.cluster) == 1) {}

  void start_block(std::uint32_t block, std::size_t thread_count) {
    ordering_.start_block(block, thread_count);
    shared_.try_emplace(block, HistoryWindow{}, long_list_);
  }

  void end_block(std::uint32_t block) {
    ordering_.end_block(block);
    shared_.erase(block);
  }

  void barrier(std::uint32_t block) {
    ordering_.barrier(block);
    if (do_barriers_order_all_) {
      shared_.at(block).clear();
    }
  }

  void sync_warp(std::uint32_t block, std::uint32_t warp, SyncedLanes lanes) {
    ordering_.sync_warp(block, warp, lanes);
  }
  void fence(ThreadId actor, Scope scope) { ordering_.fence(actor, scope); }

  /// Gives the earlier accesses that race with `access`. The result is valid until the next call.
  std::span<const Conflict> access(const TracedAccess& access) {
    conflicts_.clear();
    ordering_.read(access);
    history_at(access.actor, access.location).record(ordering_, access, conflicts_);
    ordering_.write(access);
    return conflicts_;
  }

  /// Updates the clocks, and looks for no race. Use it for memory that is not a race candidate.
  void unchecked_access(const TracedAccess& access) {
    ordering_.read(access);
    ordering_.write(access);
  }
  /// Notes the value that a word holds after the write that was recorded last.
  void set_value(ThreadId actor, Location word, std::uint32_t value) {
    history_at(actor, word).set_value(word.address, value);
  }

  [[nodiscard]] Ordering& ordering() { return ordering_; }
  [[nodiscard]] const Ordering& ordering() const { return ordering_; }
  [[nodiscard]] const History& global_history() const { return global_; }

 private:
  History& history_at(ThreadId actor, Location location) {
    return location.shared ? shared_.at(ordering_.place_of(actor.block).cluster) : global_;
  }

  std::size_t long_list_ = History::usual_long_list;
  Ordering ordering_;
  History global_;
  bool do_barriers_order_all_ = true;
  std::unordered_map<std::uint32_t, History> shared_;
  std::vector<Conflict> conflicts_;
};

}  // namespace warpdiff::detail::emu
