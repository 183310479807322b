#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The results of running an instrumented kernel on the GPU. Recordings store these structs (see
// device/encoding.cpp), so nothing here may depend on addresses, paths or line numbers, and members
// must keep their order. A `site` is an index into InstrumentedPtx::sites.

namespace warpdiff::detail::device {

/// A thread, as the linear index of its block and its linear index within the block.
struct GpuThread {
  std::uint64_t block = 0;
  std::uint64_t thread = 0;

  auto operator<=>(const GpuThread&) const = default;
};

/// The threads that were stopped at one site, just before a bad access or a trap.
struct Stop {
  /// The lowest thread's bad address is stored as an `offset` from one of these.
  enum class Anchor {
    /// The address is in no known memory, and `offset` is not set.
    none,
    null,
    /// The job's region `index`.
    buffer,
    /// The variable at `index` in InstrumentedPtx::variables.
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

/// The results of "shaken" runs, which have random delays and a different fill in shared memory.
struct Shaking {
  int runs = 0;
  /// How many runs failed, or differed from the original kernel under the comparison rules.
  int deviant_runs = 0;
  /// For the first deviant run, the region that differed and how: "[3] was 7 in place of 9".
  /// `difference` is empty if that run failed.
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

/// An index into the job's regions or, if `is_shared`, into InstrumentedPtx::variables.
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
  /// The size of one lane of the write. Elements of shared memory are counted in this unit.
  std::size_t lane_bytes = 1;
};

/// Elements of one buffer or variable that several GPU threads wrote without synchronising.
struct WriteConflict {
  std::uint64_t elements = 0;
  /// Two unordered writes to the lowest of the elements.
  ScalarWrite first;
  ScalarWrite second;
};

/// Elements of a region that only the GPU wrote, or that only the emulator wrote.
struct OneSidedWrites {
  std::uint64_t elements = 0;
  /// A write to the lowest of the elements.
  ScalarWrite first;
};

/// The first write at which a thread's run on the GPU differs from its run in the emulator.
struct DivergentWrite {
  ScalarWrite write;
  bool is_atomic = false;
  bool made_on_gpu = false;
  /// The write's position among the thread's writes in the emulator, if the emulator made it.
  std::optional<std::uint64_t> emulated_ordinal;
  /// The values as text. A value is empty if that run did not make the write.
  std::string gpu_value;
  std::string emulated_value;
};

/// The result of comparing the GPU's writes with the emulator's, to explain a byte that differs.
struct WriteComparison {
  WatchedByte byte;
  /// The GPU's writes to that byte, in rising order of site.
  std::vector<SiteWrites> sites;
  /// If the log could not hold the whole region, how many elements it covered, starting at `byte`.
  std::optional<std::uint64_t> covered_elements;
  std::optional<OneSidedWrites> only_on_gpu;
  std::optional<OneSidedWrites> only_emulated;
  std::optional<WriteConflict> conflict;
  std::optional<DivergentWrite> divergence;
};

/// The exact sum of the terms that atomics added to one float. It does not depend on their order.
struct ExactSum {
  WatchedByte scalar;
  std::uint64_t terms = 0;
  double sum = 0;
  /// How far the rounding of the terms themselves may have moved the sum.
  double tolerance = 0;
};

struct InstrumentedResult {
  /// Why the instrumented kernel did not run to its end, as a phrase. Empty if it did.
  std::string failure;
  /// The stopped threads, sorted by site.
  std::vector<Stop> stops;
  Shaking shaking;
  /// One for each byte that was examined because the GPU and the emulator differ in it.
  std::vector<WriteComparison> write_comparisons;
  /// Conflicts on the GPU in regions where the emulator found a race.
  std::vector<WriteConflict> conflicts;
  /// The GPU's sums that differ from the emulator's. There is at most one for each region.
  std::vector<ExactSum> sums;
  /// The regions where the instrumented kernel differed from an original that never varied.
  std::vector<std::size_t> changed_regions;
};

}  // namespace warpdiff::detail::device
