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

// What the HTML page draws of a finding. All of it is bounded.

namespace warpdiff::detail {

/// How far apart two results' floats are, in units in the last place.
struct ErrorHistogram {
  /// Bin 0 counts the equal ones, and bin n those from 2^(n-1) to 2^n - 1 units apart.
  std::array<std::uint64_t, 65> bins{};
  /// Those that differ and are NaN or infinite on a side.
  std::uint64_t not_finite = 0;
};

enum class Mark { mismatched, raced, unwritten };

std::string to_string(Mark mark);

struct MemoryMap {
  std::string memory;
  Mark mark{};
  CellMap elements;
  /// For mismatched memory that holds floats.
  std::optional<ErrorHistogram> errors;
};

/// The threads that a finding stands for, counted by block and by place within a block.
struct InvolvedThreads {
  CellMap blocks;
  CellMap threads;
};

struct Pictures {
  std::vector<MemoryMap> maps;
  std::optional<InvolvedThreads> involved;
};

/// How `count` elements are drawn: in rows as long as the last dimension, if there are several.
Extent extent_of(std::uint64_t count, std::span<const std::size_t> shape);
/// With the planes one below the other.
Extent extent_of(const dim3& size);

/// Empty where the finding has none.
const Pictures& pictures_of(const Diagnostic& finding);
/// Adds to those that the finding has.
void add_pictures(Diagnostic& finding, const Pictures& more);

}  // namespace warpdiff::detail
