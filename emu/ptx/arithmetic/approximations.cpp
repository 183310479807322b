// The instructions whose results PTX only bounds. Each gives the accurate value, plus the fraction
// of its documented error that the caller asks for.

#include <algorithm>

#include "emu/ptx/arithmetic/float_formats.hpp"
#include "emu/ptx/arithmetic/form.hpp"

namespace warpdiff::detail::emu::arithmetic {
namespace approximations {
namespace {

struct ErrorMode : FloatMode {
  double error;
};

/// The most that one ULP of a float can be, relative to its value.
constexpr double ulp = 0x1p-23;

double off_by(ErrorMode mode, double value, double absolute, double relative) {
  if (mode.error == 0 || value == 0 || !std::isfinite(value)) {
    return value;
  }
  return value + mode.error * (absolute + relative * std::abs(value));
}

bool is_bfloat(ErrorMode mode) {
  return mode.type == Type::bf16 || mode.type == Type::bf16x2;
}

double reciprocal(ErrorMode mode, double x) {
  return off_by(mode, 1 / x, 0, ulp);
}

double square_root(ErrorMode mode, double x) {
  return off_by(mode, std::sqrt(x), 0, ulp);
}

double reciprocal_root(ErrorMode mode, double x) {
  return off_by(mode, 1 / std::sqrt(x), 0, mode.type == Type::f64 ? 0x1p-52 : 1.072 * ulp);
}

double full_quotient(ErrorMode mode, double x, double y) {
  return off_by(mode, x / y, 0, 2 * ulp);
}

/// The GPU multiplies by a reciprocal, which is zero for a divisor above 2^126.
double fast_quotient(ErrorMode mode, double x, double y) {
  return std::abs(y) > 0x1p126 ? x * std::copysign(0.0, y) : full_quotient(mode, x, y);
}

/// The error is 2^-21.19 in [-pi, pi]. Further out, rounding in the angle's scaling dominates it.
double with_angle_error(ErrorMode mode, double value, double angle) {
  return std::clamp(off_by(mode, value, 4.18e-7 + 2 * ulp * std::abs(angle), 0), -1.0, 1.0);
}

double sine(ErrorMode mode, double x) {
  return with_angle_error(mode, std::sin(x), x);
}

double cosine(ErrorMode mode, double x) {
  return with_angle_error(mode, std::cos(x), x);
}

double logarithm(ErrorMode mode, double x) {
  const double value = std::log2(x);
  return off_by(mode, value, 0x1p-22 * std::max(1.0, std::abs(value)), 0);
}

double exponential(ErrorMode mode, double x) {
  if (mode.type == Type::f32 || is_bfloat(mode)) {
    return off_by(mode, std::exp2(x), 0, is_bfloat(mode) ? 0x1p-7 : 2 * ulp);
  }
  // PTX states only the relative error. A subnormal result may be a whole step too low.
  return std::max(off_by(mode, std::exp2(x), 0x1p-25, 1.072 * 0x1p-10), 0.0);
}

double hyperbolic_tangent(ErrorMode mode, double x) {
  const double of_half = is_bfloat(mode) ? 0x1p-8 : 1.01 * 0x1p-11;
  const double value = mode.type == Type::f32 ? off_by(mode, std::tanh(x), 0, 0x1p-11)
                                              : off_by(mode, std::tanh(x), of_half, 0);
  return std::clamp(value, -1.0, 1.0);
}

/// The .ftz forms for doubles read and write only the upper word, with its 20 bits of fraction.
template <bool TakesRoot>
double coarse_reciprocal(ErrorMode mode, double x) {
  constexpr std::uint64_t upper_word = ~low_bits(32);
  const double upper = flush_if(true, from_word<double>(to_word(x) & upper_word));
  const double value = off_by(mode, 1 / (TakesRoot ? std::sqrt(upper) : upper), 0, 0x1p-20);
  const std::uint64_t bits = std::isnan(value) ? low_bits(63) : to_word(flush_if(true, value));
  return from_word<double>(bits & upper_word);
}

template <auto Function>
Computation unary(ErrorMode mode) {
  return lane_by_lane<on_elements<Function, ErrorMode, std::uint32_t>>(mode);
}

template <auto Function>
Computation binary(ErrorMode mode) {
  return lane_by_lane<on_elements<Function, ErrorMode, std::uint32_t, std::uint32_t>>(mode);
}

Computation find_for_double(const Form& form, ErrorMode mode) {
  if (form.is("rsqrt")) {
    return mode.ftz ? lane_by_lane<coarse_reciprocal<true>>(mode)
                    : lane_by_lane<reciprocal_root>(mode);
  }
  return form.is("rcp") && mode.ftz ? lane_by_lane<coarse_reciprocal<false>>(mode) : Computation{};
}

Computation find_for_narrower(const Form& form, ErrorMode mode) {
  if (form.is("ex2") || form.is("tanh")) {
    return form.is("ex2") ? unary<exponential>(mode) : unary<hyperbolic_tangent>(mode);
  }
  if (mode.type != Type::f32) {
    return {};
  }
  if (form.is("sin") || form.is("cos")) {
    return form.is("sin") ? unary<sine>(mode) : unary<cosine>(mode);
  }
  if (form.is("sqrt") || form.is("rsqrt")) {
    return form.is("sqrt") ? unary<square_root>(mode) : unary<reciprocal_root>(mode);
  }
  if (form.is("rcp") || form.is("div")) {
    return form.is("rcp") ? unary<reciprocal>(mode) : binary<fast_quotient>(mode);
  }
  return form.is("lg2") ? unary<logarithm>(mode) : Computation{};
}

}  // namespace
}  // namespace approximations

Computation find_approximation(Form& form) {
  using namespace approximations;
  const Type type = form.take_type();
  const ErrorMode mode{{.type = type, .rounding = Rounding::nearest, .ftz = form.take(".ftz")}, 0};
  Computation found;
  if (form.is("div") && type == Type::f32 && form.take(".full")) {
    found = binary<full_quotient>(mode);
  } else if ((type == Type::f32 || is_half(type)) && form.take(".approx")) {
    found = find_for_narrower(form, mode);
  } else if (type == Type::f64 && form.take(".approx")) {
    found = find_for_double(form, mode);
  }
  found.is_approximate = true;
  return retyped(std::move(found), type, type);
}

}  // namespace warpdiff::detail::emu::arithmetic
