#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/model/address_space.hpp"

namespace warpdiff::detail {

class ByteFilter;
class RegionLoader;
struct WarpCell;

enum class Space : std::uint8_t { buffer, variable, constant, shared };

/// Which accesses to an area go into the cells of the race screen.
enum class FilterMode : std::uint8_t {
  none,
  /// For a buffer that the kernel is not expected to write. Any write to it may race.
  writes,
  all,
  /// For shared memory: all, into the cells of its block's WarpFilter.
  by_warps,
  /// For a large buffer of bytes: all, into its ByteFilter.
  by_bytes,
};

/// A named piece of memory that kernels may touch, with its shadow state.
struct MemoryObject {
  Address begin = 0;
  std::size_t size = 0;
  /// One byte for each byte, 1 once it has been written. Null if all started with a value.
  std::uint8_t* defined = nullptr;
  /// The race screen's word for each granule, zero at first. Null if nothing is screened.
  std::uint64_t* cells = nullptr;
  /// Null once all of the memory is in place.
  RegionLoader* loader = nullptr;
  /// How many words may take FastPath::word: none if its granules are smaller, or if it is shared
  /// memory without `cells`.
  std::size_t fast_path_words = 0;
  int granule_shift = 0;
  Space space = Space::buffer;
  FilterMode filter_mode = FilterMode::none;
  /// The same for a __shared__ variable in every block, and different for any two memories.
  Address identity = 0;
  std::string_view name;
  std::size_t element_bytes = 1;
  /// For each byte of an element, non-zero unless it is padding. Null if that is not known.
  const std::uint8_t* value_mask = nullptr;
  /// In place of `cells`, for FilterMode::by_warps.
  WarpCell* warp_cells = nullptr;
  /// In place of `cells`, for FilterMode::by_bytes.
  const ByteFilter* byte_filter = nullptr;

  /// The index of the element at an offset, which may lie outside the area.
  [[nodiscard]] std::int64_t element_at(std::int64_t offset) const {
    const auto bytes = static_cast<std::int64_t>(element_bytes);
    return offset >= 0 ? offset / bytes : -((bytes - 1 - offset) / bytes);
  }

  [[nodiscard]] std::size_t cell_count() const { return (size >> granule_shift) + 1; }
};

inline constexpr int word_shift = 2;
inline constexpr std::size_t word_size = std::size_t{1} << word_shift;

/// Granules are words, or whole elements where those are smaller, so that neighbouring threads
/// seldom share one.
inline int granule_shift_for(std::size_t element_bytes) {
  return std::min(word_shift, std::countr_zero(element_bytes));
}

/// What stands in for the values that CUDA leaves undefined. An experiment varies one source of
/// them at a time.
struct UndefinedFill {
  /// The memory whose unwritten bytes hold `byte`, and not poison_byte as all others do.
  std::string memory;
  std::uint8_t byte = poison_byte;
  /// What a shuffle reads from a lane that does not take part.
  std::uint64_t absent_lane = 0;

  [[nodiscard]] std::uint8_t byte_for(std::string_view name) const {
    return name == memory ? byte : poison_byte;
  }
};

}  // namespace warpdiff::detail
