#include "emu/ptx/arithmetic/matrices.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "emu/ptx/arithmetic/float_formats.hpp"

namespace warpdiff::detail::emu::arithmetic {
namespace {

/// Far enough below every exponent that a product with zero never counts as the largest.
constexpr int exponent_of_zero = -1000;
constexpr int ada = 89;
constexpr int hopper = 90;

bool is_fp8(Type type) {
  return type == Type::e4m3x2 || type == Type::e5m2x2;
}

double rounded(double value, Type type, Rounding rounding = Rounding::nearest) {
  return decode(encode(value, {.type = type, .rounding = rounding}), type);
}

/// A matrix of floats as a tensor core takes them in, with one row for each index along K.
struct Factors {
  Factors(std::span<const std::uint64_t> elements, Type type, unsigned k)
      : width(elements.size() / k), significands(elements.size()), exponents(elements.size()) {
    const TypeLayout& layout = layout_of(type);
    const unsigned dropped = type == Type::tf32 ? 13 : 0;
    const unsigned fraction_bits = layout.fraction_bits;
    const auto greatest = static_cast<std::uint32_t>(low_bits(layout.exponent_bits));
    const auto unit = static_cast<float>(power_of_two(-static_cast<int>(fraction_bits)));
    for (std::size_t line = 0; line < width; ++line) {
      for (unsigned term = 0; term < k; ++term) {
        const auto bits = static_cast<std::uint32_t>(elements[line * k + term] >> dropped);
        const std::uint32_t field = bits >> fraction_bits & greatest;
        const auto digits = static_cast<int>((bits & low_bits(fraction_bits)) |
                                             std::min(field, 1U) << fraction_bits);
        const int sign =
            1 - 2 * static_cast<int>(bits >> (fraction_bits + layout.exponent_bits) & 1);
        const std::size_t index = term * width + line;
        significands[index] = static_cast<float>(sign * digits) * unit;
        exponents[index] =
            digits == 0 ? exponent_of_zero : static_cast<int>(std::max(field, 1U) - greatest / 2);
        if (field == greatest && !std::isfinite(decode(bits, type))) [[unlikely]] {
          specials.resize(elements.size());
          specials[index] = decode(bits, type);
        }
      }
    }
  }

  /// An infinity or a NaN, or else a number that is 0 only if the element is.
  [[nodiscard]] double stand_in(std::size_t index) const {
    return specials.empty() || specials[index] == 0 ? significands[index] : specials[index];
  }

  std::size_t width;
  std::vector<float> significands;
  std::vector<int> exponents;
  /// The infinities and NaNs, with 0 for the other elements. Empty if there are none.
  std::vector<double> specials;
};

/// Eight neighbouring results, which the compiler keeps in one vector register.
constexpr unsigned strip = 8;
using Integers = int __attribute__((vector_size(strip * sizeof(int))));
using Floats = float __attribute__((vector_size(strip * sizeof(float))));

/// For one strip and some terms: raises `largest` to the products' exponents, and gives in `units`
/// the sum of the products, each cut off `kept_bits` below that.
[[gnu::target_clones("avx2", "default")]] void add_products(const Factors& left, std::size_t row,
                                                            const Factors& right,
                                                            std::size_t column, unsigned first,
                                                            unsigned end, int kept_bits,
                                                            Integers& largest, Integers& units) {
  Integers most = largest;
  Integers exponents;
  for (unsigned term = first; term < end; ++term) {
    std::memcpy(&exponents, &right.exponents[term * right.width + column], sizeof exponents);
    exponents += left.exponents[term * left.width + row];
    most = exponents > most ? exponents : most;
  }
  Integers total{};
  for (unsigned term = first; term < end; ++term) {
    Floats products;
    std::memcpy(&exponents, &right.exponents[term * right.width + column], sizeof exponents);
    std::memcpy(&products, &right.significands[term * right.width + column], sizeof products);
    exponents += left.exponents[term * left.width + row] + kept_bits + 127 - most;
    exponents = (exponents > 0 ? exponents : 0) << 23;
    Floats scales;
    std::memcpy(&scales, &exponents, sizeof scales);
    total += __builtin_convertvector(products * left.significands[term * left.width + row] * scales,
                                     Integers);
  }
  largest = most;
  units = total;
}

/// A tensor core adds a block of exact products to a sum in one step. It aligns all terms to the
/// largest, cuts each off after a fixed number of bits, and adds what is left exactly.
struct Adder {
  Adder(const MatrixProduct& form, int architecture)
      : sum(form.c == Type::f16 && form.d == Type::f16 ? Type::f16 : Type::f32),
        least_in_sum(sum == Type::f16 ? -14 : -126) {
    const bool is_recent = architecture >= hopper || form.of == MatrixProduct::Of::wgmma;
    kept_bits = is_recent ? 25 : 24;
    least_exponent = least_in_sum - (is_recent ? 7 : 6);
    block = (is_recent ? 256U : 128U) / form.left().bits();
    if (form.a == Type::tf32 && form.of == MatrixProduct::Of::wmma) {
      block = 4;
    } else if (is_fp8(form.a) && (architecture == ada || form.of == MatrixProduct::Of::wgmma)) {
      kept_bits = result_bits = 13;
    } else if (is_fp8(form.a)) {
      block = architecture == hopper ? form.k / 2U : 16;
    }
  }

  /// Adds the terms from `first` to `end` to a strip of totals.
  void add(std::span<double, strip> totals, const Factors& left, std::size_t row,
           const Factors& right, std::size_t column, unsigned first, unsigned end) const {
    Integers largest{};
    for (unsigned lane = 0; lane < strip; ++lane) {
      // A subnormal number counts with the least exponent of its format.
      const int own = static_cast<int>(to_word(totals[lane]) >> 52 & 0x7ff) - 1023;
      largest[lane] = totals[lane] == 0 ? least_exponent : std::max(own, least_in_sum);
    }
    Integers units{};
    add_products(left, row, right, column, first, end, kept_bits, largest, units);
    const bool has_specials = !left.specials.empty() || !right.specials.empty();
    for (unsigned lane = 0; lane < strip; ++lane) {
      double plain = totals[lane];
      for (unsigned term = first; has_specials && term < end; ++term) {
        plain += left.stand_in(term * left.width + row) *
                 right.stand_in(term * right.width + column + lane);
      }
      totals[lane] =
          std::isfinite(plain) ? finish(totals[lane], largest[lane], units[lane]) : plain;
    }
  }

  [[nodiscard]] double finish(double total, int largest, int units) const {
    const std::int64_t all =
        static_cast<std::int64_t>(total * power_of_two(kept_bits - largest)) + units;
    const double exact = static_cast<double>(all) * power_of_two(largest - kept_bits);
    if (sum == Type::f16 || std::abs(exact) >= power_of_two(128)) {
      return rounded(exact, sum) + 0.0;
    }
    const double cut = from_word<double>(to_word(exact) & ~low_bits(52 - result_bits));
    return (cut == 0 || std::abs(cut) >= power_of_two(-126) ? cut
                                                            : rounded(cut, sum, Rounding::zero)) +
           0.0;
  }

  Type sum;
  int least_in_sum;
  unsigned block = 0;
  int kept_bits = 0;
  int result_bits = 23;
  int least_exponent = 0;
};

/// Hopper's `mma` multiplies fp8 as f16, in two steps. The first takes the low half of each
/// register.
std::vector<std::uint64_t> widened(std::span<const std::uint64_t> matrix, Type type, unsigned k) {
  std::vector<std::uint64_t> sorted(matrix.size());
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    const std::size_t column = index % k;
    sorted[index - column + column / 2 % 2 * (k / 2) + column / 4 * 2 + column % 2] =
        encode(decode(matrix[index], type), {.type = Type::f16, .rounding = Rounding::nearest});
  }
  return sorted;
}

void multiply_narrow_floats(const MatrixProduct& form, int architecture,
                            std::span<const std::uint64_t> left_bits,
                            std::span<const std::uint64_t> right_bits,
                            std::span<std::uint64_t> sums) {
  const bool is_widened =
      is_fp8(form.a) && architecture == hopper && form.of == MatrixProduct::Of::mma;
  const auto factors = [&](std::span<const std::uint64_t> bits, Type type) {
    return is_widened ? Factors(widened(bits, type, form.k), Type::f16, form.k)
                      : Factors(bits, type, form.k);
  };
  const Factors left = factors(left_bits, form.a);
  const Factors right = factors(right_bits, form.b);
  const Adder adder(form, architecture);
  const auto addend = [&](std::size_t index) -> double {
    return form.c == Type::f32 ? from_word<float>(sums[index]) : decode(sums[index], form.c);
  };
  for (std::size_t index = 0; index < sums.size(); index += strip) {
    std::array<double, strip> totals{};
    for (unsigned lane = 0; !is_widened && lane < strip; ++lane) {
      totals[lane] = addend(index + lane);
    }
    for (unsigned first = 0; first < form.k; first += adder.block) {
      adder.add(totals, left, index / form.n, right, index % form.n, first,
                std::min(first + adder.block, form.k));
    }
    for (unsigned lane = 0; lane < strip; ++lane) {
      const double total =
          is_widened ? fma_to_odd(totals[lane], 1, addend(index + lane)) : totals[lane];
      sums[index + lane] = form.d == Type::f32 && !is_widened
                               ? to_word(with_gpu_nan(static_cast<float>(total)))
                               : encode(total, {.type = form.d, .rounding = Rounding::nearest});
    }
  }
}

void multiply_integers(const MatrixProduct& form, std::span<const std::uint64_t> left_bits,
                       std::span<const std::uint64_t> right_bits, std::span<std::uint64_t> sums) {
  const auto values = [](std::span<const std::uint64_t> elements, Type type) {
    const int sign_bit = is_signed(type) ? 1 << (layout_of(type).bits - 1) : 0;
    std::vector<std::int16_t> all(elements.size());
    std::ranges::transform(elements, all.begin(), [&](std::uint64_t bits) {
      return static_cast<std::int16_t>((static_cast<int>(bits) ^ sign_bit) - sign_bit);
    });
    return all;
  };
  const std::vector<std::int16_t> left = values(left_bits, form.a);
  const std::vector<std::int16_t> right = values(right_bits, form.b);
  for (std::size_t index = 0; index < sums.size(); ++index) {
    const std::span row = std::span(left).subspan(index / form.n * form.k, form.k);
    const std::int64_t total =
        std::int64_t{static_cast<std::int32_t>(sums[index])} +
        std::inner_product(row.begin(), row.end(), &right[index % form.n * form.k], 0);
    sums[index] = static_cast<std::uint32_t>(form.saturates ? clamp_to(total, 32, true) : total);
  }
}

void multiply_doubles(const MatrixProduct& form, std::span<const std::uint64_t> left,
                      std::span<const std::uint64_t> right, std::span<std::uint64_t> sums) {
  for (std::size_t index = 0; index < sums.size(); ++index) {
    for (unsigned term = 0; term < form.k; ++term) {
      sums[index] = to_word(std::fma(from_word<double>(left[index / form.n * form.k + term]),
                                     from_word<double>(right[index % form.n * form.k + term]),
                                     from_word<double>(sums[index])));
    }
  }
}

}  // namespace

Fragment::Place Fragment::place_of(unsigned element) const {
  // The tiles of A and of sums come in pairs, one above the other.
  const unsigned stacked = role == Role::b ? 1 : std::min(2U, rows / 8);
  const unsigned across = columns / (4 * run());
  const unsigned tile = element / run();
  return {8 * (tile / (stacked * across) * stacked + tile % stacked),
          tile / stacked % across * 4 * run() + element % run()};
}

void multiply_matrices(const MatrixProduct& form, int architecture,
                       std::span<const std::uint64_t> left, std::span<const std::uint64_t> right,
                       std::span<std::uint64_t> sums) {
  if (form.d == Type::f64) {
    multiply_doubles(form, left, right, sums);
  } else if (is_float(form.d)) {
    multiply_narrow_floats(form, architecture, left, right, sums);
  } else {
    multiply_integers(form, left, right, sums);
  }
}

}  // namespace warpdiff::detail::emu::arithmetic
