#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "harness/explore/case.hpp"
#include "harness/explore/pattern.hpp"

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

}  // namespace warpdiff::detail
