#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace warpdiff::detail::emu {

/// SplitMix64's finaliser.
constexpr std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

constexpr std::uint64_t mix(std::uint64_t first, std::uint64_t second) {
  return mix(mix(first + 1) + second);
}

/// Unlike the standard distributions, this gives a seed the same meaning with every C++ library.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : state_(seed) {}

  /// `bound` must be below 2^32.
  std::size_t below(std::size_t bound) {
    state_ += 0x9e3779b97f4a7c15;
    return ((mix(state_) >> 32) * bound) >> 32;
  }

  template <class T>
  void shuffle(std::span<T> items) {
    for (std::size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace warpdiff::detail::emu
