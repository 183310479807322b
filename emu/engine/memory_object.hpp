#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/model/address_space.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail::emu {

class ByteFilter;
class RegionLoader;
struct WarpCell;

enum class Space : std::uint8_t { buffer, variable, constant, shared };

/// Which accesses to an object the race filter records, and in which kind of cell.
enum class FilterMode : std::uint8_t {
  none,
  /// Only writes, each of which is a race candidate. Used where a kernel is expected only to read.
  writes,
  all,
  /// All accesses, in WarpCells. Used for shared memory in a kernel that calls __syncwarp.
  by_warps,
  /// All accesses, in a ByteFilter. Used for a large buffer of bytes.
  by_bytes,
};

/// A buffer or variable as a kernel sees it during a run, with its shadow memory.
struct MemoryObject {
  Address begin = 0;
  std::size_t size = 0;
  /// A flag for each byte, which is 1 once the byte is written. Null if all bytes start written.
  std::uint8_t* defined = nullptr;
  /// The race filter's cell for each granule, zero at first. Null if the filter is off.
  std::uint64_t* cells = nullptr;
  /// Loads chunks on first access. Null if the whole object is loaded before the run.
  RegionLoader* loader = nullptr;
  /// How many whole words the fastest check may handle. It is 0 if the granules are smaller than a
  /// word, and for shared memory without `cells`.
  std::size_t fast_path_words = 0;
  int granule_shift = 0;
  Space space = Space::buffer;
  FilterMode filter_mode = FilterMode::none;
  /// Unique to the buffer or variable. A __shared__ variable has the same identity in every block.
  Address identity = 0;
  std::string_view name;
  std::size_t element_bytes = 1;
  /// For each byte of an element, non-zero unless it is padding. Null if the layout is unknown.
  const std::uint8_t* value_mask = nullptr;
  /// Null if the layout is unknown.
  const Layout* layout = nullptr;
  /// The element's type is the program's own, and was not inferred.
  bool is_declared = false;
  /// The element's type is known or inferred.
  bool is_typed = false;
  /// Replaces `cells` for FilterMode::by_warps.
  WarpCell* warp_cells = nullptr;
  /// Replaces `cells` for FilterMode::by_bytes.
  const ByteFilter* byte_filter = nullptr;

  /// The index of the element at a byte offset, which may lie outside the object.
  [[nodiscard]] std::int64_t element_at(std::int64_t offset) const {
    const auto bytes = static_cast<std::int64_t>(element_bytes);
    return offset >= 0 ? offset / bytes : -((bytes - 1 - offset) / bytes);
  }

  [[nodiscard]] std::size_t cell_count() const { return (size >> granule_shift) + 1; }
};

inline constexpr int word_shift = 2;
inline constexpr std::size_t word_size = std::size_t{1} << word_shift;

/// A granule is the unit that the race filter tracks: a 4-byte word, or one element if elements are
/// smaller. So neighbouring threads seldom share a granule.
inline int granule_shift_for(std::size_t element_bytes) {
  return std::min(word_shift, std::countr_zero(element_bytes));
}

/// The values that stand in for those which CUDA leaves undefined. The harness changes one of them
/// at a time, to see whether the kernel's result depends on it.
struct UndefinedFill {
  /// The name of the one memory whose unwritten bytes hold `byte`. All others hold poison_byte.
  std::string memory;
  std::uint8_t byte = poison_byte;
  /// What a shuffle reads from a lane that does not take part.
  std::uint64_t absent_lane = 0;

  [[nodiscard]] std::uint8_t byte_for(std::string_view name) const {
    return name == memory ? byte : poison_byte;
  }
};

}  // namespace warpdiff::detail::emu
