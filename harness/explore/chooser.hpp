#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>
#include "harness/explore/case.hpp"
#include "harness/explore/values.hpp"

namespace warpdiff::detail::harness {

/// A draw of one whole number.
struct IntegerChoice {
  enum class Role { size, block_size, offset, option };

  std::string name;
  Role role = Role::size;
  std::int64_t least = 0;
  std::int64_t most = 0;
  /// The values that Role::option picks from, the simplest first. It does not use the range.
  std::vector<std::int64_t> options;
  std::int64_t value = 0;
};

/// A draw of a buffer's values.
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
  /// The width, height and thread count of each block shape that the body launched.
  std::set<std::int64_t> block_sizes;
};

class CaseGenerator;

/// Supplies the values for the draws in one run of a test's body, and records them.
class Chooser {
 public:
  /// Draws a new case from the generator.
  explicit Chooser(CaseGenerator& generator) : generator_(&generator) {}
  /// Replays a given case. A draw that the case lacks gets the simplest value. A value that is out
  /// of range is replaced by the nearest valid one, or else by the simplest.
  explicit Chooser(Case given) : given_(std::move(given)) {}

  std::int64_t choose(IntegerChoice choice);
  std::vector<Number> choose(DataChoice choice);

  [[nodiscard]] const Choices& choices() const { return choices_; }
  /// The first entry of the given case that the test did not draw or could not use unchanged, or
  /// null.
  [[nodiscard]] const Case::Entry* unused_entry() const;

 private:
  [[nodiscard]] std::int64_t given_value(const IntegerChoice& choice);
  [[nodiscard]] Pattern given_pattern(const DataChoice& choice);
  void record(const std::string& name, std::string value);

  CaseGenerator* generator_ = nullptr;
  Case given_;
  /// The names of the given case's entries that were used unchanged.
  std::vector<std::string> used_;
  Choices choices_;
};

}  // namespace warpdiff::detail::harness
