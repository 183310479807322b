#pragma once

// The sizes and data of the six workloads, and their right answers. Every contestant gets these.

#include <cmath>
#include <cstddef>
#include <numeric>
#include <random>
#include <vector>

namespace bench {

inline constexpr unsigned elements = 1U << 20;
inline constexpr unsigned block_threads = 256;
inline constexpr unsigned matrix_side = 256;
inline constexpr unsigned image_side = 1024;
inline constexpr unsigned tile_side = 16;
inline constexpr unsigned bins = 256;
inline constexpr unsigned values_per_thread = 16;
inline constexpr float saxpy_factor = 1.7F;

template <class T, class Distribution>
std::vector<T> drawn(std::size_t count, unsigned seed, Distribution distribution) {
  std::minstd_rand random(seed);
  std::vector<T> values(count);
  for (T& value : values) {
    value = distribution(random);
  }
  return values;
}

inline std::vector<float> reals(std::size_t count, unsigned seed) {
  return drawn<float>(count, seed, std::uniform_real_distribution<float>(0, 1));
}

inline std::vector<unsigned> bin_numbers(std::size_t count) {
  return drawn<unsigned>(count, 1, std::uniform_int_distribution<unsigned>(0, bins - 1));
}

template <class T>
double sum(const std::vector<T>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

/// The sum of the elements of a * b.
inline double product_sum(const std::vector<float>& a, const std::vector<float>& b) {
  std::vector<double> b_rows(matrix_side);
  for (std::size_t index = 0; index < b.size(); ++index) {
    b_rows[index / matrix_side] += b[index];
  }
  double total = 0;
  for (std::size_t index = 0; index < a.size(); ++index) {
    total += a[index] * b_rows[index % matrix_side];
  }
  return total;
}

/// A contestant's time counts only if the sum of its output is right.
template <class T>
bool sums_to(const std::vector<T>& output, double expected) {
  return std::abs(sum(output) - expected) <= 1e-5 * expected;
}

}  // namespace bench
