#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/model/address_space.hpp"
#include "harness/compare/comparison.hpp"

namespace warpdiff::detail::harness {

inline const Layout floats = scalar_layout("float", Scalar::float32, sizeof(float));
inline const Layout ints = scalar_layout("int", Scalar::signed_integer, sizeof(int));

/// Has padding after `tag`, and a size that does not divide a chunk's.
struct Particle {
  std::uint8_t tag = 0;
  float position[2] = {};
};

inline const Layout particles{
    "Particle",
    sizeof(Particle),
    {{.path = ".tag", .scalar = Scalar::unsigned_integer},
     {.path = ".position", .scalar = Scalar::float32, .offset = 4, .size = 4, .count = 2}}};

template <class T>
void store(Contents& contents, std::uint64_t index, const T& value) {
  contents.write(index * sizeof(T), {reinterpret_cast<const std::uint8_t*>(&value), sizeof(T)});
}

template <class T>
Contents contents_of(const std::vector<T>& values) {
  Contents contents(values.size() * sizeof(T), poison_byte);
  contents.write(0, {reinterpret_cast<const std::uint8_t*>(values.data()), contents.size()});
  return contents;
}

/// A Mismatch with a count of 0 where the two agree.
template <class T>
Mismatch mismatch_of(const std::vector<T>& left, const std::vector<T>& right, const Layout& layout,
                     const Rule& rule = {}) {
  return compare_contents(contents_of(left), contents_of(right), layout, rule).value_or(Mismatch{});
}

}  // namespace warpdiff::detail::harness
