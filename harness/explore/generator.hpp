#pragma once

#include <rapidcheck/Random.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/explore/chooser.hpp"

namespace warpdiff::detail::harness {

/// The ends of a range, and each power of two in it with its neighbours, in rising order.
std::vector<std::int64_t> size_edges(std::int64_t least, std::int64_t most);

/// Generates the values of new cases. It uses each of a draw's edge values once before it repeats
/// any, so finding a bug at a single size does not depend on luck.
class CaseGenerator {
 public:
  /// `block_sizes` are those that the previous case launched. Sizes near their multiples are drawn
  /// often.
  void start_case(std::uint64_t seed, std::uint64_t index,
                  const std::set<std::int64_t>& block_sizes);

  std::int64_t generate(const IntegerChoice& choice);
  Pattern generate(const DataChoice& choice);

 private:
  std::int64_t generate_size(const std::string& name, std::int64_t least, std::int64_t most);
  std::int64_t generate_block_size(const IntegerChoice& choice);
  std::int64_t generate_offset(const IntegerChoice& choice);
  /// A block size or the warp size. Bugs tend to show near the multiples of such a unit.
  std::int64_t any_unit();
  std::int64_t least_used(const std::string& name, const std::vector<std::int64_t>& candidates);
  std::int64_t between(std::int64_t least, std::int64_t most);
  /// A number whose logarithm is roughly uniform, so that small values come as often as large ones.
  std::int64_t of_any_magnitude(std::int64_t least, std::int64_t most);

  rc::Random random_;
  std::uint64_t index_ = 0;
  /// The block sizes and options that this case has drawn, and the block sizes that the previous
  /// case launched.
  std::vector<std::int64_t> drawn_units_;
  std::vector<std::int64_t> launched_units_;
  /// For each draw, how often least_used() has picked each value.
  std::map<std::string, std::map<std::int64_t, std::uint64_t>> uses_;
};

}  // namespace warpdiff::detail::harness
