#include "harness/explain/writes/sums.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>

#include "harness/compare/scalars.hpp"
#include "harness/compare/tolerance.hpp"

namespace warpdiff::detail {
namespace {

/// In a shorter sum a missing term shows in the result, and no term is typical.
constexpr std::size_t least_terms = 16;
/// Of a typical term, how much a sum must be off.
constexpr double least_share_of_a_term = 0.25;

double total_of(const std::vector<double>& values) {
  return static_cast<double>(std::accumulate(values.begin(), values.end(), 0.0L));
}

double median_magnitude(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle, {}, [](double value) { return std::abs(value); });
  return std::abs(*middle);
}

/// Terms that are the same on both sides have no part in it.
double tolerance_between(const std::vector<double>& own, const std::vector<double>& other,
                         Scalar type) {
  std::vector<double> unmatched;
  std::ranges::set_symmetric_difference(own, other, std::back_inserter(unmatched));
  const double typical = median_magnitude(own);
  double rounding = 0;
  for (const double term : unmatched) {
    rounding += coarse_fraction(type) * (std::abs(term) + typical);
  }
  return std::max(rounding, least_share_of_a_term * typical);
}

}  // namespace

SumTerms::SumTerms(std::span<const Write> writes, Regions regions) {
  for (const Write& write : writes) {
    for (const WrittenScalar& scalar : scalars_of(write, regions)) {
      if (write.form == WriteForm::store || !is_float(scalar.type.scalar)) {
        continue;
      }
      Sum& sum = sums_[scalar.offset];
      sum.scalar = {write.memory.index, scalar.offset};
      sum.type = scalar.type.scalar;
      const double value = ScalarValue(scalar.type, 0, scalar.bytes_in(write)).number();
      if (write.form == WriteForm::swap) {
        sum.swappers.insert(write.thread);
      } else if (write.form != WriteForm::sum || !std::isfinite(value)) {
        sum.is_irregular = true;
      } else if (std::abs(value) >= std::numeric_limits<float>::min()) {
        sum.terms.push_back({write.thread, value});  // Smaller ones may be flushed to zero.
      }
    }
  }
}

/// A thread that swapped is taken to have added what it adds in `model`.
std::vector<double> SumTerms::sorted_terms(const Sum& sum, const Sum& model) {
  std::vector<double> values;
  for (const Term& term : sum.terms) {
    values.push_back(term.value);
  }
  for (const Term& term : model.terms) {
    if (sum.swappers.contains(term.thread)) {
      values.push_back(term.value);
    }
  }
  std::ranges::sort(values);
  return values;
}

ExactSum SumTerms::sum_at(const WatchedByte& scalar) const {
  const auto found = sums_.find(scalar.offset);
  const std::vector<double> terms =
      found != sums_.end() ? sorted_terms(found->second, {}) : std::vector<double>();
  return {.scalar = scalar, .terms = terms.size(), .sum = total_of(terms)};
}

std::vector<ExactSum> SumTerms::differences_in(const SumTerms& other) const {
  std::vector<ExactSum> differences;
  for (const auto& [offset, own] : sums_) {
    const auto theirs = other.sums_.find(offset);
    if (theirs == other.sums_.end() || own.is_irregular || theirs->second.is_irregular ||
        !own.swappers.empty() || own.terms.size() < least_terms) {
      continue;
    }
    const std::vector<double> own_terms = sorted_terms(own, own);
    const std::vector<double> terms = sorted_terms(theirs->second, own);
    const double tolerance = tolerance_between(own_terms, terms, own.type);
    // Where far fewer threads swap, they have gathered the others' terms.
    const bool may_be_gathered =
        !theirs->second.swappers.empty() && 2 * terms.size() <= own_terms.size();
    if (!may_be_gathered && std::abs(total_of(terms) - total_of(own_terms)) > tolerance) {
      differences.push_back({own.scalar, terms.size(), total_of(terms), tolerance});
    }
  }
  return differences;
}

}  // namespace warpdiff::detail
