#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <warpdiff/compare.hpp>

#include "core/findings/pictures.hpp"
#include "core/model/contents.hpp"
#include "core/model/index_set.hpp"
#include "core/model/job.hpp"
#include "core/model/layout.hpp"

// harness/compare holds the algorithms that compare two results or two logs of writes. They work on
// data alone, and never run a kernel. This header compares two results under a Rule.

namespace warpdiff::detail::harness {

/// One element that differs between two results.
struct Difference {
  std::uint64_t element = 0;
  /// The scalar within the element, such as ".x" or ".bins[3]". Empty if the element is one scalar.
  /// Under a custom rule, which compares whole elements, this is the first scalar that differs.
  std::string member;
  /// The scalar's offset in bytes from the start of the memory.
  std::size_t offset = 0;
  /// The two values as text, with the digits that it takes to tell them apart.
  std::string left;
  std::string right;
};

struct Mismatch {
  /// How many of the `total` elements differ.
  std::uint64_t count = 0;
  std::uint64_t total = 0;
  Difference first;
  Difference worst;
  IndexSet elements;
};

/// The text for Difference::member.
std::string member_name(const Field& field, std::size_t item);

/// Compares two results for one memory. If either is the emulator's, pass it as `left`. Under the
/// standard rule floats get the coarse tolerance; UnexplainedDifferences can apply a tighter limit.
std::optional<Mismatch> compare_contents(const Contents& left, const Contents& right,
                                         const Layout& element, const Rule& rule);

/// Whether the test set no rule of its own for the buffer.
inline bool is_standard(const Rule& rule) {
  return rule.method == Rule::Method::standard && !rule.unordered;
}

/// The picture of a mismatch: which elements differ, and a histogram of the float errors.
MemoryMap map_of_mismatch(const Region& region, const Rule& rule, const Mismatch& mismatch,
                          const Contents& left, const Contents& right);

}  // namespace warpdiff::detail::harness
