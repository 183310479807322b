#include "core/ptx/fat_binary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include <warpdiff/error.hpp>

#include "core/os/compression.hpp"

namespace warpdiff::detail::inline core::ptx {
namespace {

// NVIDIA does not document the format. These structs are what CUDA 12 and 13 write.

struct ContainerHeader {
  static constexpr std::uint32_t expected_magic = 0xba55ed50;
  static constexpr std::uint16_t newest_version = 1;

  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t entries_bytes;
};

struct EntryHeader {
  static constexpr std::uint16_t ptx = 1;
  static constexpr std::uint16_t cubin = 2;
  static constexpr std::uint16_t newest_version = 0x101;
  static constexpr std::uint64_t lz4_flag = 0x2000;
  static constexpr std::uint64_t zstd_flag = 0x8000;
  static constexpr std::uint64_t specific_flag = 0x100000;
  static constexpr std::uint64_t family_flag = 0x200000;

  std::uint16_t kind;
  std::uint16_t version;
  /// Includes the source's name and the options, which follow this struct.
  std::uint32_t header_bytes;
  /// Includes padding.
  std::uint64_t payload_bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t options_offset;
  std::uint32_t code_version;
  std::uint32_t architecture;
  std::uint64_t name_place;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t plain_bytes;
};

constexpr std::size_t largest_code_bytes = std::size_t{1} << 30;
constexpr std::uint32_t largest_architecture = 9999;

[[noreturn]] void throw_damaged(std::string_view cause) {
  throw Error(fmt::format("the fat binary is damaged: {}", cause));
}

void require_known_version(std::uint16_t version, std::uint16_t newest) {
  if (version > newest) {
    throw Error(fmt::format("the fat binary has version {:#x}, and warpdiff reads up to {:#x}",
                            version, newest));
  }
}

/// Removes and returns the first bytes of `rest`.
ByteView take_bytes(ByteView& rest, std::uint64_t count) {
  if (count > rest.size()) {
    throw Error("the fat binary is cut short");
  }
  const ByteView taken = rest.first(count);
  rest = rest.subspan(count);
  return taken;
}

template <class Header>
Header peek_header(ByteView rest) {
  Header header{};
  std::memcpy(&header, take_bytes(rest, sizeof header).data(), sizeof header);
  return header;
}

void skip_header(ByteView& rest, std::size_t stated_bytes, std::size_t least_bytes) {
  if (stated_bytes < least_bytes) {
    throw_damaged("a header is too short");
  }
  take_bytes(rest, stated_bytes);
}

Bytes unpack(const EntryHeader& header, ByteView payload) {
  if ((header.flags & (EntryHeader::lz4_flag | EntryHeader::zstd_flag)) == 0) {
    if (header.compressed_bytes != 0) {
      throw Error("the fat binary is compressed in a way that is newer than warpdiff");
    }
    return {payload.begin(), payload.end()};
  }
  const ByteView packed = take_bytes(payload, header.compressed_bytes);
  const std::size_t limit = std::min(header.plain_bytes, largest_code_bytes);
  std::optional<Bytes> plain = (header.flags & EntryHeader::zstd_flag) != 0
                                   ? decompress(packed, limit)
                                   : decompress_lz4_block(packed, limit);
  if (!plain || plain->size() != header.plain_bytes) {
    throw_damaged("its code cannot be decompressed");
  }
  return std::move(*plain);
}

DeviceCode read_entry(const EntryHeader& header, ByteView payload) {
  require_known_version(header.version, EntryHeader::newest_version);
  if (header.architecture > largest_architecture) {
    throw_damaged("an architecture is out of range");
  }
  DeviceCode entry{.kind = DeviceCode::Kind::cubin,
                   .architecture = static_cast<int>(header.architecture),
                   .code = unpack(header, payload)};
  if ((header.flags & EntryHeader::specific_flag) != 0) {
    entry.suffix = 'a';
  } else if ((header.flags & EntryHeader::family_flag) != 0) {
    entry.suffix = 'f';
  }
  if (header.kind == EntryHeader::ptx) {
    entry.kind = DeviceCode::Kind::ptx;
    entry.code.erase(std::ranges::find(entry.code, 0), entry.code.end());
  }
  return entry;
}

}  // namespace

std::vector<DeviceCode> read_fat_binary(ByteView bytes) {
  const auto container = peek_header<ContainerHeader>(bytes);
  if (container.magic != ContainerHeader::expected_magic) {
    throw_damaged("it does not start as a fat binary does");
  }
  require_known_version(container.version, ContainerHeader::newest_version);
  skip_header(bytes, container.header_bytes, sizeof container);

  std::vector<DeviceCode> entries;
  for (ByteView rest = take_bytes(bytes, container.entries_bytes); !rest.empty();) {
    const auto header = peek_header<EntryHeader>(rest);
    skip_header(rest, header.header_bytes, sizeof header);
    const ByteView payload = take_bytes(rest, header.payload_bytes);
    if (header.kind == EntryHeader::ptx || header.kind == EntryHeader::cubin) {
      entries.push_back(read_entry(header, payload));
    }
  }
  return entries;
}

}  // namespace warpdiff::detail::inline core::ptx
