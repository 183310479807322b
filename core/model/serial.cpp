#include "core/model/serial.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

namespace warpdiff::detail::inline core {
namespace {

static_assert(std::endian::native == std::endian::little, "as every CUDA host is");

/// XORs a chunk of `contents` into `bytes`. It takes a vector at a time, since every byte sent to
/// or from the GPU passes through here twice.
void mix_in(std::span<std::uint8_t> bytes, const Contents& contents, std::size_t index) {
  using Vector [[gnu::vector_size(16)]] = std::uint8_t;
  const Bytes* chunk = contents.find_chunk(index);
  const std::uint8_t* const others = chunk != nullptr ? chunk->data() : nullptr;
  Vector other = Vector{} + contents.fill();
  std::size_t at = 0;
  for (; at + sizeof(Vector) <= bytes.size(); at += sizeof(Vector)) {
    Vector own;
    std::memcpy(&own, &bytes[at], sizeof own);
    if (others != nullptr) {
      std::memcpy(&other, others + at, sizeof other);
    }
    own ^= other;
    std::memcpy(&bytes[at], &own, sizeof own);
  }
  for (; at < bytes.size(); ++at) {
    bytes[at] ^= others != nullptr ? others[at] : contents.fill();
  }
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
    const Bytes* chunk = after.find_chunk(index);
    raw(chunk != nullptr ? ByteView(*chunk) : ByteView(after.copy_chunk(index)));
    mix_in(std::span(data_).last(after.chunk_size(index)), before, index);
  });
}

void Writer::close_block(std::size_t start) {
  const std::uint64_t length = data_.size() - start - number_bytes;
  std::memcpy(&data_[start], &length, number_bytes);
}

void Reader::changes(Contents& after, const Contents& before) {
  after = before;
  Bytes bytes;
  for (std::uint64_t left = next(); left > 0; --left) {
    const std::size_t index = require_below(next(), before.chunk_count());
    const ByteView change = raw(before.chunk_size(index));
    bytes.assign(change.begin(), change.end());
    mix_in(bytes, before, index);
    after.set_chunk(index, bytes);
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
