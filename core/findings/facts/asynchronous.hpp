#pragma once

// Facts about a kernel's asynchronous work, its mbarriers and named barriers, and its clusters.

#include <cstdint>
#include <string>
#include <vector>

#include "core/findings/facts/kernel_memory.hpp"

namespace warpdiff::detail::inline core::fact {

/// Work that goes on after the instruction that started it, by the way in which it completes.
enum class AsyncWork : std::uint8_t {
  copy,
  copy_with_mbarrier,
  source_of_bulk_store,
  bulk_store,
  product
};

/// An access that nothing orders before or after asynchronous work on the same memory.
struct PendingWorkRace {
  AsyncWork work{};
  MemoryName memory;
  bool does_work_write = false;
  bool does_other_write = false;
  /// In the run, the work started before the other access.
  bool is_work_first = false;

  [[nodiscard]] Words words() const;
};

struct MissingProxyFence {
  AsyncWork work{};
  MemoryName memory;
  bool does_work_write = false;

  [[nodiscard]] Words words() const;
};

struct ProductMisuse {
  enum class Form { accumulator_in_flight, no_fence, not_whole_group };

  Form form{};
  /// For `not_whole_group`: the warp that is missing.
  unsigned warp = 0;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(form)); }
};

/// How far a barrier has come in its present phase.
struct BarrierState {
  enum class Of { mbarrier, named, cluster, warp_group };

  Of of{};
  /// The memory that holds an mbarrier.
  MemoryName memory;
  /// An mbarrier's offset in bytes, or the number of a named barrier or a warp group.
  std::uint64_t number = 0;
  std::uint64_t phase = 0;
  std::uint64_t arrived = 0;
  std::uint64_t expected = 0;
  /// The bytes that were expected and have not come. Negative if too many came.
  std::int64_t awaited_bytes = 0;

  [[nodiscard]] Words words() const;
};

struct TooManyArrivals {
  BarrierState barrier;
  std::uint64_t arrivals = 0;

  [[nodiscard]] Words words() const;
};

/// Which phase of a barrier an instruction belongs to depends on timing.
struct UnsurePhase {
  enum class Form { skipped, late_expectation, shared_number };

  Form form{};
  BarrierState barrier;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(form)); }
};

struct UnsetMbarrier {
  MemoryName memory;
  std::uint64_t offset = 0;

  [[nodiscard]] Words words() const;
};

/// An operand that breaks a rule of its instruction.
struct BadOperand {
  enum class Form {
    mbarrier_count,
    mbarrier_place,
    barrier_number,
    barrier_count,
    other_barrier_count,
    copy_size,
    block_rank,
    unencoded_tensor_map,
    tensor_map_place,
    tensor_rank,
    tensor_start,
    negative_store,
  };

  Form form{};
  std::int64_t value = 0;
  std::int64_t other = 0;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(form)); }
};

/// Shared memory is used when its block may not be running.
struct SharedLifetime {
  enum class Form { before_start, after_end, copy_after_end };

  Form form{};
  MemoryName memory;
  /// The rank in its cluster of the block that owns the memory.
  unsigned rank = 0;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(form)); }
};

}  // namespace warpdiff::detail::inline core::fact
