#pragma once
#pragma GCC system_header

// What the whole vocabulary is written with.
//
// The vocabulary is instrumented together with the user's kernel. So it must be free of undefined
// behaviour for every operand, and must touch memory only by typed loads and stores, which the
// emulator's hooks see. A call that can take a half is qualified, or argument-dependent lookup
// would find the user's own to_bits or bit_cast in the global namespace.

#include <cstddef>
#include <cstdint>
#include <type_traits>

/// Puts a function's body at its caller's place in the source, which is the one a report names.
/// Not for CUDA's arithmetic: users pass that by pointer, and GCC may then refuse to compile it.
#define WARPDIFF_DETAIL_INLINE inline __attribute__((always_inline, artificial))

/// Stands in for a function of the C library in this source alone, and defines no symbol.
#define WARPDIFF_DETAIL_REPLACEMENT extern "C" inline __attribute__((gnu_inline))

/// For a function of values alone, which stays a call and is not instrumented.
#define WARPDIFF_DETAIL_OPAQUE __attribute__((noipa, no_sanitize("thread", "undefined")))

/// Whether nvcc offers what needs a given architecture. Below it, users bring their own versions.
#ifdef WARPDIFF_DETAIL_CUDA_ARCH
#define WARPDIFF_DETAIL_OFFERED_FROM(architecture) (WARPDIFF_DETAIL_CUDA_ARCH >= (architecture))
#else
#define WARPDIFF_DETAIL_OFFERED_FROM(architecture) 1
#endif

namespace warpdiff::detail {

template <class To, class From>
WARPDIFF_DETAIL_INLINE constexpr To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

/// The unsigned integer of T's size.
template <class T>
using Word = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

template <class T>
WARPDIFF_DETAIL_INLINE constexpr Word<T> to_bits(T value) {
  return detail::bit_cast<Word<T>>(value);
}

/// The T in the low end of `bits`.
template <class T>
WARPDIFF_DETAIL_INLINE constexpr T from_bits(std::uint64_t bits) {
  return detail::bit_cast<T>(static_cast<Word<T>>(bits));
}

WARPDIFF_DETAIL_INLINE constexpr std::uint64_t join_words(std::uint32_t high, std::uint32_t low) {
  return std::uint64_t{high} << 32 | low;
}

}  // namespace warpdiff::detail
