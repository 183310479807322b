#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/model/job.hpp"

// Two kinds of byte change from one run of a test to the next though the launch is the same:
// padding, and pointers. This finds them, so that keys and recordings can do without them.

namespace warpdiff::detail {

/// Eight bytes of a memory.
struct Word {
  std::size_t offset = 0;
  std::uint64_t value = 0;
};

std::uint64_t read_word(const Contents& contents, std::size_t offset);
/// Fast where the words are in rising order.
void write_words(Contents& contents, std::span<const Word> words);

/// An address, said in a way that holds wherever the buffer lies.
struct BufferPlace {
  std::size_t region = 0;
  /// From the buffer's start.
  std::int64_t distance = 0;
};

/// Finds the noise in a job's arguments and regions, and in their results.
class NoiseFinder {
 public:
  explicit NoiseFinder(const Job& job);

  /// The place of an address that is in the slot of one of the job's buffers.
  [[nodiscard]] std::optional<BufferPlace> locate(Address address) const;

  /// In rising order, the pointers that overlap the given chunks of an array of `element`: its
  /// pointer fields unless null or unwritten, and aligned words of its untyped bytes and 64-bit
  /// integers that point into one of the job's buffers or just past it.
  [[nodiscard]] std::vector<Word> pointers(const Contents& contents, const Layout& element,
                                           std::span<const std::size_t> chunks) const;
  /// The same, for all of the array.
  [[nodiscard]] std::vector<Word> pointers(const Contents& contents, const Layout& element) const;

 private:
  [[nodiscard]] bool is_within_buffer(Address address) const;

  const Job& job_;
  std::map<std::size_t, std::size_t> region_by_slot_;
};

/// Gives an array of `element` the padding of another of the same size.
void copy_padding(Contents& destination, const Contents& source, const Layout& element);

/// An argument or a region, before the launch.
struct Input {
  Contents contents;
  const Layout* element = nullptr;
};

/// The job's arguments, then its regions.
std::vector<Input> inputs_of(const Job& job);

}  // namespace warpdiff::detail
