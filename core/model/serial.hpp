#pragma once

// Binary serialisation, for the embedded image, the GPU worker's protocol and recordings.
//
// Each struct has one field list, which both Writer and Reader follow:
//
//     void fields(auto& io, Is<Point> auto& point) { io(point.x, point.y); }
//     WARPDIFF_FIELDS(Point, x, y)  // A shorthand that must list every member, in order.
//
// A number takes 8 bytes, little-endian. A string or container is its length and then its elements.
// An optional is a flag and then its value. A block is its length in bytes and then its fields. A
// reader skips the part of a block that it does not know, so a format can grow at a block's end.
// To read an enumeration, a Reader needs a function `last_enumerator(Enum)` to check its range.

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "core/model/contents.hpp"

namespace warpdiff::detail::inline core {

inline constexpr std::size_t number_bytes = 8;

/// Thrown for bytes that no Writer would have made. The message says what is wrong with them.
class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Returns `value`. Throws Malformed unless it is below `limit`.
std::uint64_t require_below(std::uint64_t value, std::uint64_t limit);

ByteView bytes_of(std::string_view text);
/// XXH3, 64 bits.
std::uint64_t checksum(ByteView bytes);
/// XXH3, 128 bits, as 32 hex digits.
std::string digest(ByteView bytes);

/// Matches `Struct` for a Reader and `const Struct` for a Writer.
template <class T, class Struct>
concept Is = std::is_same_v<std::remove_const_t<T>, Struct>;

// The structured binding fails to compile if the struct gains a member that the list lacks.
#define WARPDIFF_FIELDS(Struct, ...)              \
  void fields(auto& io, Is<Struct> auto& value) { \
    auto& [__VA_ARGS__] = value;                  \
    io(__VA_ARGS__);                              \
  }

class Writer {
 public:
  template <class... Values>
  void operator()(const Values&... values) {
    (write(values), ...);
  }

  /// Writes the number of items, and calls `each` to write each item.
  void list(const auto& items, const auto& each, std::uint64_t /*most*/ = 0) {
    write(items.size());
    for (const auto& item : items) {
      each(item);
    }
  }

  /// Makes one block of everything that `content` writes.
  void block(const auto& content) {
    const std::size_t start = data_.size();
    write(std::uint64_t{0});
    content();
    close_block(start);
  }

  /// See Reader::has_more. A writer always writes every field.
  static bool has_more() { return true; }

  /// Writes the chunks that differ from `before`, each XORed with its old bytes. An unchanged byte
  /// is thus stored as zero, and is read back as whatever the reader's `before` holds there.
  void changes(const Contents& after, const Contents& before);

  /// Appends the bytes with no length before them.
  void raw(ByteView bytes) { data_.insert(data_.end(), bytes.begin(), bytes.end()); }

  [[nodiscard]] ByteView view() const { return data_; }
  [[nodiscard]] Bytes take() { return std::move(data_); }

 private:
  template <class T>
  void write(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      write(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      raw(std::bit_cast<std::array<std::uint8_t, number_bytes>>(static_cast<std::uint64_t>(value)));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      write(bytes_of(value));
    } else if constexpr (std::is_convertible_v<T, ByteView>) {
      write(value.size());
      raw(value);
    } else if constexpr (requires { value.begin(); }) {
      list(value, [this](const auto& item) { this->write(item); });
    } else {
      fields(*this, value);
    }
  }

  template <class Key, class Value>
  void write(const std::pair<Key, Value>& entry) {
    (*this)(entry.first, entry.second);
  }

  template <class T>
  void write(const std::optional<T>& optional) {
    write(optional.has_value());
    if (optional) {
      write(*optional);
    }
  }

  void close_block(std::size_t start);

  Bytes data_;
};

Bytes serialise(const auto&... values) {
  Writer writer;
  writer(values...);
  return writer.take();
}

/// A Reader is safe on untrusted input. Every call throws Malformed if the bytes run out, a value
/// does not fit its type, or an `int` is negative. Containers grow only as their elements are read.
class Reader {
 public:
  explicit Reader(ByteView data) : rest_(data) {}

  template <class... Values>
  void operator()(Values&... values) {
    (read(values), ...);
  }

  template <class T = std::uint64_t>
  T next() {
    T value{};
    read(value);
    return value;
  }

  /// Reads a count of at most `most`, and calls `each` to fill in that many new items.
  void list(auto& items, const auto& each, std::uint64_t most = UINT64_MAX - 1) {
    for (std::uint64_t left = require_below(next(), most + 1); left > 0; --left) {
      each(items.emplace_back());
    }
  }

  /// Confines `content` to the next block, and then skips what it left unread.
  void block(const auto& content) {
    const auto inside = next<ByteView>();
    const ByteView after = std::exchange(rest_, inside);
    content();
    rest_ = after;
  }

  /// False at the end of a block. A block from an older version ends before the newer fields.
  [[nodiscard]] bool has_more() const { return !rest_.empty(); }

  void changes(Contents& after, const Contents& before);
  ByteView raw(std::uint64_t length);

 private:
  template <class T>
  void read(T& value) {
    if constexpr (std::is_same_v<T, double> || std::is_same_v<T, std::int64_t> ||
                  std::is_same_v<T, std::uint64_t>) {
      value = std::bit_cast<T>(read_number());
    } else if constexpr (std::is_enum_v<T>) {
      const std::uint64_t limit = static_cast<std::uint64_t>(last_enumerator(T{})) + 1;
      value = static_cast<T>(require_below(read_number(), limit));
    } else if constexpr (std::is_integral_v<T>) {
      const std::uint64_t limit = static_cast<std::uint64_t>(std::numeric_limits<T>::max()) + 1;
      value = static_cast<T>(require_below(read_number(), limit));
    } else if constexpr (std::is_same_v<T, ByteView>) {
      value = raw(next());
    } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, Bytes>) {
      const auto bytes = next<ByteView>();
      const auto* first = reinterpret_cast<const typename T::value_type*>(bytes.data());
      value.assign(first, first + bytes.size());
    } else if constexpr (requires { value.emplace_back(); }) {
      list(value, [this](auto& item) { this->read(item); });
    } else {
      fields(*this, value);
    }
  }

  template <class Key, class Value>
  void read(std::map<Key, Value>& map) {
    for (std::uint64_t left = next(); left > 0; --left) {
      read(map[next<Key>()]);
    }
  }

  template <class T>
  void read(std::optional<T>& optional) {
    if (next<bool>()) {
      optional = next<T>();
    }
  }

  std::uint64_t read_number();

  ByteView rest_;
};

}  // namespace warpdiff::detail::inline core
