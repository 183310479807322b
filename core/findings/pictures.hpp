#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <warpdiff/launch.hpp>
#include "core/findings/diagnostic.hpp"

#include "core/findings/cell_map.hpp"

// The data behind the pictures that the HTML page draws for a finding. Its size is bounded.

namespace warpdiff::detail::inline core {

/// How far apart two results' floats are, in units in the last place.
struct ErrorHistogram {
  /// Bin 0 counts the values that are equal. Bin n counts those that are 2^(n-1) to 2^n - 1 units
  /// apart.
  std::array<std::uint64_t, 65> bins{};
  /// The number of values that differ and are NaN or infinite in either result.
  std::uint64_t not_finite = 0;
};

enum class Mark { mismatched, raced, unwritten };

std::string to_string(Mark mark);

struct MemoryMap {
  std::string memory;
  Mark mark{};
  CellMap elements;
  /// Set only for mismatched memory that holds floats.
  std::optional<ErrorHistogram> errors;
};

/// The threads that a finding involves, counted by block and by position within a block.
struct InvolvedThreads {
  CellMap blocks;
  CellMap threads;
};

struct Pictures {
  std::vector<MemoryMap> maps;
  std::optional<InvolvedThreads> involved;
};

/// The table in which `count` elements are drawn. If the shape has several dimensions, a row is as
/// long as the last.
Extent extent_of(std::uint64_t count, std::span<const std::size_t> shape);
/// The table in which a grid or block is drawn, with its z planes one below the other.
Extent extent_of(const dim3& size);

/// The finding's pictures, which are empty if it has none.
const Pictures& pictures_of(const Diagnostic& finding);
/// Adds `more` to the finding's pictures.
void add_pictures(Diagnostic& finding, const Pictures& more);

}  // namespace warpdiff::detail::inline core
