#pragma once
#pragma GCC system_header

// Include the override first, or the toolkit's header would find the toolkit's own version.
#include <curand_mtgp32_kernel.h>

#include "../support.hpp"

// To seed the default generator, each thread multiplies its state by a dozen constant matrices.
// Checking those thousands of reads would be slow and find nothing, so this version has no hooks.

namespace warpdiff::detail {

inline constexpr int xorwow_words = 5;

struct XorwowVector {
  unsigned words[xorwow_words];
};

/// The exclusive or of the rows whose bit is set in the vector.
WARPDIFF_DETAIL_OPAQUE inline XorwowVector multiply(XorwowVector vector, const unsigned* matrix) {
  XorwowVector product{};
  for (int word = 0; word < xorwow_words; ++word) {
    for (unsigned bits = vector.words[word]; bits != 0; bits &= bits - 1) {
      const unsigned* row = matrix + xorwow_words * (32 * word + __builtin_ctz(bits));
#pragma GCC unroll xorwow_words
      for (int column = 0; column < xorwow_words; ++column) {
        product.words[column] ^= row[column];
      }
    }
  }
  return product;
}

}  // namespace warpdiff::detail

template <int Words>
static inline void __curand_matvec_inplace(unsigned* vector, unsigned* matrix);

template <>
inline void __curand_matvec_inplace<warpdiff::detail::xorwow_words>(unsigned* vector,
                                                                    unsigned* matrix) {
  auto& state = *reinterpret_cast<warpdiff::detail::XorwowVector*>(vector);
  const auto before = state;
  const auto after = warpdiff::detail::multiply(before, matrix);
  state = after;
}

#include_next <curand_kernel.h>
