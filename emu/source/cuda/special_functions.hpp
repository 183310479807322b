#pragma once
#pragma GCC system_header

// The functions that CUDA's maths library has and C's lacks. Each is written for a type wider than
// the one asked for, which absorbs the rounding of its steps.

#include <math.h>

#include <limits>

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

/// The root of `residual`, which is erf less a constant, by Halley's method from a close guess.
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
  // Far out, the steps would overshoot from this guess; one on log(erfc), which is nearly a
  // parabola, comes close enough.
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
  // From here on those factors leave the range of double, and the asymptotic series is accurate.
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

/// A vector's Euclidean length, which one infinite coordinate makes infinite even beside a NaN.
template <class T>
class Length {
 public:
  Length& add(T coordinate) {
    infinite_ = infinite_ || std::isinf(coordinate);
    squares_ += coordinate * coordinate;
    return *this;
  }

  [[nodiscard]] T value() const { return infinite_ ? infinity<T> : std::sqrt(squares_); }

 private:
  T squares_ = 0;
  bool infinite_ = false;
};

template <class T, class... Coordinates>
T length_of(Coordinates... coordinates) {
  Length<T> length;
  (length.add(coordinates), ...);
  return length.value();
}

template <class T, class Coordinate>
T length_of_array(int dimensions, const Coordinate* coordinates) {
  Length<T> length;
  for (int i = 0; i < dimensions; ++i) {
    length.add(coordinates[i]);
  }
  return length.value();
}

}  // namespace warpdiff::detail::special
