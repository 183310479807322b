#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/model/job.hpp"

// Padding and pointers change from one run of a test to the next, even when the launch is the same.
// These functions find such bytes, so that recordings and their keys do not depend on them.

namespace warpdiff::detail::device {

/// Eight bytes of a region or an argument.
struct Word {
  std::size_t offset = 0;
  std::uint64_t value = 0;
};

/// Writes each word at its offset. This is fastest if the words are sorted by offset.
void write_words(Contents& contents, std::span<const Word> words);

/// An address relative to a buffer, which stays valid wherever the buffer lies.
struct BufferOffset {
  std::size_t region = 0;
  std::int64_t distance = 0;
};

/// Finds the pointers in a job's arguments, regions and results.
class PointerFinder {
 public:
  explicit PointerFinder(const Job& job);

  /// Nothing unless the address is in the slot of one of the job's buffers.
  [[nodiscard]] std::optional<BufferOffset> locate(Address address) const;

  /// The pointers that overlap the given chunks of an array of `element`, sorted by offset. A
  /// pointer field counts unless it is null or unwritten. An aligned word of untyped bytes, or a
  /// 64-bit integer, counts if it points into one of the job's buffers or just past its end.
  [[nodiscard]] std::vector<Word> pointers(const Contents& contents, const Layout& element,
                                           std::span<const std::size_t> chunks) const;
  /// The pointers in the whole array.
  [[nodiscard]] std::vector<Word> pointers(const Contents& contents, const Layout& element) const;

 private:
  [[nodiscard]] bool is_within_buffer(Address address) const;

  const Job& job_;
  std::map<std::size_t, std::size_t> region_by_slot_;
};

/// Copies only the padding bits between two arrays of `element` that have the same size.
void copy_padding(Contents& destination, const Contents& source, const Layout& element);

/// An argument or a region, before the launch.
struct Input {
  Contents contents;
  const Layout* element = nullptr;
};

/// The job's arguments, then its regions.
std::vector<Input> inputs_of(const Job& job);

}  // namespace warpdiff::detail::device
