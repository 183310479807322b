#pragma once

// Facts about a kernel's launch, arithmetic and synchronisation, as the emulator's checks find
// them. Facts about its memory accesses are in kernel_memory.hpp.

#include <vector_types.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/findings/fact.hpp"
#include "core/findings/facts/asynchronous.hpp"

namespace warpdiff::detail::inline core {

struct IntegerType {
  int bits = 0;
  bool is_signed = false;

  /// Keeps the low bits of `value` that fit the type, and sign-extends them if it is signed.
  [[nodiscard]] std::int64_t truncate(std::uint64_t value) const {
    const int spare = 64 - std::min(bits, 64);
    return is_signed ? static_cast<std::int64_t>(value << spare) >> spare
                     : static_cast<std::int64_t>(value << spare >> spare);
  }
};

namespace fact {

/// How many more threads, or other units, showed the same finding as its example.
struct MoreOccurrences {
  enum class Unit { thread, warp, block, element };

  std::uint64_t count = 0;
  Unit unit{};

  [[nodiscard]] Words words() const;
};

struct AssertFailed {
  std::string condition;

  [[nodiscard]] Words words() const;
};

struct Trapped {
  /// The reason that a library gave, if it gave one.
  std::string reason;

  [[nodiscard]] Words words() const;
};

/// A function that returns a value ran off its end.
struct MissingReturn {
  [[nodiscard]] Words words() const;
};

/// Recursion went deeper than a GPU thread's stack allows.
struct StackOverflow {
  std::size_t depth = 0;
  std::size_t needed_bytes = 0;
  std::size_t limit_bytes = 0;

  [[nodiscard]] Words words() const;
};

/// A thread reached something that the emulator cannot run.
struct CannotEmulate {
  enum class Feature {
    named,
    deep_recursion,
    device_heap,
    misaligned_local_vector,
    many_shared_variables,
    printf_count,
    printf_wide_field,
  };

  Feature feature{};
  /// For Feature::named: the noun phrase that the compiled kernel holds, such as "inline PTX".
  std::string name;

  [[nodiscard]] Words words() const;
};

/// An operation whose result C++ leaves undefined.
struct UndefinedArithmetic {
  enum class Form { overflow, shift, division, float_conversion };

  Form form{};
  IntegerType type;
  /// The operator that overflowed: '+', '-' or '*'.
  char symbol = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;
  /// The float that was converted.
  double value = 0;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(form)); }
};

struct BarrierDivergence {
  enum class Form { different_barriers, skipped, not_reached_again };

  Form form{};

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(form)); }
};

struct WarpMisuse {
  enum class Form {
    lane_skips,
    lane_never_arrives,
    caller_not_in_mask,
    bad_width,
    absent_source,
    not_whole_warp
  };

  Form form{};
  unsigned lane = 0;
  unsigned mask = 0;
  int width = 0;
  /// The absent lane that a shuffle read.
  unsigned source = 0;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(form)); }
};

struct Deadlock {
  /// Some blocks could not start, because the GPU holds only `resident_blocks` at once.
  bool has_unstarted_blocks = false;
  std::uint64_t resident_blocks = 0;
  std::uint64_t blocks = 0;
  /// The barriers that the threads of one of the blocks wait for.
  std::vector<BarrierState> barriers;

  [[nodiscard]] Words words() const;
};

struct EmulatorTimeout {
  double seconds = 0;
  /// If not, the seconds are those in which no thread ended.
  bool is_of_whole_run = true;

  [[nodiscard]] Words words() const;
};

/// A limit of the target GPU that a launch breaks: `value` is over `limit`, or is an extent of 0.
struct LaunchLimit {
  enum class Of {
    block_extent,
    grid_extent,
    block_threads,
    launch_bound,
    registers,
    default_shared,
    target_shared,
    requested_shared,
    cooperative_blocks,
    block_size,
    cluster_size,
    stated_cluster,
    cluster_blocks,
    local_memory,
  };

  Of of{};
  std::uint64_t value = 0;
  std::uint64_t limit = 0;
  /// 'x', 'y' or 'z', for an extent.
  char axis = 0;
  uint3 block{};
  int thread_registers = 0;
  int block_registers = 0;
  std::size_t static_shared_bytes = 0;
  std::string gpu;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const;
};

struct LayoutMismatch {
  std::string type;
  std::size_t host_bytes = 0;
  std::size_t device_bytes = 0;
  /// The first difference, as the compile step described it. May be empty.
  std::string difference;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return type; }
};

/// The kernel was built with EMULATOR fast, which runs its PTX with no checks.
struct FastBuild {
  [[nodiscard]] Words words() const;
};

/// Only some of the launch's blocks were run.
struct SampledLaunch {
  std::uint64_t sampled = 0;
  std::uint64_t blocks = 0;
  bool blocks_may_communicate = false;
  /// The sample did not finish, probably because it waited for blocks that were left out.
  bool is_stuck = false;

  [[nodiscard]] Words words() const;
};

}  // namespace fact
}  // namespace warpdiff::detail::inline core
