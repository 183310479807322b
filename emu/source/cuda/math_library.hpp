#pragma once
#pragma GCC system_header

// CUDA's maths library, beyond what <math.h> already has. The C names have C linkage, since newer
// versions of glibc declare some of them.

#include <math.h>

#include "conversions.hpp"
#include "rounding.hpp"
#include "runtime_calls.hpp"
#include "special_functions.hpp"
#include "support.hpp"

/// The overload by which C++ reaches the float function `name`f.
#define WARPDIFF_DETAIL_FLOAT_OVERLOAD(name) \
  inline float name(float x) {               \
    return name##f(x);                       \
  }

/// With the errors that CUDA documents.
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

/// The functions of several arguments for type T, whose names end in `f` for float.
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

// On the GPU these always round to nearest; in C they follow the ambient mode. Only kernels survive
// in the image, so host code keeps the C library's.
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
