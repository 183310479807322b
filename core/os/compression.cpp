#include "core/os/compression.hpp"

#include <fmt/core.h>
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

}  // namespace warpdiff::detail::inline core
