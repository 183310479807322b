#pragma once

// Operands that are the same with every compiler and C++ library, as recordings need them to be.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <type_traits>
#include <vector>

namespace conformance {

using Wide = unsigned long long;

/// Every bit of a word, and so every lane of a warp.
inline constexpr unsigned all = 0xffffffff;
inline constexpr unsigned block_size = 64;

/// The standard fixes this engine's output, unlike that of the distributions.
using Random = std::mt19937_64;

template <class T>
struct Row {
  T a{};
  T b{};
  T c{};
};

/// Where a table's operands come from.
template <class T>
struct Sample {
  std::vector<T> edges;
  std::function<T(Random&)> draw;
};

/// How many random rows a table has. With a live GPU, far more can be asked for than are recorded.
inline std::size_t random_rows() {
  const char* requested = std::getenv("WARPDIFF_CONFORMANCE_ROWS");
  return requested != nullptr ? std::stoul(requested) : 96;
}

/// Appends each edge beside itself and beside another, then random rows up to a whole block. One
/// random operand in four is an edge too.
template <class T>
std::vector<Row<T>> complete_rows(std::vector<Row<T>> rows, const Sample<T>& sample) {
  Random random(2025);
  const auto any_edge = [&] { return sample.edges[random() % sample.edges.size()]; };
  const auto any = [&] { return random() % 4 == 0 ? any_edge() : sample.draw(random); };
  for (const T edge : sample.edges) {
    rows.push_back({edge, edge, any_edge()});
    rows.push_back({edge, any_edge(), any_edge()});
  }
  const std::size_t least = rows.size() + random_rows();
  while (rows.size() < least || rows.size() % block_size != 0) {
    rows.push_back({any(), any(), any()});
  }
  return rows;
}

/// Integers of every length, and the limits of each narrower lane.
template <class T>
Sample<T> words() {
  Sample<T> sample;
  for (const std::uint64_t edge :
       {0x0ULL, 0x1ULL, 0x1fULL, 0x20ULL, 0x21ULL, 0x800000ULL, 0xffffffULL, 0x1000001ULL,
        0x7f7f7f7fULL, 0x80808080ULL, 0x7fff7fffULL, 0x80008000ULL}) {
    sample.edges.push_back(static_cast<T>(edge));
  }
  using Signed = std::numeric_limits<std::make_signed_t<T>>;
  sample.edges.insert(sample.edges.end(), {static_cast<T>(-1), static_cast<T>(Signed::max()),
                                           static_cast<T>(Signed::min())});
  sample.draw = [](Random& random) {
    const auto bits = static_cast<T>(random());
    return random() % 2 == 0 ? bits : static_cast<T>(bits >> random() % (8 * sizeof(T)));
  };
  return sample;
}

/// A number of either sign whose magnitude lies in [2^least, 2^most).
template <class Real>
Real draw_real(Random& random, int least, int most) {
  constexpr int digits = std::numeric_limits<Real>::digits;
  const std::uint64_t significand = (random() | std::uint64_t{1} << 63) >> (64 - digits);
  const int exponent = least + static_cast<int>(random() % static_cast<unsigned>(most - least));
  const Real magnitude = std::ldexp(static_cast<Real>(significand), exponent + 1 - digits);
  return random() % 2 == 0 ? magnitude : -magnitude;
}

/// Special values, and numbers of either sign with magnitudes in [2^least, 2^most).
template <class Real>
Sample<Real> reals(int least, int most, std::vector<Real> more_edges = {}) {
  using Limits = std::numeric_limits<Real>;
  more_edges.insert(more_edges.end(), {0, 0.5, 1, 1.5, 2.5, Limits::denorm_min(), Limits::min(),
                                       Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
  Sample<Real> sample;
  for (const Real edge : more_edges) {
    sample.edges.insert(sample.edges.end(), {edge, -edge});
  }
  sample.draw = [least, most](Random& random) { return draw_real<Real>(random, least, most); };
  return sample;
}

}  // namespace conformance
