#pragma once

// Asynchronous copies, wgmma, and the barriers beside __syncthreads().
//
// The executor does each piece of asynchronous work at once, when it is started. It marks the
// work's accesses with the gate at which they complete (emu/engine/gate.hpp), and the race detector
// finds any access that does not wait for that gate. So no finding depends on how long the work
// takes.

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "emu/engine/events.hpp"
#include "emu/ptx/program.hpp"

namespace warpdiff::detail::emu {

inline constexpr unsigned warps_per_group = 4;
inline constexpr unsigned most_warps = most_threads_per_block / warp_size;

/// The operations that one issuer has started, in groups that complete in order.
class CommitGroups {
 public:
  void clear() {
    started_ = 0;
    ends_.clear();
  }
  /// Gives the new operation's number, which is its phase.
  std::uint32_t start() { return started_++; }
  void commit() { ends_.push_back(started_); }
  [[nodiscard]] std::uint32_t started() const { return started_; }
  /// How many operations lie in groups before the latest `pending` ones.
  [[nodiscard]] std::uint32_t due(std::size_t pending) const {
    return ends_.size() > pending ? ends_[ends_.size() - pending - 1] : 0;
  }

 private:
  std::uint32_t started_ = 0;
  std::vector<std::uint32_t> ends_;
};

/// A cp.async that has not been waited for.
struct PendingPtxCopy {
  unsigned lane = 0;
  std::uint32_t phase = 0;
  const PtxInstruction* instruction = nullptr;
  const MemoryObject* destination = nullptr;
  std::size_t destination_offset = 0;
  /// Null if nothing is read.
  const MemoryObject* source = nullptr;
  std::size_t source_offset = 0;
  std::size_t source_bytes = 0;
};

/// The wgmma that last wrote a register.
struct ProductInFlight {
  const PtxInstruction* instruction = nullptr;
  /// Its number, plus 1.
  std::uint32_t count = 0;
};

/// What one warp has started.
struct WarpWork {
  void clear();

  std::array<CommitGroups, warp_size> copies;
  std::vector<PendingPtxCopy> pending_copies;
  std::array<CommitGroups, warp_size> bulk_stores;
  /// How many phases of the cluster's barrier each lane has passed.
  std::array<std::uint32_t, warp_size> cluster_phases{};
  /// The lanes that have arrived at its present phase.
  std::uint32_t at_cluster_barrier = 0;

  /// How many tests of an mbarrier have failed in a row while nothing else happened. 0 after a
  /// success.
  std::uint32_t idle_tests = 0;
  std::uint64_t effects_at_last_test = 0;

  CommitGroups products;
  std::uint32_t finished_products = 0;
  bool has_fenced_products = false;
  bool has_initialised_mbarrier = false;
  /// By PtxWarp::register_number.
  std::vector<ProductInFlight> accumulators;
};

/// An expect_tx by a lane that had already arrived at the phase.
struct LateExpectation {
  const PtxWarp* warp = nullptr;
  const PtxInstruction* instruction = nullptr;
  unsigned lane = 0;
  /// How many barriers the block had passed.
  std::uint32_t block_phase = 0;
};

struct Mbarrier {
  /// A gate's index must be below this.
  static constexpr std::size_t most_in_block = most_threads_per_block;

  Address address = 0;
  const MemoryObject* object = nullptr;
  /// Its phase goes on counting when the mbarrier is initialised again.
  Gate gate;
  std::uint32_t first_phase = 0;
  std::uint32_t expected = 0;
  std::uint32_t pending = 0;
  std::int64_t awaited_bytes = 0;
  /// A thread has found the present phase incomplete.
  bool is_awaited = false;
  /// The latest phase whose start a wait has seen.
  std::uint32_t seen_phase = first_phase;
  /// For each warp of its own block, the lanes that have arrived at the present phase.
  std::array<std::uint32_t, most_warps> arrived{};
  /// Set until its warp arrives again, which shows that the phase had to stay open.
  std::optional<LateExpectation> late;

  [[nodiscard]] std::uint32_t parity() const { return (gate.phase - first_phase) % 2; }
  [[nodiscard]] fact::BarrierState state() const;
};

/// A barrier with a thread count. It counts whole warps.
struct NamedBarrier {
  static constexpr unsigned most_in_block = 16;

  std::uint32_t phase = 0;
  std::uint32_t expected = 0;
  std::uint32_t arrived = 0;
  /// For a reduction: how many threads gave a predicate, and how many gave a true one.
  std::uint32_t voters = 0;
  std::uint32_t true_predicates = 0;
  /// For each warp: the lanes that wait, and those that have come before the rest of their warp.
  std::array<std::uint32_t, most_warps> waiting{};
  std::array<std::uint32_t, most_warps> early{};
};

/// The wgmma instructions that some warps of a group have started, and others have not.
struct WarpGroup {
  std::uint32_t first = 0;
  std::deque<const PtxInstruction*> ahead;
};

struct BlockGates {
  void clear();

  std::vector<Mbarrier> mbarriers;
  /// These two stay empty until they are used.
  std::vector<NamedBarrier> named;
  std::vector<WarpGroup> groups;
  /// The cluster's barrier lies in its first block. Threads that have ended count as arrived.
  std::uint32_t cluster_phase = 0;
  std::size_t cluster_arrivals = 0;
  std::size_t cluster_exits = 0;
};

}  // namespace warpdiff::detail::emu
