#pragma once

// The bytes of global memory that a launch touches, which is what other commands can race with.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emu/checks/collector.hpp"
#include "emu/engine/block.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail::emu {

enum class Use : std::uint8_t {
  read,
  write,
  /// An atomic update.
  atomic,
  /// An atomic update that has release order, or follows a fence of the device's scope.
  release,
  /// A write that the host too may be waiting for: a volatile or atomic store, or an atomic update
  /// that has system scope or follows a fence of that scope.
  signal,
  /// A volatile or atomic read.
  poll,
};

struct UsedBytes {
  std::size_t region = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  Use use{};
  /// In a dependent launch, the access may come before the launch before it has ended.
  bool is_early = false;
};

using Footprint = std::vector<UsedBytes>;

/// Classifies each access to a job's regions, and collects the bytes or looks for one access.
class FootprintTracer final : public AccessObserver {
 public:
  /// `regions` maps the address of each region in this run to its index.
  FootprintTracer(std::map<Address, std::size_t> regions, bool is_dependent,
                  std::optional<UsedBytes> sought = std::nullopt)
      : regions_(std::move(regions)), is_dependent_(is_dependent), sought_(sought) {}

  void on_access(const MemoryAccess& access) override;
  void on_block_start(const Block& block) override;
  void on_dependency_wait(const Thread& thread) override { state_of(thread).has_waited = true; }
  void on_fence(const Thread& thread, Scope scope) override;
  void on_barrier(const Block& block) override { share_wait(block.threads()); }
  void on_warp_collective(const WarpCollective& collective) override {
    share_wait(collective.warp);
  }

  [[nodiscard]] Footprint footprint() const;

  /// The first access to the first byte of `sought`, and whether it was a non-coherent load.
  std::optional<RawAccess> found;
  bool is_non_coherent = false;

 private:
  static constexpr std::size_t page = 4096;
  /// A bit for each byte of a page.
  using PageBits = std::array<std::uint64_t, page / 64>;
  /// A region, a use, whether it is early, and a page of the region.
  using Key = std::tuple<std::size_t, Use, bool, std::uint64_t>;

  struct ThreadState {
    bool has_waited = false;
    bool has_fenced = false;
    bool has_fenced_system = false;
  };

  ThreadState& state_of(const Thread& thread) { return states_[thread.block][thread.rank]; }
  Use use_of(const MemoryAccess& access);
  /// Threads that synchronise with one that has waited for the launch before have waited too.
  void share_wait(std::span<const Thread> threads);

  std::map<Address, std::size_t> regions_;
  bool is_dependent_;
  std::optional<UsedBytes> sought_;
  std::unordered_map<const Block*, std::vector<ThreadState>> states_;
  std::map<Key, PageBits> pages_;
  /// The pages that were used last, by a hash of their key.
  std::array<std::pair<const Key, PageBits>*, 64> recent_{};
};

}  // namespace warpdiff::detail::emu
