#include "device/wire.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <array>
#include <bit>
#include <cstring>
#include <limits>

namespace warpdiff::detail {

static_assert(std::endian::native == std::endian::little, "as every CUDA host is");

void Writer::number(std::uint64_t value) {
  raw(std::bit_cast<std::array<std::uint8_t, number_bytes>>(value));
}

void Writer::text(std::string_view value) {
  bytes(bytes_of(value));
}

void Writer::bytes(ByteView value) {
  number(value.size());
  raw(value);
}

void Writer::raw(ByteView value) {
  data_.insert(data_.end(), value.begin(), value.end());
}

void Writer::expect(std::size_t bytes) {
  if (const std::size_t needed = data_.size() + bytes; needed > data_.capacity()) {
    data_.reserve(2 * needed);
  }
}

void Writer::close_block(std::size_t start) {
  const std::uint64_t length = data_.size() - start - number_bytes;
  std::memcpy(&data_[start], &length, number_bytes);
}

std::uint64_t Reader::number() {
  std::uint64_t value = 0;
  std::memcpy(&value, raw(number_bytes).data(), number_bytes);
  return value;
}

std::uint64_t Reader::number_below(std::uint64_t limit) {
  const std::uint64_t value = number();
  if (value >= limit) {
    throw Malformed(fmt::format("it holds {} where a number below {} belongs", value, limit));
  }
  return value;
}

int Reader::natural() {
  return static_cast<int>(number_below(std::uint64_t{std::numeric_limits<int>::max()} + 1));
}

std::string Reader::text() {
  const ByteView value = bytes();
  return {value.begin(), value.end()};
}

ByteView Reader::raw(std::uint64_t length) {
  if (length > rest_.size()) {
    throw Malformed("it is cut short");
  }
  const ByteView value = rest_.first(length);
  rest_ = rest_.subspan(length);
  return value;
}

ByteView bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

std::uint64_t checksum(ByteView bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace warpdiff::detail
