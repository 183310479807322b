#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "device/instrument/results.hpp"

// Who wrote what where in one run, in a form that both sides can give.

namespace warpdiff::detail {

enum class WriteForm {
  store,
  /// An atomic addition of floats. The emulator gives this for every update but a swap.
  sum,
  /// A compare-and-swap, even one that fails.
  swap,
  /// Any other atomic, or an asynchronous copy. Its value is not known.
  update,
};

struct Write {
  static constexpr std::size_t most_bytes = 32;

  GpuThread thread;
  MemoryId memory;
  std::size_t offset = 0;
  std::size_t size = 0;
  /// Of one lane, if it is of a vector.
  std::size_t lane_bytes = 0;
  WriteForm form = WriteForm::store;
  /// What a store stored, or the term of a sum.
  std::array<std::uint8_t, most_bytes> value{};
  /// Each side numbers its own.
  std::size_t site = 0;
  /// How many of its block's barriers the thread had passed, if that is known.
  std::optional<std::uint32_t> barriers;

  [[nodiscard]] bool has_value() const {
    return form == WriteForm::store || form == WriteForm::sum;
  }
  [[nodiscard]] bool covers(MemoryId other, std::size_t byte) const {
    return memory == other && byte - offset < size;
  }
};

/// Some bytes of one of a job's regions.
struct RegionWindow {
  std::size_t region = 0;
  std::size_t offset = 0;
  std::size_t size = 0;
};

/// Which writes to log. What is left unset is not limited.
struct WriteFilter {
  /// Those that have a byte in it.
  std::optional<RegionWindow> window;
  std::optional<std::uint64_t> block;
  /// Within `block`.
  std::optional<std::uint64_t> thread;

  [[nodiscard]] bool admits(const Write& write) const {
    const bool is_in_window = !window || (write.memory == MemoryId{.index = window->region} &&
                                          write.offset < window->offset + window->size &&
                                          write.offset + write.size > window->offset);
    return is_in_window && block.value_or(write.thread.block) == write.thread.block &&
           thread.value_or(write.thread.thread) == write.thread.thread;
  }
};

struct WriteTrace {
  /// Each thread's are in its own order, and none comes before one that it depends on.
  std::vector<Write> writes;
  /// False, with no writes, if the log had no room for all.
  bool is_whole = true;
};

/// What a kernel's code has, beside barriers of the whole block, that may order two threads'
/// writes.
struct WriteOrdering {
  bool within_warps = false;
  /// Fences, acquire and release, or barriers of a part of the block.
  bool by_other_means = false;
};

}  // namespace warpdiff::detail
