#include "harness/compare/comparison.hpp"

#include <fmt/format.h>

#include <set>
#include <stdexcept>
#include <vector>

#include "harness/compare/elements.hpp"
#include "harness/compare/judge.hpp"
#include "harness/compare/pairing.hpp"

namespace warpdiff::detail {
namespace {

/// An element of the left side, and the one of the right side that it was held against.
struct ElementPair {
  std::uint64_t index = 0;
  ByteView left;
  ByteView right;
};

Difference describe(const ElementPair& pair, ScalarPlace place) {
  const std::size_t within = place.field->offset + place.item * place.field->size;
  return {.element = pair.index,
          .member = member_name(*place.field, place.item),
          .offset = pair.index * pair.left.size() + within,
          .left = place.in(pair.left).text(),
          .right = place.in(pair.right).text()};
}

/// Sums up differing elements, which must come in rising order.
class Tally {
 public:
  explicit Tally(std::uint64_t total) : mismatch_{.total = total} {}

  void add(const ElementPair& pair, const Disagreement& disagreement) {
    const bool is_first = mismatch_.count++ == 0;
    mismatch_.elements.insert(pair.index);
    if (is_first) {
      mismatch_.first = describe(pair, disagreement.first);
    }
    if (is_first || disagreement.gap > worst_gap_) {
      mismatch_.worst = describe(pair, disagreement.worst);
      worst_gap_ = disagreement.gap;
    }
  }

  [[nodiscard]] std::optional<Mismatch> result() const {
    return mismatch_.count == 0 ? std::nullopt : std::optional(mismatch_);
  }

 private:
  Mismatch mismatch_;
  Gap worst_gap_;
};

class Comparison {
 public:
  Comparison(const Contents& left, const Contents& right, const Layout& element, const Rule& rule)
      : left_(left),
        right_(right),
        element_(element),
        judge_(element, rule, left),
        tally_(element_count(left, element)) {}

  std::optional<Mismatch> in_order(const std::vector<std::size_t>& differing_chunks) {
    for (const ElementRange& range : elements_in(differing_chunks, left_, element_)) {
      compare_range(range);
    }
    return tally_.result();
  }

  std::optional<Mismatch> in_any_order(const std::vector<std::size_t>& differing_chunks) {
    // An element's partner may lie in a chunk that both sides share, unless that is unwritten.
    std::set<std::size_t> chunks(differing_chunks.begin(), differing_chunks.end());
    for (const std::size_t chunk : present_chunks(left_)) {
      chunks.insert(chunk);
    }
    const auto ranges = elements_in({chunks.begin(), chunks.end()}, left_, element_);
    const Elements left(left_, element_, ranges);
    const Elements right(right_, element_, ranges);
    const Unpaired unpaired = pair_up(left, right, judge_);
    for (std::size_t nth = 0; nth < unpaired.left.size(); ++nth) {
      const std::size_t position = unpaired.left[nth];
      examine({left.index(position), left[position], right[unpaired.right[nth]]});
    }
    return tally_.result();
  }

 private:
  void compare_range(ElementRange range) {
    const Elements left(left_, element_, {range});
    const Elements right(right_, element_, {range});
    for (std::size_t position = 0; position < left.size(); ++position) {
      examine({left.index(position), left[position], right[position]});
    }
  }

  void examine(const ElementPair& pair) {
    if (const auto disagreement = judge_.examine(pair.left, pair.right)) {
      tally_.add(pair, *disagreement);
    }
  }

  const Contents& left_;
  const Contents& right_;
  const Layout& element_;
  Judge judge_;
  Tally tally_;
};

}  // namespace

std::string member_name(const Field& field, std::size_t item) {
  if (field.count == 1) {
    return field.path;
  }
  return field.scalar == Scalar::opaque ? fmt::format("{} (byte {})", field.path, item)
                                        : fmt::format("{}[{}]", field.path, item);
}

std::optional<Mismatch> compare_contents(const Contents& left, const Contents& right,
                                         const Layout& element, const Rule& rule) {
  if (left.size() != right.size()) {
    throw std::invalid_argument("warpdiff: two results for one memory differ in size");
  }
  if (rule.method == Rule::Method::ignored) {
    return std::nullopt;
  }
  const std::vector<std::size_t> differing = left.differing_chunks(right);
  if (differing.empty()) {
    return std::nullopt;
  }
  Comparison comparison(left, right, element, rule);
  return rule.unordered ? comparison.in_any_order(differing) : comparison.in_order(differing);
}

}  // namespace warpdiff::detail
