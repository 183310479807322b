#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "device/instrument/results.hpp"

// A log of which thread wrote what in one run. Both the emulator and the GPU can produce one.

namespace warpdiff::detail::device {

enum class WriteForm {
  store,
  /// An atomic addition of floats. The emulator reports every atomic except a swap as a sum.
  sum,
  /// A compare-and-swap, even one that fails.
  swap,
  /// Any other atomic, or an asynchronous copy. The value written is not known.
  update,
};

struct Write {
  static constexpr std::size_t most_bytes = 32;

  GpuThread thread;
  MemoryId memory;
  std::size_t offset = 0;
  std::size_t size = 0;
  /// The size of one lane, if the write is a vector.
  std::size_t lane_bytes = 0;
  WriteForm form = WriteForm::store;
  /// The value that a store wrote, or the term that a sum added.
  std::array<std::uint8_t, most_bytes> value{};
  /// The instruction's number. The emulator and the GPU number instructions differently.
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

/// Which writes to log. A member that is not set does not restrict them.
struct WriteFilter {
  /// Only writes that overlap the window.
  std::optional<RegionWindow> window;
  std::optional<std::uint64_t> block;
  /// A thread's linear index within `block`.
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
  /// Each thread's writes are in program order, and no write comes before a write it depends on.
  std::vector<Write> writes;
  /// False if the log overflowed, in which case `writes` is empty.
  bool is_whole = true;
};

/// The ways in which a kernel may order two threads' writes, other than whole-block barriers.
struct WriteOrdering {
  bool within_warps = false;
  /// Fences, acquire and release, or barriers for part of the block.
  bool by_other_means = false;
};

}  // namespace warpdiff::detail::device
