// The floating-point arithmetic whose results PTX defines exactly.

#include "emu/ptx/arithmetic/float_formats.hpp"
#include "emu/ptx/arithmetic/form.hpp"

namespace warpdiff::detail::emu::arithmetic {
namespace floats {
namespace {

using std::uint32_t;

/// Single-precision arithmetic always gives the same NaN.
template <class... Operands>
float fix_nan(float result, Operands... /*operands*/) {
  return with_gpu_nan(result);
}

/// Double-precision arithmetic passes on a NaN operand, made quiet. The last one listed wins.
template <class... Operands>
double fix_nan(double result, Operands... operands) {
  ((result = std::isnan(operands) ? from_word<double>(to_word(operands) | quiet_bit) : result),
   ...);
  return result;
}

template <class T>
T add(T a, T b) {
  return fix_nan(a + b, a, b);
}

template <class T>
T subtract(T a, T b) {
  return fix_nan(a - b, a, b);
}

template <class T>
T multiply(T a, T b) {
  return fix_nan(a * b, a, b);
}

template <class T>
T multiply_add(T a, T b, T c) {
  return fix_nan(std::fma(a, b, c), a, c, b);
}

template <class T>
T divide(T a, T b) {
  return fix_nan(a / b, b, a);
}

template <class T>
T reciprocal(T a) {
  return fix_nan(1 / a, a);
}

template <class T>
T square_root(T a) {
  return fix_nan(std::sqrt(a), a);
}

template <class T>
T negate(T a) {
  return fix_nan(-a, a);
}

template <class T>
T absolute(T a) {
  return fix_nan(std::abs(a), a);
}

template <bool IsMax, class T>
T plain_extreme(T a, T b) {
  const T result = extreme<IsMax>(a, b);
  return std::isnan(result) ? fix_nan(result, a, b) : result;
}

template <class T>
T copy_sign(T sign, T magnitude) {
  return std::copysign(magnitude, sign);
}

template <auto Operation, class T, class... Operands>
T with_modifiers(FloatMode mode, Operands... operands) {
  if constexpr (std::is_same_v<T, double>) {
    return Operation(operands...);
  } else {
    const T result = Operation(flush_if(mode.ftz, operands)...);
    const uint32_t mask = 0 - uint32_t{mode.sat};
    return from_word<T>((to_word(saturate(result)) & mask) | (to_word(result) & ~mask));
  }
}

template <auto Operation, class... Pairs>
std::uint64_t on_float_pairs(FloatMode mode, Pairs... pairs) {
  const auto element = [&](int shift) {
    const float result =
        with_modifiers<Operation, float>(mode, from_word<float>(pairs >> shift)...);
    return std::uint64_t{to_word(result)} << shift;
  };
  return element(0) | element(32);
}

template <auto Operation, class... Values>
double ignoring_mode(FloatMode /*mode*/, Values... values) {
  return Operation(values...);
}

template <bool IsMax, class... Rest>
double modified_extreme(FloatMode mode, double first, Rest... rest) {
  if (mode.keeps_nan && (std::isnan(first) || ... || std::isnan(rest))) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  double result = mode.absolute ? std::abs(first) : first;
  ((result = extreme<IsMax>(result, mode.absolute ? std::abs(rest) : rest)), ...);
  return mode.xorsign && (std::signbit(first) ^ ... ^ std::signbit(rest)) ? -result : result;
}

template <class To, class>
using Replace = To;

template <auto Operation, class T, class... Operands>
Computation in_mode(FloatMode mode, T (* /*operation*/)(Operands...)) {
  if constexpr (std::is_same_v<T, float>) {
    if (mode.type == Type::f32x2) {
      return lane_by_lane<on_float_pairs<Operation, Replace<std::uint64_t, Operands>...>>(mode);
    }
  } else if (is_half(mode.type)) {
    constexpr auto on_doubles = ignoring_mode<Operation, Operands...>;
    return retyped(
        lane_by_lane<on_elements<on_doubles, FloatMode, Replace<uint32_t, Operands>...>>(mode),
        mode.type, mode.type);
  }
  const bool is_plain = mode.rounding == Rounding::ambient && !mode.ftz && !mode.sat;
  return is_plain ? vectorised<Operation>()
                  : vectorised<with_modifiers<Operation, T, Operands...>>(mode);
}

/// The operation on `mode.type`. Halves are computed as doubles, and then rounded.
template <auto Operation>
Computation in_mode(FloatMode mode) {
  return in_mode<Operation>(mode, Operation);
}

template <bool IsMax, class T>
Computation find_extreme(Form& form, FloatMode mode) {
  mode.keeps_nan = form.take(".NaN");
  mode.absolute = form.take(".abs");
  mode.xorsign = form.take(".xorsign");
  if (!mode.keeps_nan && !mode.absolute && !mode.xorsign && form.source_count() == 2) {
    return in_mode<plain_extreme<IsMax, T>>(mode);
  }
  if (value_type(mode.type).is_wide()) {
    return {};
  }
  constexpr auto of_two =
      on_elements<modified_extreme<IsMax, double>, FloatMode, uint32_t, uint32_t>;
  constexpr auto of_three =
      on_elements<modified_extreme<IsMax, double, double>, FloatMode, uint32_t, uint32_t, uint32_t>;
  return retyped(
      form.source_count() == 2 ? lane_by_lane<of_two>(mode) : lane_by_lane<of_three>(mode),
      mode.type, mode.type);
}

Computation find_half_fma(Form& form, FloatMode mode) {
  mode.relu = form.take(".relu");
  constexpr auto on_doubles = ignoring_mode<fma_to_odd, double, double, double>;
  return retyped(
      lane_by_lane<on_elements<on_doubles, FloatMode, uint32_t, uint32_t, uint32_t>>(mode),
      mode.type, mode.type);
}

/// The factors, or the first term, are halves, and the rest is in single precision.
template <auto Operation, class... Halves>
float in_mixed_precision(FloatMode mode, Halves... halves, float last) {
  const float result = Operation(static_cast<float>(decode(halves, mode.source))..., last);
  return mode.sat ? saturate(result) : result;
}

Computation find_mixed_precision(const Form& form, FloatMode mode) {
  using Half = std::uint16_t;
  if (form.is("add") || form.is("sub")) {
    return form.is("add") ? lane_by_lane<in_mixed_precision<add<float>, Half>>(mode)
                          : lane_by_lane<in_mixed_precision<subtract<float>, Half>>(mode);
  }
  return form.is("fma") ? lane_by_lane<in_mixed_precision<multiply_add<float>, Half, Half>>(mode)
                        : Computation{};
}

template <class T>
Computation find_operation(Form& form, FloatMode mode) {
  if (form.is("add")) {
    return in_mode<add<T>>(mode);
  }
  if (form.is("sub")) {
    return in_mode<subtract<T>>(mode);
  }
  if (form.is("fma") || form.is("mad")) {
    return is_half(mode.type) ? find_half_fma(form, mode) : in_mode<multiply_add<T>>(mode);
  }
  if (form.is("mul")) {
    return in_mode<multiply<T>>(mode);
  }
  if (form.is("div")) {
    return in_mode<divide<T>>(mode);
  }
  if (form.is("rcp") || form.is("sqrt")) {
    return form.is("rcp") ? in_mode<reciprocal<T>>(mode) : in_mode<square_root<T>>(mode);
  }
  if (form.is("neg") || form.is("abs")) {
    return form.is("neg") ? in_mode<negate<T>>(mode) : in_mode<absolute<T>>(mode);
  }
  if (form.is("min") || form.is("max")) {
    return form.is("min") ? find_extreme<false, T>(form, mode) : find_extreme<true, T>(form, mode);
  }
  const bool is_single_or_double = mode.type == Type::f32 || mode.type == Type::f64;
  return form.is("copysign") && is_single_or_double ? vectorised<copy_sign<T>>() : Computation{};
}

}  // namespace
}  // namespace floats

Computation find_float_arithmetic(Form& form) {
  const Type type = form.take_type();
  const Rounding rounding = form.take_rounding().value_or(Rounding::nearest);
  const FloatMode mode{.type = type,
                       .source = type == Type::f32 ? form.take_type() : Type::none,
                       .rounding = rounding == Rounding::nearest ? Rounding::ambient : rounding,
                       .ftz = type != Type::f64 && form.take(".ftz"),
                       .sat = type != Type::f64 && form.take(".sat")};
  if (mode.source != Type::none) {
    return is_half(mode.source) ? floats::find_mixed_precision(form, mode) : Computation{};
  }
  if (type == Type::f32 || type == Type::f32x2) {
    return floats::find_operation<float>(form, mode);
  }
  return type == Type::f64 || is_half(type) ? floats::find_operation<double>(form, mode)
                                            : Computation{};
}

}  // namespace warpdiff::detail::emu::arithmetic
