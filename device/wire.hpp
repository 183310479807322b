#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "core/model/contents.hpp"

// The encoding under both the worker's protocol and recordings. A number is 8 bytes, little-endian.
// Text, bytes and blocks are a number, their length, followed by that many bytes. A reader skips
// what it leaves unread of a block, so fields can be added at the end of any block.

namespace warpdiff::detail {

inline constexpr std::size_t number_bytes = 8;

/// Bytes that are not what a Writer would have made. The message says what is wrong with them.
class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Writer {
 public:
  void number(std::uint64_t value);
  void text(std::string_view value);
  void bytes(ByteView value);
  /// Appends the bytes with no length before them.
  void raw(ByteView value);

  /// Makes room for so many more bytes, and as many again, so that few are copied twice.
  void expect(std::size_t bytes);

  /// Makes one block of whatever `write` writes.
  template <class Write>
  void block(const Write& write) {
    const std::size_t start = data_.size();
    number(0);
    write();
    close_block(start);
  }

  [[nodiscard]] ByteView view() const { return data_; }
  [[nodiscard]] Bytes take() { return std::move(data_); }

 private:
  void close_block(std::size_t start);

  Bytes data_;
};

/// Every call throws Malformed where the bytes run out, and none allocates more than is left.
class Reader {
 public:
  explicit Reader(ByteView data) : rest_(data) {}

  std::uint64_t number();
  std::int64_t signed_number() { return static_cast<std::int64_t>(number()); }
  std::uint64_t number_below(std::uint64_t limit);
  /// A number that was written from an int, and is not negative.
  int natural();
  std::string text();
  ByteView bytes() { return raw(number()); }
  ByteView raw(std::uint64_t length);
  Reader block() { return Reader(bytes()); }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  ByteView rest_;
};

ByteView bytes_of(std::string_view text);
std::uint64_t checksum(ByteView bytes);

}  // namespace warpdiff::detail
