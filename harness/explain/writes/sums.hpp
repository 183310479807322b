#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "harness/explain/writes/written_scalars.hpp"

namespace warpdiff::detail {

/// The terms that one run's atomics added to the floats of one region. Their order can hide a
/// missing term in the result, but does not change the terms.
class SumTerms {
 public:
  SumTerms(std::span<const Write> writes, Regions regions);

  /// For the float at a byte. Its tolerance is 0.
  [[nodiscard]] ExactSum sum_at(const WatchedByte& scalar) const;
  /// Those of `other`'s long sums that are off by a good part of a term, and by more than the
  /// rounding of the terms. In rising order of offset.
  [[nodiscard]] std::vector<ExactSum> differences_in(const SumTerms& other) const;

 private:
  struct Term {
    GpuThread thread;
    double value = 0;
  };

  struct Sum {
    WatchedByte scalar;
    Scalar type = Scalar::float32;
    /// None is 0.
    std::vector<Term> terms;
    /// Those that ran a compare-and-swap, which does not show its term.
    std::set<GpuThread> swappers;
    /// Some atomic did what is no addition of a finite number.
    bool is_irregular = false;
  };

  static std::vector<double> sorted_terms(const Sum& sum, const Sum& model);

  /// By offset.
  std::map<std::size_t, Sum> sums_;
};

}  // namespace warpdiff::detail
