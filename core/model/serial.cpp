#include "core/model/serial.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

namespace warpdiff::detail::inline core {
namespace {

static_assert(std::endian::native == std::endian::little, "as every CUDA host is");

/// XORs eight bytes at a time, since every byte sent to or from the GPU passes through here twice.
Bytes exclusive_or(Bytes left, ByteView right) {
  std::uint8_t* const bytes = left.data();
  const std::size_t size = left.size();
  std::size_t at = 0;
  for (; at + number_bytes <= size; at += number_bytes) {
    std::uint64_t word = 0;
    std::uint64_t other = 0;
    std::memcpy(&word, bytes + at, number_bytes);
    std::memcpy(&other, &right[at], number_bytes);
    word ^= other;
    std::memcpy(bytes + at, &word, number_bytes);
  }
  for (; at < size; ++at) {
    bytes[at] ^= right[at];
  }
  return left;
}

}  // namespace

std::uint64_t require_below(std::uint64_t value, std::uint64_t limit) {
  if (value >= limit) {
    throw Malformed(fmt::format("it holds {} where a number below {} belongs", value, limit));
  }
  return value;
}

ByteView bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

std::uint64_t checksum(ByteView bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string digest(ByteView bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

void Writer::changes(const Contents& after, const Contents& before) {
  const std::vector<std::size_t> changed = after.differing_chunks(before);
  const std::size_t needed = data_.size() + (changed.size() + 1) * number_bytes +
                             std::min(after.size(), changed.size() * Contents::chunk_bytes);
  if (needed > data_.capacity()) {
    data_.reserve(2 * needed);  // Leaves room for what follows, so few bytes are copied twice.
  }
  list(changed, [&](std::size_t index) {
    write(index);
    raw(exclusive_or(after.copy_chunk(index), before.copy_chunk(index)));
  });
}

void Writer::close_block(std::size_t start) {
  const std::uint64_t length = data_.size() - start - number_bytes;
  std::memcpy(&data_[start], &length, number_bytes);
}

void Reader::changes(Contents& after, const Contents& before) {
  after = before;
  for (std::uint64_t left = next(); left > 0; --left) {
    const std::size_t index = require_below(next(), before.chunk_count());
    const ByteView change = raw(before.chunk_size(index));
    after.set_chunk(index, exclusive_or(before.copy_chunk(index), change));
  }
}

ByteView Reader::raw(std::uint64_t length) {
  if (length > rest_.size()) {
    throw Malformed("it is cut short");
  }
  return std::exchange(rest_, rest_.subspan(length)).first(length);
}

std::uint64_t Reader::read_number() {
  std::uint64_t value = 0;
  std::memcpy(&value, raw(number_bytes).data(), number_bytes);
  return value;
}

}  // namespace warpdiff::detail::inline core
