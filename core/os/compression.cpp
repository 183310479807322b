#include "core/os/compression.hpp"

#include <fmt/format.h>
#include <zstd.h>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::inline core {

Bytes compress(ByteView plain, int level) {
  Bytes packed(ZSTD_compressBound(plain.size()));
  const std::size_t size =
      ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), level);
  if (ZSTD_isError(size) != 0) {
    throw Error(fmt::format("ZSTD_compress: {}", ZSTD_getErrorName(size)));
  }
  packed.resize(size);
  return packed;
}

std::optional<Bytes> decompress(ByteView packed, std::size_t limit) {
  // zstd reports an error or an unknown size as a huge number, which exceeds any limit.
  const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > limit) {
    return std::nullopt;
  }
  Bytes plain(size);
  if (ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()) != size) {
    return std::nullopt;
  }
  return plain;
}

std::optional<Bytes> decompress_lz4_block(ByteView packed, std::size_t limit) {
  // A block is a series of: a token with two 4-bit lengths, literal bytes, and the distance of an
  // earlier match to repeat. The last has no match. A length of 15 is continued in further bytes.
  constexpr std::size_t shortest_match = 4;
  constexpr std::size_t nibble = 0xf;
  std::size_t at = 0;
  const auto whole_length = [&](std::size_t length) {
    for (bool continues = length == nibble; continues && at < packed.size(); ++at) {
      length += packed[at];
      continues = packed[at] == UINT8_MAX;
    }
    return length;
  };
  Bytes plain;
  while (at < packed.size()) {
    const std::size_t token = packed[at++];
    const std::size_t literals = whole_length(token >> 4);
    if (literals > packed.size() - at || literals > limit - plain.size()) {
      return std::nullopt;
    }
    plain.insert(plain.end(), packed.data() + at, packed.data() + at + literals);
    at += literals;
    if (packed.size() - at < 2) {
      return at == packed.size() ? std::optional(std::move(plain)) : std::nullopt;
    }
    const std::size_t distance = packed[at] + (std::size_t{packed[at + 1]} << 8);
    at += 2;
    const std::size_t length = whole_length(token & nibble) + shortest_match;
    if (distance == 0 || distance > plain.size() || length > limit - plain.size()) {
      return std::nullopt;
    }
    for (std::size_t copied = 0; copied < length; ++copied) {
      plain.push_back(plain[plain.size() - distance]);
    }
  }
  return std::nullopt;
}

}  // namespace warpdiff::detail::inline core
