#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emu/checks/races/trace.hpp"

namespace warpdiff::detail {

/// What has been released, by the scope that it takes to acquire it.
struct ScopedClock {
  /// Between threads of one block, any scope will do.
  VectorClock block;
  VectorClock device;

  [[nodiscard]] bool empty() const { return block.empty() && device.empty(); }
  void join(const ScopedClock& other);
};

/// For each location of some memory, what the writes that led to its value have released.
/// This is PTX's observation order: it runs from a strong write through any atomic updates to a
/// read, and each step must be morally strong.
class ReleaseClocks {
 public:
  /// What a strong read observes.
  [[nodiscard]] ScopedClock read(const TracedAccess& access) const;
  /// Takes every write. `released` is empty for one that is not strong.
  void write(const TracedAccess& access, const ScopedClock& released);

 private:
  struct Release {
    /// The last write.
    Instruction instruction;
    std::uint32_t block = 0;

    VectorClock to_device;
    std::unordered_map<std::uint32_t, VectorClock> to_block;

    [[nodiscard]] bool is_observed_by(const TracedAccess& access) const;
  };

  void erase_overlapping(const TracedAccess& access);

  /// No two overlap.
  std::map<Address, Release> locations_;
};

enum class Order {
  none,
  /// The earlier thread released, and the later one has seen that, but has not acquired.
  observed,
  happens_before,
};

/// Stamps of which it only matters whether any one is ordered before some thread.
class EpochSet {
 public:
  void insert(Epoch epoch);

 private:
  friend class Ordering;

  /// For each thread and for each block, under its key in a clock.
  std::map<VectorClock::Key, Time> earliest_;
};

/// Whether a thread that knows `clock` comes after `stamp`.
bool covers(const VectorClock& clock, Epoch epoch);

/// The happens-before relation of the PTX memory model, built up as a launch runs.
/// docs/races.md states the model, and where this departs from it.
class Ordering {
 public:
  void start_block(std::uint32_t block, std::size_t thread_count);
  void end_block(std::uint32_t block);

  void barrier(std::uint32_t block);
  void sync_warp(std::uint32_t block, std::uint32_t warp, SyncedLanes lanes);
  void fence(ThreadId actor, Scope scope);
  /// An atomic or volatile read, or the first half of an atomic update.
  void strong_read(const TracedAccess& access);
  /// Any write, or the second half of an atomic update.
  void write(const TracedAccess& access);

  [[nodiscard]] Epoch now(ThreadId actor) const;
  /// How what was done at `earlier` stands to what `actor` does next.
  [[nodiscard]] Order order(Epoch earlier, ThreadId actor) const;
  /// The strongest order that any of them has.
  [[nodiscard]] Order order(const EpochSet& earlier, ThreadId actor) const;
  /// Whether its block has ended with no release since, so that it comes before nothing else.
  [[nodiscard]] bool is_never_released(Epoch epoch) const;
  /// Whether a strong write by the actor would publish anything.
  [[nodiscard]] bool has_fenced(ThreadId actor) const;

  /// What fences and atomics have put before the actor, in at least the given order.
  [[nodiscard]] VectorClock acquired_clock(ThreadId actor, Order least) const;
  /// What a block's barriers have put before its threads.
  [[nodiscard]] VectorClock before_barrier(std::uint32_t block) const;

 private:
  /// The two sides of a thread's signalling.
  struct Pending {
    /// What its next fence acquires.
    ScopedClock observed;
    /// What its next strong write publishes.
    ScopedClock released;
  };

  /// What a thread knows through fences and atomics.
  struct ThreadClocks : Pending {
    VectorClock acquired;

    void join(const ThreadClocks& other);
    void acquire(const ScopedClock& clock, Scope scope);
  };

  struct ThreadAndLocation {
    std::uint32_t thread;
    bool shared;
    Address address;
    std::size_t size;

    auto operator<=>(const ThreadAndLocation&) const = default;
  };

  /// For each lane, the time before which each lane's accesses are ordered for it.
  using LaneTimes = std::array<std::array<Time, 32>, 32>;

  struct BlockState {
    Time latest = 0;
    Time barrier = 0;
    Time last_release = 0;
    std::vector<Time> times;
    /// Both are empty until the block first needs them.
    std::vector<LaneTimes> warps;
    std::vector<ThreadClocks> clocks;
    /// An atomic that acquires or releases is a fence for its thread's accesses to that location.
    std::map<ThreadAndLocation, Pending> pending_at;
    ReleaseClocks shared;

    [[nodiscard]] bool orders(Epoch earlier, std::uint32_t thread) const;
  };

  static ThreadAndLocation thread_and_location(const TracedAccess& access);
  [[nodiscard]] const BlockState& state_of(std::uint32_t block) const;
  BlockState& state_of(std::uint32_t block);
  static bool have_all_just_fenced(std::uint32_t block, const BlockState& state);
  ThreadClocks& clocks_of(ThreadId actor);
  ReleaseClocks& release_clocks_at(const TracedAccess& access);
  /// Starts a new time for the actor, and puts all that is ordered before that in `released`.
  void release(ThreadId actor, Scope scope, ScopedClock& released);
  ScopedClock released_by(const TracedAccess& strong_write);

  std::unordered_map<std::uint32_t, BlockState> blocks_;
  /// Null, or the block that was looked up last. It is nearly always the next one too.
  mutable const std::pair<const std::uint32_t, BlockState>* latest_block_ = nullptr;
  /// The `last_release` of each block that has ended, unless it is 0.
  std::unordered_map<std::uint32_t, Time> last_releases_;
  ReleaseClocks global_;
};

}  // namespace warpdiff::detail
