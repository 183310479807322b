#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace warpdiff {

namespace detail {

struct Rule {
  enum class Method { standard, exact, ulps, tolerance, custom, ignored };

  Method method = Method::standard;
  /// The buffer is a multiset: elements are paired up before `method` judges them.
  bool unordered = false;
  std::uint64_t ulps = 0;
  double absolute = 0;
  double relative = 0;
  /// Its arguments point to the emulator's element and the GPU's. Neither pointer need be aligned.
  std::function<bool(const void*, const void*)> equal;
};

/// A T with the given bytes. T need not be default-constructible.
template <class T>
T load(const void* bytes) {
  alignas(T) unsigned char storage[sizeof(T)];
  std::memcpy(storage, bytes, sizeof(T));
  return *reinterpret_cast<const T*>(storage);
}

template <class T, class Equal>
Rule custom_rule(Equal equal) {
  static_assert(std::is_invocable_r_v<bool, Equal&, const T&, const T&>,
                "warpdiff: Buffer<T>::compare takes a rule from warpdiff::compare, or a function "
                "bool(const T& emulator, const T& gpu)");
  Rule rule;
  rule.method = Rule::Method::custom;
  rule.equal = [equal = std::move(equal)](const void* left, const void* right) mutable -> bool {
    return equal(load<T>(left), load<T>(right));
  };
  return rule;
}

struct ReferenceValues {
  /// The reference's values, converted to the buffer's element type.
  std::vector<std::uint8_t> bytes;
  /// The reference's values before that conversion, if they were floating-point numbers.
  std::vector<double> numbers;
};

using HostReference = std::function<ReferenceValues()>;

template <class T, class Function>
HostReference erased_reference(Function function) {
  static_assert(std::is_invocable_v<Function&>,
                "warpdiff: Buffer<T>::reference takes a function of no arguments that gives a "
                "std::vector of the expected values");
  return [function = std::move(function)]() mutable {
    ReferenceValues erased;
    for (const auto& value : function()) {
      const T element = static_cast<T>(value);
      const auto* first = reinterpret_cast<const std::uint8_t*>(std::addressof(element));
      erased.bytes.insert(erased.bytes.end(), first, first + sizeof(T));
      if constexpr (std::is_floating_point_v<std::decay_t<decltype(value)>>) {
        erased.numbers.push_back(static_cast<double>(value));
      }
    }
    return erased;
  };
}

}  // namespace detail

/// Rules for Buffer::compare. Integers are always compared exactly, and padding never.
namespace compare {

/// Floats must be the same bit for bit, but for a NaN's sign and payload.
detail::Rule exact();
/// Floats may be at most this many representable values apart.
detail::Rule ulps(std::uint64_t most);
/// Floats may differ by `absolute + relative * max(|emulator|, |gpu|)`.
detail::Rule tolerance(double absolute, double relative);
detail::Rule absolute(double most);
detail::Rule relative(double most);
/// Both results must hold the same elements in any order. `each` says when two elements agree.
detail::Rule unordered(detail::Rule each = {});
/// The buffer is not compared.
detail::Rule ignored();

}  // namespace compare

}  // namespace warpdiff
