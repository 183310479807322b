#pragma once
#pragma GCC system_header

// Conversions between integers, float and double: by value in a stated mode, and bit for bit.

#include "rounding.hpp"
#include "support.hpp"

namespace warpdiff::detail {

template <class To, class From>
WARPDIFF_DETAIL_INLINE To convert(From value) {
  return static_cast<To>(value);
}

}  // namespace warpdiff::detail

#define WARPDIFF_DETAIL_TO_INTEGER(name, mode, From, To) \
  inline To name(From x) {                               \
    return warpdiff::detail::to_integer<To>(x, mode);    \
  }

WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __float2int, float, int)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __float2uint, float, unsigned)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __float2ll, float, long long)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __float2ull, float, unsigned long long)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __double2int, double, int)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __double2uint, double, unsigned)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __double2ll, double, long long)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __double2ull, double, unsigned long long)

#define WARPDIFF_DETAIL_TO_REAL(name, mode, From, To) \
  inline To name(From x) {                            \
    using namespace warpdiff::detail;                 \
    return evaluate<convert<To, From>>(mode, x);      \
  }

WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __int2float, int, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __uint2float, unsigned, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __ll2float, long long, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __ull2float, unsigned long long, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __double2float, double, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __ll2double, long long, double)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __ull2double, unsigned long long, double)
WARPDIFF_DETAIL_TO_REAL(__int2double_rn, Rounding::nearest, int, double)
WARPDIFF_DETAIL_TO_REAL(__uint2double_rn, Rounding::nearest, unsigned, double)

#define WARPDIFF_DETAIL_REINTERPRET(name, From, To) \
  inline To name(From x) {                          \
    return warpdiff::detail::bit_cast<To>(x);       \
  }

WARPDIFF_DETAIL_REINTERPRET(__float_as_int, float, int)
WARPDIFF_DETAIL_REINTERPRET(__float_as_uint, float, unsigned)
WARPDIFF_DETAIL_REINTERPRET(__int_as_float, int, float)
WARPDIFF_DETAIL_REINTERPRET(__uint_as_float, unsigned, float)
WARPDIFF_DETAIL_REINTERPRET(__double_as_longlong, double, long long)
WARPDIFF_DETAIL_REINTERPRET(__longlong_as_double, long long, double)

inline int __double2hiint(double x) {
  return static_cast<int>(warpdiff::detail::to_bits(x) >> 32);
}

inline int __double2loint(double x) {
  return static_cast<int>(warpdiff::detail::to_bits(x));
}

inline double __hiloint2double(int high, int low) {
  using namespace warpdiff::detail;
  return from_bits<double>(join_words(to_bits(high), to_bits(low)));
}
