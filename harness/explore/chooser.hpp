#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>
#include "harness/explore/case.hpp"
#include "harness/explore/values.hpp"

namespace warpdiff::detail {

/// A draw of one whole number.
struct IntegerChoice {
  enum class Role { size, block_size, offset, option };

  std::string name;
  Role role = Role::size;
  std::int64_t least = 0;
  std::int64_t most = 0;
  /// For Role::option, in place of the range: the simplest first.
  std::vector<std::int64_t> options;
  std::int64_t value = 0;
};

/// A draw of values.
struct DataChoice {
  std::string name;
  Domain domain;
  std::size_t count = 0;
  Pattern pattern;
};

/// What one run of a test's body drew, and what it could have drawn.
struct Choices {
  Case drawn;
  std::vector<IntegerChoice> integers;
  std::vector<DataChoice> data;
  /// The widths, heights and volumes of the blocks that it then launched.
  std::set<std::int64_t> block_sizes;
};

class Dealer;

/// Answers the draws of one run of a test's body, and keeps what it answered.
class Chooser {
 public:
  /// For a new case.
  explicit Chooser(Dealer& dealer) : dealer_(&dealer) {}
  /// For a given one. A draw that it lacks gets the simplest value, and so does one that it gives
  /// a value out of range, unless there is a nearest.
  explicit Chooser(Case given) : given_(std::move(given)) {}

  std::int64_t choose(IntegerChoice choice);
  std::vector<Number> choose(DataChoice choice);

  [[nodiscard]] const Choices& choices() const { return choices_; }
  /// The first of the given case's entries that was not used as it stands, or null.
  [[nodiscard]] const Case::Entry* misfit() const;

 private:
  [[nodiscard]] std::int64_t given_value(const IntegerChoice& choice);
  [[nodiscard]] Pattern given_pattern(const DataChoice& choice);
  void record(const std::string& name, std::string value);

  Dealer* dealer_ = nullptr;
  Case given_;
  /// The names of the given entries that were used as they stand.
  std::vector<std::string> used_;
  Choices choices_;
};

}  // namespace warpdiff::detail
