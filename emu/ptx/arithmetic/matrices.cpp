#include "emu/ptx/arithmetic/matrices.hpp"

#include <algorithm>
#include <cmath>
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

/// A subnormal number counts with the least exponent of its format.
int exponent_in(Type type, double value) {
  const int least = 2 - (1 << (layout_of(type).exponent_bits - 1));
  const int own = static_cast<int>(to_word(value) >> 52 & 0x7ff) - 1023;
  return value == 0 ? exponent_of_zero : std::max(own, least);
}

double rounded(double value, Type type, Rounding rounding = Rounding::nearest) {
  return decode(encode(value, {.type = type, .rounding = rounding}), type);
}

/// A matrix of floats as a tensor core takes them in.
struct Factors {
  /// `as` is the format in which they are multiplied.
  Factors(std::span<const std::uint64_t> elements, Type type, Type as) {
    for (const std::uint64_t bits : elements) {
      values.push_back(decode(type == Type::tf32 ? bits >> 13 : bits, type));
      exponents.push_back(exponent_in(as, values.back()));
    }
  }

  std::vector<double> values;
  std::vector<int> exponents;
};

/// A tensor core adds a block of exact products to a sum in one step. It aligns all terms to the
/// largest, cuts each off after a fixed number of bits, and adds what is left exactly.
struct Adder {
  Adder(const MatrixProduct& form, int architecture)
      : sum(form.c == Type::f16 && form.d == Type::f16 ? Type::f16 : Type::f32) {
    const bool is_recent = architecture >= hopper;
    kept_bits = is_recent ? 25 : 24;
    least_exponent = (sum == Type::f16 ? -20 : -132) - (is_recent ? 1 : 0);
    block = (is_recent ? 256U : 128U) / form.left().bits();
    if (form.a == Type::tf32 && form.is_wmma) {
      block = 4;
    } else if (is_fp8(form.a) && architecture == ada) {
      kept_bits = result_bits = 13;
    } else if (is_fp8(form.a) && architecture == hopper) {
      block = form.k / 2U;
    }
  }

  [[nodiscard]] double add(double total, const Factors& left, std::size_t left_first,
                           const Factors& right, std::size_t right_first, unsigned count) const {
    int largest = std::max(least_exponent, exponent_in(sum, total));
    for (unsigned term = 0; term < count; ++term) {
      largest = std::max(largest,
                         left.exponents[left_first + term] + right.exponents[right_first + term]);
    }
    const auto product = [&](unsigned term) {
      return left.values[left_first + term] * right.values[right_first + term];
    };
    double plain = total;
    for (unsigned term = 0; term < count; ++term) {
      plain += product(term);
    }
    if (!std::isfinite(plain)) {
      return plain;
    }
    const double scale = power_of_two(kept_bits - largest);
    auto units = static_cast<std::int64_t>(total * scale);
    for (unsigned term = 0; term < count; ++term) {
      units += static_cast<std::int32_t>(product(term) * scale);
    }
    const double exact = static_cast<double>(units) * power_of_two(largest - kept_bits);
    if (sum == Type::f16 || std::abs(exact) >= power_of_two(128)) {
      return rounded(exact, sum) + 0.0;
    }
    const double cut = from_word<double>(to_word(exact) & ~low_bits(52 - result_bits));
    return (std::abs(cut) >= power_of_two(-126) ? cut : rounded(cut, sum, Rounding::zero)) + 0.0;
  }

  Type sum;
  unsigned block = 0;
  int kept_bits = 0;
  int result_bits = 23;
  int least_exponent = 0;
};

/// Hopper multiplies fp8 as f16, in two steps. The first takes the low half of each register.
std::vector<std::uint64_t> low_halves_first(std::span<const std::uint64_t> matrix, unsigned k) {
  std::vector<std::uint64_t> sorted(matrix.size());
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    const std::size_t column = index % k;
    sorted[index - column + column / 2 % 2 * (k / 2) + column / 4 * 2 + column % 2] = matrix[index];
  }
  return sorted;
}

void multiply_narrow_floats(const MatrixProduct& form, int architecture,
                            std::span<const std::uint64_t> left_bits,
                            std::span<const std::uint64_t> right_bits,
                            std::span<std::uint64_t> sums) {
  const bool is_widened = is_fp8(form.a) && architecture == hopper;
  const auto factors = [&](std::span<const std::uint64_t> bits, Type type) {
    return is_widened ? Factors(low_halves_first(bits, form.k), type, Type::f16)
                      : Factors(bits, type, type);
  };
  const Factors left = factors(left_bits, form.a);
  const Factors right = factors(right_bits, form.b);
  const Adder adder(form, architecture);
  for (std::size_t index = 0; index < sums.size(); ++index) {
    const double addend = decode(sums[index], form.c);
    double total = is_widened ? 0 : addend;
    for (unsigned first = 0; first < form.k; first += adder.block) {
      total = adder.add(total, left, index / form.n * form.k + first, right,
                        index % form.n * form.k + first, std::min(adder.block, form.k - first));
    }
    sums[index] = encode(is_widened ? fma_to_odd(total, 1, addend) : total,
                         {.type = form.d, .rounding = Rounding::nearest});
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
  if (is_float(form.d) && form.d != Type::f64) {
    multiply_narrow_floats(form, architecture, left, right, sums);
    return;
  }
  const auto integer = [](std::uint64_t bits, Type type) {
    return static_cast<std::int64_t>(integer_of(bits, layout_of(type).bits, is_signed(type)));
  };
  for (std::size_t index = 0; index < sums.size(); ++index) {
    const std::span row = left.subspan(index / form.n * form.k, form.k);
    const std::span column = right.subspan(index % form.n * form.k, form.k);
    if (form.d == Type::f64) {
      for (unsigned term = 0; term < form.k; ++term) {
        sums[index] =
            to_word(std::fma(from_word<double>(row[term]), from_word<double>(column[term]),
                             from_word<double>(sums[index])));
      }
      continue;
    }
    std::int64_t total = integer(sums[index], form.c);
    for (unsigned term = 0; term < form.k; ++term) {
      total += integer(row[term], form.a) * integer(column[term], form.b);
    }
    sums[index] = static_cast<std::uint32_t>(form.saturates ? clamp_to(total, 32, true) : total);
  }
}

}  // namespace warpdiff::detail::emu::arithmetic
