#pragma once
#pragma GCC system_header

// The functions that CUDA's maths library has and C's lacks. Each is computed in a wider type than
// its result, which absorbs the rounding errors of the intermediate steps.

#include <math.h>

#include <limits>

#include "exact_arithmetic.hpp"
#include "runtime_calls.hpp"
#include "support.hpp"

namespace warpdiff::detail::special {

template <class T>
inline constexpr T pi = static_cast<T>(3.14159265358979323846264338327950288L);
template <class T>
inline constexpr T root_of_pi = static_cast<T>(1.77245385090551602729816748334114518L);
template <class T>
inline constexpr T root_of_two = static_cast<T>(1.41421356237309504880168872420969808L);
template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

template <class T>
T rsqrt(T x) {
  return 1 / std::sqrt(x);
}

template <class T>
T rcbrt(T x) {
  return 1 / std::cbrt(x);
}

// The angle is reduced exactly, before it is multiplied by pi, so that zeros are exact.

template <class T>
T sinpi(T x) {
  const T reduced = std::remainder(x, T{2});
  const T from_zero = std::fabs(reduced) > T{0.5} ? 1 - std::fabs(reduced) : std::fabs(reduced);
  if (from_zero == 0) {
    return std::copysign(T{0}, x);
  }
  return std::copysign(std::sin(pi<T> * from_zero), reduced);
}

template <class T>
T cospi(T x) {
  const T from_zero = T{0.5} - std::fabs(std::remainder(x, T{2}));
  return from_zero == 0 ? 0 : std::sin(pi<T> * from_zero);
}

/// Finds the root of `residual`, which is erf minus a constant, by Halley's method.
template <class T, class Residual>
T solve_erf(T guess, Residual residual) {
  for (int i = 0; i < 3; ++i) {
    const T newton_step = residual(guess) * std::exp(guess * guess) * root_of_pi<T> / 2;
    guess -= newton_step / (1 + guess * newton_step);
  }
  return guess;
}

/// erfinv for x in [-1/2, 1/2].
template <class T>
T central_erfinv(T x) {
  const auto residual = [x](T y) { return std::erf(y) - x; };
  return x == 0 ? x : solve_erf(x * root_of_pi<T> / 2, residual);
}

/// erfcinv for x below 1/2.
template <class T>
T tail_erfcinv(T x) {
  if (x <= 0) {
    return x == 0 ? infinity<T> : not_a_number<T>;
  }
  // The normal quantile to three places (Abramowitz and Stegun, 26.2.22).
  const T t = std::sqrt(-2 * std::log(x / 2));
  const T quantile = t - (T{2.30753} + T{0.27061} * t) / (1 + (T{0.99229} + T{0.04481} * t) * t);
  // Far in the tail, Halley's steps would overshoot from this guess. One Newton step on log(erfc),
  // which is nearly a parabola, comes close enough first.
  T guess = quantile / root_of_two<T>;
  const T tail = std::erfc(guess);
  guess += std::log(tail / x) * tail * std::exp(guess * guess) * root_of_pi<T> / 2;
  return solve_erf(guess, [x](T y) { return x - std::erfc(y); });
}

template <class T>
T erfinv(T x) {
  if (std::fabs(x) <= T{0.5}) {
    return central_erfinv(x);
  }
  return std::copysign(tail_erfcinv(1 - std::fabs(x)), x);
}

template <class T>
T erfcinv(T x) {
  return x < T{0.5} ? tail_erfcinv(x) : erfinv(1 - x);
}

template <class T>
T erfcx(T x) {
  if (!(x > 25)) {
    return std::exp(x * x) * std::erfc(x);
  }
  // Above 25, exp and erfc leave the range of double, and the asymptotic series is accurate.
  T term = 1;
  T sum = 1;
  for (int k = 1; k < 10; ++k) {
    term *= (1 - 2 * k) / (2 * x * x);
    sum += term;
  }
  return sum / (x * root_of_pi<T>);
}

template <class T>
T normcdf(T x) {
  return std::erfc(-x / root_of_two<T>) / 2;
}

template <class T>
T normcdfinv(T x) {
  return x == T{0.5} ? 0 : -root_of_two<T> * erfcinv(2 * x);
}

/// The modified Bessel function of order 0 or 1, by its power series, whose terms share one sign.
template <class T>
T bessel_i(int order, T x) {
  T term = order == 0 ? 1 : x / 2;
  if (!(std::fabs(x) < 720)) {
    return term * std::fabs(x) * infinity<T>;
  }
  T sum = term;
  for (int k = 1; std::fabs(term) > std::fabs(sum) * std::numeric_limits<T>::epsilon(); ++k) {
    term *= x * x / (4 * k * (k + order));
    sum += term;
  }
  return sum;
}

template <class T>
T cyl_bessel_i0(T x) {
  return bessel_i(0, x);
}

template <class T>
T cyl_bessel_i1(T x) {
  return bessel_i(1, x);
}

/// A vector's Euclidean length. An infinite coordinate makes it infinite, even if another is NaN.
template <class T, class Coordinate>
T length_of_array(int dimensions, const Coordinate* coordinates) {
  T squares = 0;
  bool is_infinite = false;
  for (int i = 0; i < dimensions; ++i) {
    const T coordinate = coordinates[i];
    is_infinite = is_infinite || std::isinf(coordinate);
    squares += coordinate * coordinate;
  }
  return is_infinite ? infinity<T> : std::sqrt(squares);
}

template <class T, class... Coordinates>
T length_of(Coordinates... coordinates) {
  const T all[] = {coordinates...};
  return length_of_array<T>(sizeof...(coordinates), all);
}

}  // namespace warpdiff::detail::special

// The functions as users call them. They have C linkage, since newer versions of glibc declare some
// of them.

/// The overload by which C++ reaches the float function `name`f.
#define WARPDIFF_DETAIL_FLOAT_OVERLOAD(name) \
  inline float name(float x) {               \
    return name##f(x);                       \
  }

/// Defines both precisions of a function, with the errors in ULP that CUDA documents.
#define WARPDIFF_DETAIL_SPECIAL(name, float_ulps, double_ulps)                                    \
  extern "C" inline double name(double x) noexcept {                                              \
    namespace detail = warpdiff::detail;                                                          \
    return detail::off_by_ulps(static_cast<double>(detail::special::name<long double>(x)),        \
                               double_ulps);                                                      \
  }                                                                                               \
  extern "C" inline float name##f(float x) noexcept {                                             \
    namespace detail = warpdiff::detail;                                                          \
    return detail::off_by_ulps(static_cast<float>(detail::special::name<double>(x)), float_ulps); \
  }                                                                                               \
  WARPDIFF_DETAIL_FLOAT_OVERLOAD(name)

WARPDIFF_DETAIL_SPECIAL(rsqrt, 2, 1)
WARPDIFF_DETAIL_SPECIAL(rcbrt, 1, 1)
WARPDIFF_DETAIL_SPECIAL(sinpi, 1, 2)
WARPDIFF_DETAIL_SPECIAL(cospi, 1, 2)
WARPDIFF_DETAIL_SPECIAL(erfinv, 2, 5)
WARPDIFF_DETAIL_SPECIAL(erfcinv, 4, 6)
WARPDIFF_DETAIL_SPECIAL(erfcx, 4, 4)
WARPDIFF_DETAIL_SPECIAL(normcdf, 5, 5)
WARPDIFF_DETAIL_SPECIAL(normcdfinv, 5, 8)
WARPDIFF_DETAIL_SPECIAL(cyl_bessel_i0, 6, 6)
WARPDIFF_DETAIL_SPECIAL(cyl_bessel_i1, 6, 6)

/// Defines the functions of several arguments for type T. `f` is the suffix of their names.
#define WARPDIFF_DETAIL_SEVERAL_ARGUMENTS(T, Wide, f)                                          \
  extern "C" inline void sincospi##f(T x, T* sine, T* cosine) noexcept {                       \
    *sine = sinpi(x);                                                                          \
    *cosine = cospi(x);                                                                        \
  }                                                                                            \
  extern "C" inline T fdivide##f(T x, T y) noexcept {                                          \
    return x / y;                                                                              \
  }                                                                                            \
  extern "C" inline T rhypot##f(T x, T y) noexcept {                                           \
    return static_cast<T>(1 / warpdiff::detail::special::length_of<Wide>(x, y));               \
  }                                                                                            \
  extern "C" inline T norm3d##f(T x, T y, T z) noexcept {                                      \
    return static_cast<T>(warpdiff::detail::special::length_of<Wide>(x, y, z));                \
  }                                                                                            \
  extern "C" inline T rnorm3d##f(T x, T y, T z) noexcept {                                     \
    return static_cast<T>(1 / warpdiff::detail::special::length_of<Wide>(x, y, z));            \
  }                                                                                            \
  extern "C" inline T norm4d##f(T x, T y, T z, T w) noexcept {                                 \
    return static_cast<T>(warpdiff::detail::special::length_of<Wide>(x, y, z, w));             \
  }                                                                                            \
  extern "C" inline T rnorm4d##f(T x, T y, T z, T w) noexcept {                                \
    return static_cast<T>(1 / warpdiff::detail::special::length_of<Wide>(x, y, z, w));         \
  }                                                                                            \
  extern "C" inline T norm##f(int size, const T* vector) noexcept {                            \
    return static_cast<T>(warpdiff::detail::special::length_of_array<Wide>(size, vector));     \
  }                                                                                            \
  extern "C" inline T rnorm##f(int size, const T* vector) noexcept {                           \
    return static_cast<T>(1 / warpdiff::detail::special::length_of_array<Wide>(size, vector)); \
  }

WARPDIFF_DETAIL_SEVERAL_ARGUMENTS(float, double, f)
WARPDIFF_DETAIL_SEVERAL_ARGUMENTS(double, long double, )

// Overloads that the C++ library lacks, since the functions are not standard C.

WARPDIFF_DETAIL_FLOAT_OVERLOAD(exp10)
WARPDIFF_DETAIL_FLOAT_OVERLOAD(j0)
WARPDIFF_DETAIL_FLOAT_OVERLOAD(j1)
WARPDIFF_DETAIL_FLOAT_OVERLOAD(y0)
WARPDIFF_DETAIL_FLOAT_OVERLOAD(y1)

inline float jn(int order, float x) {
  return jnf(order, x);
}

inline float yn(int order, float x) {
  return ynf(order, x);
}

inline void sincos(float x, float* sine, float* cosine) {
  sincosf(x, sine, cosine);
}

inline void sincospi(float x, float* sine, float* cosine) {
  sincospif(x, sine, cosine);
}

// On the GPU these always round to nearest, but in C they follow the current rounding mode. They
// are replaced only in the emulator image, so host code keeps the C library's versions.
#ifdef WARPDIFF_DETAIL_IMAGE_PASS

#define WARPDIFF_DETAIL_TO_NEAREST(T, f)                                               \
  WARPDIFF_DETAIL_REPLACEMENT T rint##f(T x) noexcept {                                \
    return roundeven##f(x);                                                            \
  }                                                                                    \
  WARPDIFF_DETAIL_REPLACEMENT T nearbyint##f(T x) noexcept {                           \
    return roundeven##f(x);                                                            \
  }                                                                                    \
  WARPDIFF_DETAIL_REPLACEMENT long lrint##f(T x) noexcept {                            \
    return warpdiff::detail::to_integer<long>(x, warpdiff::detail::Rounding::nearest); \
  }

WARPDIFF_DETAIL_TO_NEAREST(float, f)
WARPDIFF_DETAIL_TO_NEAREST(double, )

// GCC turns a call to llrint into its own lrint, passing over any replacement of either.
#define llrint __double2ll_rn
#define llrintf __float2ll_rn

namespace std {
using ::llrint;
using ::llrintf;
}  // namespace std

#endif
