#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "core/model/job.hpp"
#include "device/instrument/write_trace.hpp"

// Compares logs of the writes that the GPU and the emulator made. Compilers merge and split stores
// freely, so the logs are compared scalar by scalar.

namespace warpdiff::detail::harness {

using Regions = std::span<const Region>;

/// One scalar of a region.
struct ScalarAt {
  const Field* field = nullptr;
  std::size_t item = 0;
  /// The scalar's offset in bytes from the start of the region.
  std::size_t offset = 0;
};

/// The scalar that holds a byte of a region. Nothing for padding.
std::optional<ScalarAt> scalar_at(const Region& region, std::size_t byte);

struct WrittenScalar {
  /// The scalar's offset in the memory that was written.
  std::size_t offset = 0;
  /// The scalar's type, as a Field at offset 0.
  Field type;

  [[nodiscard]] ByteView bytes_in(const device::Write& write) const {
    return ByteView(write.value).subspan(offset - write.offset, type.size);
  }
};

/// Splits a write into scalars. Padding is left out, and a partly written scalar is given as opaque
/// bytes. Shared memory has no types, so there each vector lane counts as an integer.
std::vector<WrittenScalar> scalars_of(const device::Write& write, Regions regions);

/// Whether the write stores the value that the region held before the launch. A compiler may drop
/// such a store.
bool restores(const device::Write& write, const WrittenScalar& scalar, Regions regions);

device::ScalarWrite scalar_write(const device::Write& write, std::size_t offset);

/// The index of the element that a write touches. Shared memory is indexed in units of the write's
/// lane size.
std::size_t element_of(const device::ScalarWrite& write, Regions regions);

/// Summarises the writes to one byte, for each site that made any.
std::vector<device::SiteWrites> writers_of(std::span<const device::Write> writes,
                                           const device::WatchedByte& byte);

/// The elements of a window that `own` changes and `other` does not touch.
std::optional<device::OneSidedWrites> find_one_sided_writes(std::span<const device::Write> own,
                                                            std::span<const device::Write> other,
                                                            const device::RegionWindow& window,
                                                            Regions regions);

/// Finds the first memory in which two threads' writes conflict while nothing in the kernel could
/// order them. Two atomics do not conflict, and neither do two stores of the same value.
/// Writes are unordered if they come from different blocks, or from one with no barrier between
/// them. Nothing is claimed within a warp if the kernel has warp operations, and nothing at all if
/// it has a fence or a named barrier.
std::optional<device::WriteConflict> find_write_conflict(std::span<const device::Write> writes,
                                                         const device::WriteOrdering& ordering,
                                                         Regions regions);

/// For each thread whose two runs differ, the first write at which they differ. The list is sorted
/// by barriers passed, and then by writes made. Floats may differ by the coarse tolerance, except
/// in the scalar that holds the byte `exact`.
///
/// A compiler may drop all but the last of a thread's stores to a byte. So if the two runs made
/// different numbers of stores to a byte, only their last stores are compared.
std::vector<device::DivergentWrite> find_divergent_writes(std::span<const device::Write> emulated,
                                                          std::span<const device::Write> on_gpu,
                                                          const device::WatchedByte& exact,
                                                          Regions regions);

/// The terms that one run's atomics added to the floats of one region. The rounding of a long sum
/// can hide a missing term in the result, but the list of terms still shows it.
class SumTerms {
 public:
  SumTerms(std::span<const device::Write> writes, Regions regions);

  /// The sum of the float that starts at this byte, with a tolerance of 0.
  [[nodiscard]] device::ExactSum sum_at(const device::WatchedByte& scalar) const;
  /// The long sums of `other` that differ from this run's by a good part of a term, and by more
  /// than the rounding of the terms explains. They are sorted by offset.
  [[nodiscard]] std::vector<device::ExactSum> differences_in(const SumTerms& other) const;

 private:
  struct Term {
    device::GpuThread thread;
    double value = 0;
  };

  struct Sum {
    device::WatchedByte scalar;
    Scalar type = Scalar::float32;
    /// Terms of 0 are left out.
    std::vector<Term> terms;
    /// The threads that ran a compare-and-swap, whose term the log does not show.
    std::set<device::GpuThread> swappers;
    /// Some atomic did something other than add a finite number.
    bool is_irregular = false;
  };

  static std::vector<double> sorted_terms(const Sum& sum, const Sum& model);

  /// The key is the float's offset in the region.
  std::map<std::size_t, Sum> sums_;
};

}  // namespace warpdiff::detail::harness
