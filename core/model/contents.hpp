#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

namespace warpdiff::detail::inline core {

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

/// A sparse byte array, stored in chunks of 64 KiB. Copies share their chunks, so a snapshot costs
/// almost nothing. An absent chunk takes no memory, and reads as fill() in every byte.
class Contents {
 public:
  static constexpr std::size_t chunk_bytes = std::size_t{1} << 16;
  /// Null for an absent chunk.
  using Chunk = std::shared_ptr<const Bytes>;
  using Chunks = std::map<std::size_t, Chunk>;

  Contents() = default;
  Contents(std::size_t size, std::uint8_t fill) : size_(size), fill_(fill) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::uint8_t fill() const { return fill_; }
  [[nodiscard]] std::size_t chunk_count() const { return (size_ + chunk_bytes - 1) / chunk_bytes; }
  /// chunk_bytes, or less for the last chunk.
  [[nodiscard]] std::size_t chunk_size(std::size_t index) const;
  /// The chunks that are present, by index.
  [[nodiscard]] const Chunks& chunks() const { return chunks_; }
  /// Null if the chunk is absent.
  [[nodiscard]] const Bytes* find_chunk(std::size_t index) const;
  /// The chunk's bytes, even if the chunk is absent.
  [[nodiscard]] Bytes copy_chunk(std::size_t index) const;

  /// Replaces a whole chunk. If the bytes are unchanged, the chunk keeps its shared storage.
  void set_chunk(std::size_t index, ByteView bytes);
  /// These two are the halves of set_chunk(). Several threads may call chunk_for() at once.
  [[nodiscard]] Chunk chunk_for(std::size_t index, ByteView bytes) const;
  void put_chunk(std::size_t index, Chunk chunk);
  /// Whether every byte has this value.
  [[nodiscard]] bool is_all(std::uint8_t value) const;
  void read(std::size_t offset, std::span<std::uint8_t> destination) const;
  void write(std::size_t offset, ByteView source);
  template <class Value>
  [[nodiscard]] Value read_value(std::size_t offset) const {
    std::array<std::uint8_t, sizeof(Value)> bytes{};
    read(offset, bytes);
    return std::bit_cast<Value>(bytes);
  }
  template <class Value>
  void write_value(std::size_t offset, const Value& value) {
    write(offset, std::bit_cast<std::array<std::uint8_t, sizeof(Value)>>(value));
  }
  /// Every byte, absent chunks included.
  [[nodiscard]] Bytes to_bytes() const;

  /// In rising order, the indices of the chunks whose bytes differ. Sizes must be equal.
  [[nodiscard]] std::vector<std::size_t> differing_chunks(const Contents& other) const;
  bool operator==(const Contents& other) const;

 private:
  [[nodiscard]] bool chunk_equals(std::size_t index, ByteView bytes) const;

  std::size_t size_ = 0;
  std::uint8_t fill_ = 0;
  Chunks chunks_;
};

}  // namespace warpdiff::detail::inline core
