#include "harness/npy/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

namespace warpdiff::detail::harness {
namespace {

constexpr std::size_t largest_element = std::size_t{1} << 16;
constexpr std::size_t most_dimensions = 64;
constexpr int deepest_record = 32;

[[noreturn]] void refuse_large_element() {
  throw std::invalid_argument(
      fmt::format("its elements are over the limit of {} bytes", largest_element));
}

/// Parses a scalar type string such as "<f4".
Dtype scalar_dtype(std::string_view text) {
  const bool is_big_endian = text.starts_with('>');
  if (text.find_first_of("<>|=") == 0) {
    text.remove_prefix(1);
  }
  if (text.find_first_of("OUMm") == 0) {
    throw std::invalid_argument(
        "it holds Python objects, text or dates, not numbers; convert it with astype()");
  }
  Dtype type;
  const char* end = text.data() + text.size();
  if (text.find_first_of("biufcSV") != 0 ||
      std::from_chars(text.data() + 1, end, type.size).ptr != end || type.size == 0) {
    throw std::invalid_argument("its header's `descr` is no type of NumPy's");
  }
  if (type.size > largest_element) {
    refuse_large_element();
  }
  type.kind = text.front();
  const bool is_number = type.kind != 'V' && type.kind != 'S';
  type.bytes.assign(type.size, is_number ? '+' : type.kind);
  type.bytes.front() = type.kind;
  if (type.kind == 'c') {
    type.bytes.front() = type.bytes[type.size / 2] = 'f';
  }
  if (is_big_endian && type.kind == 'c') {
    type.swaps = {{0, type.size / 2}, {type.size / 2, type.size / 2}};
  } else if (is_big_endian && is_number) {
    type.swaps = {{0, type.size}};
  }
  return type;
}

void append_field(Dtype& record, const Dtype& field, const std::vector<std::size_t>& shape) {
  std::size_t count = 1;
  for (const std::size_t extent : shape) {
    count = std::min(count * std::min(extent, largest_element + 1), largest_element + 1);
  }
  if (record.size + count * field.size > largest_element) {
    refuse_large_element();
  }
  for (const Dtype::Swap& swap : field.swaps) {
    for (std::size_t index = 0; index < count; ++index) {
      record.swaps.push_back({record.size + index * field.size + swap.offset, swap.size});
    }
  }
  for (std::size_t index = 0; index < count; ++index) {
    record.bytes += field.bytes;
  }
  record.size += count * field.size;
}

/// Parses the subset of Python's syntax that NumPy writes in a header.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : text_(text) {}

  NpyHeader header() {
    NpyHeader header;
    std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
    sequence("{", "}", [&] {
      const std::string_view key = string();
      if (missing.erase(key) == 0) {
        fail("one each of `descr`, `fortran_order` and `shape`");
      }
      expect(":");
      if (key == "descr") {
        header.element = dtype(0);
      } else if (key == "shape") {
        header.shape = shape();
      } else {
        header.is_fortran_order = boolean();
      }
    });
    if (!missing.empty()) {
      throw std::invalid_argument(fmt::format("its header has no `{}`", *missing.begin()));
    }
    if (!rest().empty()) {
      fail("its end");
    }
    return header;
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    throw std::invalid_argument(
        fmt::format("its header is damaged: expected {} at character {}", wanted, at_));
  }

  /// Skips white space, and returns the text that is left.
  std::string_view rest() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return text_.substr(at_);
  }

  bool take(std::string_view token) {
    const bool is_next = rest().starts_with(token);
    at_ += is_next ? token.size() : 0;
    return is_next;
  }

  void expect(std::string_view token) {
    if (!take(token)) {
      fail(fmt::format("`{}`", token));
    }
  }

  /// Items between brackets, with commas between them and perhaps after the last.
  template <class ReadItem>
  void sequence(std::string_view open, std::string_view close, ReadItem read_item) {
    expect(open);
    while (!take(close)) {
      read_item();
      if (!take(",")) {
        expect(close);
        return;
      }
    }
  }

  /// A quoted string. Escape sequences are not decoded.
  std::string_view string() {
    take("u");  // Python 2's prefix.
    const std::string_view text = rest();
    if (text.find_first_of("'\"") == 0) {
      for (std::size_t end = 1; end < text.size(); end += text[end] == '\\' ? 2 : 1) {
        if (text[end] == text.front()) {
          at_ += end + 1;
          return text.substr(1, end - 1);
        }
      }
    }
    fail("a string");
  }

  bool boolean() {
    if (take("True")) {
      return true;
    }
    expect("False");
    return false;
  }

  std::size_t extent() {
    const std::string_view text = rest();
    std::size_t value = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
    if (text.starts_with('-') || parsed.ec == std::errc::result_out_of_range) {
      throw std::invalid_argument("its shape has a dimension that is negative, or over 2^64");
    }
    if (parsed.ec != std::errc{}) {
      fail("a dimension of the shape");
    }
    at_ += parsed.ptr - text.data();
    take("L");  // Python 2's suffix.
    return value;
  }

  std::vector<std::size_t> shape() {
    std::vector<std::size_t> extents;
    sequence("(", ")", [&] { extents.push_back(extent()); });
    if (extents.size() > most_dimensions) {
      throw std::invalid_argument(fmt::format(
          "its shape has {} dimensions, and NumPy's limit is {}", extents.size(), most_dimensions));
    }
    return extents;
  }

  /// A string, or a list of fields, each (name, type) or (name, type, shape).
  Dtype dtype(int depth) {
    if (!rest().starts_with('[') || depth == deepest_record) {
      return scalar_dtype(string());
    }
    Dtype record;
    sequence("[", "]", [&] {
      expect("(");
      if (rest().starts_with('(')) {
        sequence("(", ")", [&] { string(); });  // A title and a name.
      } else {
        record.offsets.emplace(string(), record.size);
      }
      expect(",");
      const Dtype field = dtype(depth + 1);
      const bool is_array = take(",") && rest().starts_with('(');
      append_field(record, field, is_array ? shape() : std::vector<std::size_t>{});
      expect(")");
    });
    return record;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

Dtype dtype_of(NumberType type) {
  switch (type.kind) {
    case NumberType::Kind::boolean:
      return {'b', type.size};
    case NumberType::Kind::signed_integer:
      return {'i', type.size};
    case NumberType::Kind::unsigned_integer:
      return {'u', type.size};
    case NumberType::Kind::ieee_float:
      return {'f', type.size};
    default:
      return {'V', type.size};
  }
}

std::string dtype_name(const Dtype& type) {
  const std::string bits = std::to_string(type.size * 8);
  switch (type.kind) {
    case 'b':
      return "bool";
    case 'i':
      return "int" + bits;
    case 'u':
      return "uint" + bits;
    case 'f':
      return "float" + bits;
    case 'c':
      return "complex" + bits;
    default:
      return fmt::format("{} of {} bytes", type.kind == 'S' ? "strings" : "records", type.size);
  }
}

NpyHeader parse_npy_header(std::string_view text) {
  return HeaderParser(text).header();
}

std::string shape_text(const std::vector<std::size_t>& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace warpdiff::detail::harness
