#pragma once

// The values of Finding::cause for an output that differs.

namespace warpdiff::detail::causes {

inline constexpr const char* atomic_order = "atomic_order";
inline constexpr const char* clock = "clock";
inline constexpr const char* fast_math = "fast_math";
inline constexpr const char* flush_to_zero = "flush_to_zero";
inline constexpr const char* fma_contraction = "fma_contraction";
inline constexpr const char* math_library = "math_library";
inline constexpr const char* optimization = "optimization";
inline constexpr const char* reference = "reference";
inline constexpr const char* rounding = "rounding";
inline constexpr const char* unknown = "unknown";

}  // namespace warpdiff::detail::causes
