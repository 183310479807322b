#pragma once

// The steps of asynchronous work, described as in emu/ptx/steps.hpp. Every address is a generic
// one, with its offset added.

#include <cstdint>
#include <optional>
#include <string>

#include "emu/ptx/arithmetic/matrices.hpp"
#include "emu/ptx/asynchronous/state.hpp"

namespace warpdiff::detail::emu {

class PtxBlock;

namespace step {

// copy_steps.cpp: cp.async.

/// nothing <- destination, source, bytes to read
void start_copy(PtxWarp& warp, const PtxInstruction& instruction);
void commit_copies(PtxWarp& warp, const PtxInstruction& instruction);
/// `immediate` is how many of the latest groups may stay pending.
void finish_copies(PtxWarp& warp, const PtxInstruction& instruction);
/// nothing <- mbarrier. Its present phase then completes the lane's copies so far.
void track_copies(PtxWarp& warp, const PtxInstruction& instruction);

// bulk_steps.cpp: cp.async.bulk, cp.reduce.async.bulk, st.async and red.async.

/// nothing <- destination, source, mbarrier, mask of blocks, then the size or the coordinates. A
/// tensor map's address stands for its tensor. `detail` is the BulkCopy.
void copy_in_bulk(PtxWarp& warp, const PtxInstruction& instruction);
struct BulkCopy {
  /// If not, it completes with the thread's group.
  bool has_mbarrier = false;
  bool is_multicast = false;
  /// 0 if no tensor takes part.
  unsigned rank = 0;
  /// For a reduction: its operation and, unless a tensor map gives it, its type, such as
  /// ".add.f32".
  std::string reduction;
};
void commit_bulk_stores(PtxWarp& warp, const PtxInstruction& instruction);
/// As finish_copies. The second waits only until the sources have been read.
void finish_bulk_stores(PtxWarp& warp, const PtxInstruction& instruction);
void finish_bulk_sources(PtxWarp& warp, const PtxInstruction& instruction);
/// nothing <- destination, mbarrier, elements
void store_with_mbarrier(PtxWarp& warp, const PtxInstruction& instruction);
/// `immediate` has 1 for shared memory, and 2 for global memory.
void fence_proxy(PtxWarp& warp, const PtxInstruction& instruction);

// mbarrier_steps.cpp. `immediate` is a set of MbarrierFlags.

enum MbarrierFlags : std::uint8_t { is_relaxed = 1, drops = 2 };
/// nothing <- mbarrier, count
void initialise_mbarrier(PtxWarp& warp, const PtxInstruction& instruction);
/// fence.mbarrier_init. In a warp that has initialised one, it is as step::fence.
void fence_initialisations(PtxWarp& warp, const PtxInstruction& instruction);
/// token <- mbarrier, arrivals, expected bytes. A token is the parity plus twice the pending count.
void arrive_at_mbarrier(PtxWarp& warp, const PtxInstruction& instruction);
/// whether that phase is complete <- mbarrier, parity or token
void test_mbarrier(PtxWarp& warp, const PtxInstruction& instruction);

// named_barrier_steps.cpp

/// nothing <- predicate, number, thread count. `immediate` is 1 if the lanes wait. Each then has
/// what Block::barrier_result describes as its `result`.
void arrive_at_named_barrier(PtxWarp& warp, const PtxInstruction& instruction);

// cluster_steps.cpp

/// `immediate` is 1 if the arrival is relaxed.
void arrive_at_cluster_barrier(PtxWarp& warp, const PtxInstruction& instruction);
void wait_at_cluster_barrier(PtxWarp& warp, const PtxInstruction& instruction);
/// address <- address, rank. `immediate` is 1 for generic addresses, and 0 for shared ones.
void map_to_block(PtxWarp& warp, const PtxInstruction& instruction);
/// rank <- address. `immediate` is the same.
void find_block_rank(PtxWarp& warp, const PtxInstruction& instruction);

// product_steps.cpp: wgmma. Each warp computes its own 16 rows.

/// nothing <- whether to add, B's descriptor, A's descriptor or registers, accumulators. `detail`
/// is the GroupProduct. It leaves the result for take_accumulators.
void start_product(PtxWarp& warp, const PtxInstruction& instruction);
struct GroupProduct {
  arithmetic::MatrixProduct form;
  bool is_a_in_registers = false;
  /// For A and for B.
  std::array<bool, 2> is_negated{};
  std::array<bool, 2> is_transposed{};
};
/// accumulators <- nothing
void take_accumulators(PtxWarp& warp, const PtxInstruction& instruction);
void fence_products(PtxWarp& warp, const PtxInstruction& instruction);
void commit_products(PtxWarp& warp, const PtxInstruction& instruction);
/// As finish_copies.
void finish_products(PtxWarp& warp, const PtxInstruction& instruction);

}  // namespace step

// What those files share, and give to the rest of the executor.

/// An mbarrier that one lane has accessed.
struct MbarrierUse {
  /// Gives nothing, and ends the thread, if there is no mbarrier at the address.
  static std::optional<MbarrierUse> check(PtxWarp& warp, const PtxInstruction& instruction,
                                          unsigned lane, Address address);
  /// Counts the lanes' arrivals and the bytes that they expect, and completes the phase if it can.
  /// Bytes that have come are negative.
  void arrive(PtxWarp& warp, std::uint32_t lanes, std::uint32_t arrivals, std::int64_t bytes,
              bool is_relaxed = false) const;

  PtxBlock& holder;
  Mbarrier& barrier;
};

/// Each of these is called when some of a warp's lanes have ended.
void abandon_copies(PtxWarp& warp, std::uint32_t lanes);
void leave_named_barriers(PtxWarp& warp);
void leave_cluster(PtxWarp& warp, std::uint32_t lanes);

/// Call before each instruction while a wgmma is in flight. Reports a use of its accumulators.
void check_accumulators(PtxWarp& warp, const PtxInstruction& instruction);

/// Moves an address in shared memory as a swizzle of rows of this many bytes does.
constexpr Address swizzled(Address address, unsigned row_bytes, unsigned first_row = 0) {
  return address ^ (((address >> 7) - first_row) % (row_bytes / 16) << 4);
}

}  // namespace warpdiff::detail::emu
