#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "emu/engine/arenas.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/print_log.hpp"
#include "emu/engine/run.hpp"
#include "emu/source/fiber.hpp"

namespace warpdiff::detail {

/// Runs blocks on one system thread. It normally holds one at a time, and admits more while all
/// that it holds are waiting. A block never moves to another worker. Workers share no cache
/// line, since each counts every access.
class alignas(128) Worker {
 public:
  Worker(Run& common, const Observers& observers);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Returns when no block is left, or the run is halted.
  void work();
  [[nodiscard]] bool dropped_blocks() const { return dropped_blocks_; }

  template <class... Parameters, class... Arguments>
  void notify(void (Observer::*event)(Parameters...), const Arguments&... arguments) const {
    for (Observer* observer : observers_) {
      (observer->*event)(arguments...);
    }
  }

  void update_fast_path_limit() {
    fast_path_limit = has_pre_access_work || !watchers.empty() ? 0 : checkpoint.due - 1;
  }
  /// Whether nothing may take the short way.
  [[nodiscard]] bool needs_slow_path() const { return fast_path_limit == 0; }

  Run& run;
  /// Those that watch accesses.
  Observers watchers;
  StackPool* stacks = nullptr;
  /// Where a block returns to when none of its threads can run.
  Context context = nullptr;

  /// Plain accesses so far.
  std::uint64_t accesses = 0;
  /// Counts all that a waiting thread might notice: stores, threads that end or are let go.
  std::uint64_t effects = 0;
  /// The count of accesses at which to look for a plain poll next, and what was seen last time.
  struct Checkpoint {
    std::uint64_t due = 2;
    Address address = 0;
    std::uint64_t effects = 0;
  } checkpoint;
  /// While `accesses` is below this, an access may take the short way.
  std::uint64_t fast_path_limit = 0;
  /// Accesses need attend(): pre-emption is on, or a hook has left a fault for one to raise.
  bool has_pre_access_work = false;
  /// While attentive: the last access was a write.
  bool wrote_last = false;
  /// An index went past a row of a shared array, and the access itself is yet to come.
  std::optional<fault::OutsideArray> row_overrun;
  /// The __device__ or __constant__ variable that was last looked up.
  const MemoryObject* last_variable = nullptr;
  Behaviour behaviour;
  PrintLog printed;
  ArenaCache arenas;

 private:
  void run_blocks();
  void admit(std::size_t count);
  void return_residencies();
  /// Gives each resident block a turn. True if one of them ended.
  bool run_round();
  void drop_blocks();

  const Observers& observers_;
  std::vector<std::unique_ptr<Block>> resident_;
  std::vector<std::unique_ptr<Block>> spare_;
  /// Places on the GPU that this worker holds, and that none of its blocks is using.
  std::uint64_t free_residencies_ = 0;
  bool dropped_blocks_ = false;
};

}  // namespace warpdiff::detail
