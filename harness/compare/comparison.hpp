#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <warpdiff/compare.hpp>

#include "core/model/contents.hpp"
#include "core/model/index_set.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail {

/// One element that differs between two results.
struct Difference {
  std::uint64_t element = 0;
  /// The scalar within the element, such as ".x" or ".bins[3]". Empty if the element is one
  /// scalar. For an element that a comparator judged whole, the first scalar that differs.
  std::string member;
  /// Of that scalar's first byte, from the start of the memory.
  std::size_t offset = 0;
  /// The two values as text, with the digits that it takes to tell them apart.
  std::string left;
  std::string right;
};

struct Mismatch {
  /// Elements that differ, of `total`.
  std::uint64_t count = 0;
  std::uint64_t total = 0;
  Difference first;
  Difference worst;
  IndexSet elements;
};

/// As Difference::member.
std::string member_name(const Field& field, std::size_t item);

/// Compares two results for one memory, `left` being the emulator's where there is one.
/// Under the standard rule floats get the coarse tolerance; a Residue can hold them to less.
std::optional<Mismatch> compare_contents(const Contents& left, const Contents& right,
                                         const Layout& element, const Rule& rule);

/// Whether the user has left it to warpdiff to say what agreement means.
inline bool is_standard(const Rule& rule) {
  return rule.method == Rule::Method::standard && !rule.unordered;
}

}  // namespace warpdiff::detail
