#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <warpdiff/buffer.hpp>
#include <warpdiff/detail/number_type.hpp>

namespace warpdiff {

namespace detail {

namespace harness {
class Chooser;
}  // namespace harness

/// Holds every 64-bit integer and every double exactly.
using Number = long double;

struct NumberRange {
  Number least;
  Number most;
};

}  // namespace detail

/// Chooses one case of an exploration. Each draw has a name of its own, made of letters, digits,
/// `_` and `.`. Ranges include both ends, and may depend on earlier draws. Misuse throws Error.
class Draw {
 public:
  explicit Draw(detail::harness::Chooser& chooser) : chooser_(chooser) {}

  /// Draws a count. It is often an end of the range, or next to a power of two or to a multiple of
  /// a block's size.
  int size(const std::string& name, int least, int most);
  /// Draws a number of threads. It is mostly a power of two or a multiple of 32, but can be any
  /// value in the range.
  int block_size(const std::string& name, int least = 1, int most = 1024);
  /// Draws an offset into a buffer, from 0 to `most`. It is often odd.
  int offset(const std::string& name, int most);

  /// One of the options. Put the simplest first.
  template <class T>
  T pick(const std::string& name, std::initializer_list<T> options) {
    std::vector<std::int64_t> labels;
    for ([[maybe_unused]] const T& option : options) {
      if constexpr (std::is_integral_v<T>) {
        labels.push_back(static_cast<std::int64_t>(option));
      } else {
        labels.push_back(static_cast<std::int64_t>(labels.size()));
      }
    }
    return options.begin()[pick_index(name, labels)];
  }

  /// Picks one of the two buffers, to test what happens when two of a kernel's pointers alias.
  template <class T>
  Buffer<T>& alias(const std::string& name, Buffer<T>& own, Buffer<T>& other) {
    return pick(name, {false, true}) ? other : own;
  }

  /// Any values of an integer or float type, with NaN, infinities and subnormals among them.
  template <class T>
  std::vector<T> values(const std::string& name, std::size_t count) {
    return converted<T>(numbers(name, count, detail::number_type<T>(), std::nullopt));
  }

  /// Finite values within a range.
  template <class T>
  std::vector<T> values(const std::string& name, std::size_t count, detail::Number least,
                        detail::Number most) {
    return converted<T>(numbers(name, count, detail::number_type<T>(), {{least, most}}));
  }

  template <class T>
  T value(const std::string& name) {
    return values<T>(name, 1).front();
  }

  template <class T>
  T value(const std::string& name, detail::Number least, detail::Number most) {
    return values<T>(name, 1, least, most).front();
  }

 private:
  template <class T>
  static std::vector<T> converted(const std::vector<detail::Number>& numbers) {
    static_assert(detail::number_type<T>().kind != detail::NumberType::Kind::none,
                  "warpdiff: Draw gives integers, float, double, __half and __nv_bfloat16; build "
                  "other types from those");
    using Plain = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    std::vector<T> result;
    result.reserve(numbers.size());
    for (const detail::Number number : numbers) {
      result.push_back(T(static_cast<Plain>(number)));
    }
    return result;
  }

  std::size_t pick_index(const std::string& name, const std::vector<std::int64_t>& labels);
  std::vector<detail::Number> numbers(const std::string& name, std::size_t count,
                                      detail::NumberType type,
                                      const std::optional<detail::NumberRange>& range);

  detail::harness::Chooser& chooser_;
};

}  // namespace warpdiff
