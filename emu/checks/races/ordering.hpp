#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include <warpdiff/launch.hpp>

#include "emu/checks/races/clocks.hpp"

namespace warpdiff::detail::emu {

enum class Order {
  none,
  /// The earlier thread has released, and the later thread has seen that but has not acquired.
  observed,
  /// An ordinary write happens before an access in the async proxy, but with no proxy fence.
  unfenced,
  happens_before,
};

/// A set of epochs, which can only be asked whether any of them is ordered before a thread.
class EpochSet {
 public:
  void insert(Epoch epoch);

 private:
  friend class Ordering;

  /// The earliest time in the set for each thread and each block, by clock key.
  std::map<VectorClock::Key, Time> earliest_;
};

/// Whether `epoch` happens before a thread whose clock is `clock`.
bool covers(const VectorClock& clock, Epoch epoch);

/// The happens-before relation of the PTX memory model, built up as a launch runs.
/// docs/reference/races.md states the model, and where warpdiff departs from it.
class Ordering {
 public:
  /// Only the shape's grid and clusters matter.
  explicit Ordering(const Launch& shape = {});

  void start_block(std::uint32_t block, std::size_t thread_count);
  void end_block(std::uint32_t block);

  void barrier(std::uint32_t block);
  void sync_warp(std::uint32_t block, std::uint32_t warp, SyncedLanes lanes);
  void fence(ThreadId actor, Scope scope);
  void proxy_fence(ThreadId actor, ProxySpaces spaces);
  void arrive(std::uint32_t block, const GateVisit& visit);
  void pass(std::uint32_t block, const GateVisit& visit);
  void hand_over(const Gate& from, const Gate& to);
  /// Call both for every access, `read` first. Each ignores the accesses that do not concern it.
  void read(const TracedAccess& access);
  void write(const TracedAccess& access);

  [[nodiscard]] BlockPlace place_of(std::uint32_t block) const;
  /// The least scope that includes both threads.
  [[nodiscard]] Scope scope_between(ThreadId one, ThreadId other) const {
    return place_of(one.real_block()).scope_with(place_of(other.real_block()));
  }
  [[nodiscard]] Epoch now(ThreadId actor) const;
  /// How an access made at `earlier` is ordered before the thread's next access.
  [[nodiscard]] Order order(Epoch earlier, ThreadId actor) const;
  /// The strongest order between any epoch of the set and the thread's next access.
  [[nodiscard]] Order order(const EpochSet& earlier, ThreadId actor) const;
  /// Whether a proxy fence for that memory lies between an access and the thread's next one.
  [[nodiscard]] bool is_proxied(Epoch earlier, ThreadId actor, bool is_shared) const;
  /// Whether the epoch's block has ended without releasing it, so that it can never be acquired.
  [[nodiscard]] bool is_never_released(Epoch epoch) const;
  /// Whether a strong write by the thread would release anything.
  [[nodiscard]] bool has_fenced(ThreadId actor) const;

  /// The clock of the accesses that fences and atomics have ordered before a thread, with an order
  /// of at least `least`.
  [[nodiscard]] VectorClock acquired_clock(ThreadId actor, Order least) const;
  /// The clock of the accesses that a block's threads made before its last barrier.
  [[nodiscard]] VectorClock before_barrier(std::uint32_t block) const;

 private:
  /// The clocks that a thread holds between a fence and the strong access that pairs with it.
  struct Pending {
    /// What the thread's next fence will acquire.
    ScopedClock observed;
    /// What the thread's next strong write will release.
    ScopedClock released;
  };

  /// The clocks that fences and atomics have given a thread.
  struct ThreadClocks : Pending {
    Clock acquired;

    void join(const ThreadClocks& other) {
      acquired.join(other.acquired);
      observed.join(other.observed);
      released.join(other.released);
    }

    void acquire(ScopedClock& clock, Scope scope) {
      clock.for_each_within(scope, [&](const Clock& part) { acquired.join(part); });
    }
  };

  struct ThreadAndLocation {
    std::uint32_t thread;
    bool shared;
    Address address;
    std::size_t size;

    static ThreadAndLocation of(const TracedAccess& access) {
      return {access.actor.thread, access.location.shared, access.location.address, access.size};
    }
    auto operator<=>(const ThreadAndLocation&) const = default;
  };

  /// Entry [a][b] is the time before which lane b's accesses are ordered before lane a.
  using LaneTimes = std::array<std::array<Time, 32>, 32>;

  struct BlockState {
    Time latest = 0;
    Time barrier = 0;
    Time last_release = 0;
    std::vector<Time> times;
    /// These two vectors stay empty until the block first needs them.
    std::vector<LaneTimes> warps;
    std::vector<ThreadClocks> clocks;
    /// An acquire or release atomic acts as a fence, but only for its own thread and location.
    std::map<ThreadAndLocation, Pending> pending_at;
    /// In a cluster, the first block's serve them all.
    ReleaseClocks shared;
    std::map<std::pair<Gate::Kind, std::uint32_t>, GateClock> gates;

    [[nodiscard]] bool orders(Epoch earlier, std::uint32_t thread) const;

    /// The order that fences and atomics give. `covers` tests one clock for the earlier access.
    template <class Covers>
    [[nodiscard]] Order order_by_clocks(std::uint32_t thread, Covers covers) const {
      if (clocks.empty()) {
        return Order::none;
      }
      const ThreadClocks& own = clocks[thread];
      if (covers(own.acquired.all)) {
        return Order::happens_before;
      }
      const auto& [block, cluster, device] = own.observed;
      return covers(block.all) || covers(cluster.all) || covers(device.all) ? Order::observed
                                                                            : Order::none;
    }
  };

  [[nodiscard]] const BlockState& state_of(std::uint32_t block) const;
  BlockState& state_of(std::uint32_t block);
  static bool have_all_just_fenced(std::uint32_t block, const BlockState& state);
  ThreadClocks& clocks_of(ThreadId actor);
  ReleaseClocks& release_clocks_at(const TracedAccess& access);
  GateClock& clock_at(const Gate& gate);
  /// Advances the lanes' times, and gives everything that happens before any of them.
  Clock history_of(std::uint32_t block, std::uint32_t warp, std::uint32_t lanes);
  Clock history_of(ThreadId actor);
  void release(ThreadId actor, Scope scope, ScopedClock& released);
  ScopedClock released_by(const TracedAccess& strong_write);

  Launch shape_;
  bool has_clusters_;
  std::unordered_map<std::uint32_t, BlockState> blocks_;
  /// Caches the block that was looked up last, which is nearly always the next to be looked up.
  mutable const std::pair<const std::uint32_t, BlockState>* latest_block_ = nullptr;
  /// The `last_release` of each block that has ended, unless it is 0.
  std::unordered_map<std::uint32_t, Time> last_releases_;
  ReleaseClocks global_;
};

}  // namespace warpdiff::detail::emu
