#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "emu/engine/screen_cell.hpp"
#include "emu/engine/warp.hpp"

namespace warpdiff::detail {

/// A granule's accesses since its block's last barrier. All zeros before the first.
struct WarpCell {
  static constexpr std::uint32_t several_warps = ~0U;

  struct Users {
    std::uint32_t lanes;
    std::uint32_t uses;

    void add(std::uint32_t lane, race_filter::Uses use) {
      lanes |= lane;
      uses |= static_cast<std::uint32_t>(use & ~race_filter::block_scoped);
    }
  };

  /// The latest meeting that any of its users had left.
  std::uint32_t meeting;
  std::uint32_t warp;
  Users all;
  /// Those that are not known to come before that meeting.
  Users unordered;
};

/// The race screen's rule for one block's shared memory, in a kernel that calls __syncwarp. It
/// costs more than the usual rule, but knows that a sync orders the lanes that meet in it.
class WarpFilter {
 public:
  explicit WarpFilter(std::size_t threads) : latest_(threads) {}

  void start_block() {
    if (has_synced_) {
      std::ranges::fill(latest_, Sync{});
    }
    has_synced_ = false;
    syncs_ = 0;
    barrier();
  }

  void barrier() { barrier_ = ++syncs_; }

  /// `ended` are the other lanes in the mask.
  void sync_warp(unsigned warp, unsigned arrived, unsigned ended) {
    has_synced_ = true;
    const Sync meeting{++syncs_, arrived | ended};
    for_each_lane(arrived, [&](unsigned lane) { latest_[warp * warp_size + lane] = meeting; });
  }

  /// Adds a thread's use to a cell, and tells whether it may race. Doing that twice changes nothing
  /// more.
  bool update(WarpCell& cell, std::uint32_t rank, race_filter::Uses use) const {
    const std::uint32_t warp = rank / warp_size;
    const std::uint32_t lane = 1U << rank % warp_size;
    const std::uint32_t meeting = std::max(latest_[rank].number, barrier_);
    if (cell.meeting < barrier_) {
      cell = {meeting, warp};
    }
    if (cell.warp != warp) {
      cell.warp = WarpCell::several_warps;
      cell.unordered = {~0U, cell.all.uses};
    } else if (cell.meeting != meeting) {
      const bool has_met_all =
          cell.meeting < meeting && (cell.all.lanes & ~latest_[rank].lanes) == 0;
      cell.unordered = has_met_all ? WarpCell::Users{} : cell.all;
      cell.meeting = std::max(cell.meeting, meeting);
    }
    cell.all.add(lane, use);
    cell.unordered.add(lane, use);
    return cell.unordered.lanes != lane && !race_filter::are_compatible(cell.unordered.uses);
  }

 private:
  /// Barriers and syncs are numbered from 1, as they happen.
  struct Sync {
    std::uint32_t number = 0;
    std::uint32_t lanes = 0;
  };

  /// Each thread's latest sync.
  std::vector<Sync> latest_;
  bool has_synced_ = false;
  std::uint32_t syncs_ = 0;
  std::uint32_t barrier_ = 0;
};

}  // namespace warpdiff::detail
