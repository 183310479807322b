#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the instrumented kernel, an instrumented copy of a kernel, saw on the GPU. None of it
// depends on addresses, paths or line numbers, so that it can be recorded.

namespace warpdiff::detail {

/// A thread, by the linear indices of its block and of itself within that.
struct GpuThread {
  std::uint64_t block = 0;
  std::uint64_t thread = 0;

  auto operator<=>(const GpuThread&) const = default;
};

/// The threads that the instrumented kernel stopped at one site, short of a bad access or a trap.
struct Stop {
  /// What the address of the lowest of them is measured from.
  enum class Anchor {
    /// It belongs to nothing, and was not kept.
    none,
    null,
    /// The job's region `index`.
    buffer,
    /// The instrumented kernel's variable `index`.
    variable,
  };

  std::size_t site = 0;
  std::uint64_t threads = 0;
  GpuThread lowest;
  Anchor anchor = Anchor::none;
  std::size_t index = 0;
  std::int64_t offset = 0;
  /// Nothing is wrong with the address but its alignment.
  bool misaligned = false;
};

/// What came of runs with random delays, and other poison in shared memory.
struct Shaking {
  int runs = 0;
  /// Those that failed, or whose result the buffers' rules tell from the plain image's.
  int deviant_runs = 0;
  /// Of the first of them: the region that differed, and how, as in "[3] was 7 in place of 9".
  /// With no difference given, the run failed.
  std::size_t region = 0;
  std::string difference;
};

struct WatchedByte {
  std::size_t region = 0;
  std::size_t offset = 0;

  bool operator==(const WatchedByte&) const = default;
};

/// The stores and atomics that one site made to a watched byte.
struct SiteWrites {
  std::size_t site = 0;
  std::uint64_t count = 0;
  GpuThread lowest;
  GpuThread highest;
};

/// One of the job's regions, or a shared one of the instrumented kernel's variables.
struct MemoryId {
  bool is_shared = false;
  std::size_t index = 0;

  auto operator<=>(const MemoryId&) const = default;
};

/// One thread's write to one scalar.
struct ScalarWrite {
  GpuThread thread;
  /// Unused for a write that only the emulator made.
  std::size_t site = 0;
  MemoryId memory;
  std::size_t offset = 0;
  /// Of the write's lanes, in which a place in shared memory is counted.
  std::size_t lane_bytes = 1;
};

/// The elements of one memory that threads wrote on the GPU with nothing to order them.
struct WriteConflict {
  std::uint64_t elements = 0;
  /// Two such writes to the lowest of them.
  ScalarWrite first;
  ScalarWrite second;
};

/// The elements of a region that one side wrote and the other did not.
struct OneSidedWrites {
  std::uint64_t elements = 0;
  /// To the lowest of them.
  ScalarWrite first;
};

/// The first write at which a thread's two runs differ.
struct DivergentWrite {
  ScalarWrite write;
  bool is_atomic = false;
  bool made_on_gpu = false;
  /// Which of the thread's writes it was in the emulator, if it was made there.
  std::optional<std::uint64_t> emulated_ordinal;
  /// Each is empty where that side gave no value.
  std::string gpu_value;
  std::string emulated_value;
};

/// What came of holding the two sides' writes against each other, for a byte that differs.
struct WriteComparison {
  WatchedByte byte;
  /// The GPU's writes to that byte, in rising order of site.
  std::vector<SiteWrites> sites;
  /// If the log had no room for the whole region: how many elements it covered, from the byte's on.
  std::optional<std::uint64_t> covered_elements;
  std::optional<OneSidedWrites> only_on_gpu;
  std::optional<OneSidedWrites> only_emulated;
  std::optional<WriteConflict> conflict;
  std::optional<DivergentWrite> divergence;
};

/// The terms that atomics added to one float, summed without the rounding of any order.
struct ExactSum {
  WatchedByte scalar;
  std::uint64_t terms = 0;
  double sum = 0;
  /// How far the terms' own rounding may have moved it.
  double tolerance = 0;
};

struct InstrumentedResult {
  /// Why the instrumented kernel did not run to its end, as a phrase; else empty.
  std::string failure;
  /// In rising order of site.
  std::vector<Stop> stops;
  Shaking shaking;
  /// For bytes in which the GPU differed from the emulator.
  std::vector<WriteComparison> write_comparisons;
  /// For regions in which the emulator found a race.
  std::vector<WriteConflict> conflicts;
  /// Those that were not the emulator's; at most one for each region.
  std::vector<ExactSum> sums;
  /// The regions that the instrumented kernel left otherwise than the plain image always did.
  std::vector<std::size_t> changed_regions;
};

}  // namespace warpdiff::detail
