#pragma once

#include <rapidcheck/Random.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/explore/chooser.hpp"

namespace warpdiff::detail {

/// The ends of a range, and each power of two in it with its neighbours, in rising order.
std::vector<std::int64_t> size_edges(std::int64_t least, std::int64_t most);

/// Makes up the values of new cases. It deals a draw's edges like cards: none comes a second time
/// before all have come once, so a bug at a single size does not depend on luck.
class Dealer {
 public:
  /// `block_sizes` are the last case's, and hint at the sizes that matter.
  void start_case(std::uint64_t seed, std::uint64_t index,
                  const std::set<std::int64_t>& block_sizes);

  std::int64_t deal(const IntegerChoice& choice);
  Pattern deal(const DataChoice& choice);

 private:
  std::int64_t deal_size(const std::string& name, std::int64_t least, std::int64_t most);
  std::int64_t deal_block_size(const IntegerChoice& choice);
  std::int64_t deal_offset(const IntegerChoice& choice);
  /// A number whose multiples are likely edges.
  std::int64_t any_unit();
  std::int64_t next_card(const std::string& name, const std::vector<std::int64_t>& deck);
  std::int64_t between(std::int64_t least, std::int64_t most);
  /// Small numbers as often as large ones.
  std::int64_t of_any_magnitude(std::int64_t least, std::int64_t most);

  rc::Random random_;
  std::uint64_t index_ = 0;
  /// The block sizes and options that this case has drawn, and those that the last one launched.
  std::vector<std::int64_t> drawn_units_;
  std::vector<std::int64_t> launched_units_;
  /// For each draw, how often each card has been dealt.
  std::map<std::string, std::map<std::int64_t, std::uint64_t>> dealt_;
};

}  // namespace warpdiff::detail
