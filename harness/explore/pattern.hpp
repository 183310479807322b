#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/explore/domain.hpp"

namespace warpdiff::detail {

/// Any number of values, in a few characters. A seeded pattern's element depends only on its index,
/// so a smaller size keeps the values that it still has room for.
struct Pattern {
  enum class Form {
    list,        ///< "[0,nan]", repeated to the end.
    rising,      ///< "rising"
    falling,     ///< "falling"
    random,      ///< "random:SEED": uniform in the range, or from -100 to 100 where none is given.
    wide,        ///< "wide:SEED": of every magnitude.
    duplicates,  ///< "duplicates:SEED": three values, over and over.
    edges,       ///< "edges:SEED": random, but one in four is an edge of the domain.
  };

  Form form = Form::list;
  std::uint32_t seed = 0;
  std::vector<Number> list;
};

std::vector<Number> expand(const Pattern& pattern, const Domain& domain, std::size_t count);

std::string text_of(const Pattern& pattern, const Domain& domain);
/// Nothing if the text is no pattern, or lists a number that is not in the domain.
std::optional<Pattern> parse_pattern(std::string_view text, const Domain& domain);

}  // namespace warpdiff::detail
