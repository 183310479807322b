#pragma once
#pragma GCC system_header

// Loads and stores with cache hints, which do not affect results, and address space queries.

#include <vector_types.h>

#include "runtime_calls.hpp"
#include "support.hpp"

#define WARPDIFF_DETAIL_LOAD(name, T)               \
  WARPDIFF_DETAIL_INLINE T name(const T* address) { \
    return *address;                                \
  }

#define WARPDIFF_DETAIL_STORE(name, T)                    \
  WARPDIFF_DETAIL_INLINE void name(T* address, T value) { \
    *address = value;                                     \
  }

#define WARPDIFF_DETAIL_HINTED_ACCESSES(T) \
  WARPDIFF_DETAIL_LOAD(__ldg, T)           \
  WARPDIFF_DETAIL_LOAD(__ldca, T)          \
  WARPDIFF_DETAIL_LOAD(__ldcg, T)          \
  WARPDIFF_DETAIL_LOAD(__ldcs, T)          \
  WARPDIFF_DETAIL_LOAD(__ldlu, T)          \
  WARPDIFF_DETAIL_LOAD(__ldcv, T)          \
  WARPDIFF_DETAIL_STORE(__stwb, T)         \
  WARPDIFF_DETAIL_STORE(__stcg, T)         \
  WARPDIFF_DETAIL_STORE(__stcs, T)         \
  WARPDIFF_DETAIL_STORE(__stwt, T)

WARPDIFF_DETAIL_HINTED_ACCESSES(char)
WARPDIFF_DETAIL_HINTED_ACCESSES(signed char)
WARPDIFF_DETAIL_HINTED_ACCESSES(unsigned char)
WARPDIFF_DETAIL_HINTED_ACCESSES(short)
WARPDIFF_DETAIL_HINTED_ACCESSES(unsigned short)
WARPDIFF_DETAIL_HINTED_ACCESSES(int)
WARPDIFF_DETAIL_HINTED_ACCESSES(unsigned)
WARPDIFF_DETAIL_HINTED_ACCESSES(long)
WARPDIFF_DETAIL_HINTED_ACCESSES(unsigned long)
WARPDIFF_DETAIL_HINTED_ACCESSES(long long)
WARPDIFF_DETAIL_HINTED_ACCESSES(unsigned long long)
WARPDIFF_DETAIL_HINTED_ACCESSES(float)
WARPDIFF_DETAIL_HINTED_ACCESSES(double)
WARPDIFF_DETAIL_HINTED_ACCESSES(char2)
WARPDIFF_DETAIL_HINTED_ACCESSES(char4)
WARPDIFF_DETAIL_HINTED_ACCESSES(uchar2)
WARPDIFF_DETAIL_HINTED_ACCESSES(uchar4)
WARPDIFF_DETAIL_HINTED_ACCESSES(short2)
WARPDIFF_DETAIL_HINTED_ACCESSES(short4)
WARPDIFF_DETAIL_HINTED_ACCESSES(ushort2)
WARPDIFF_DETAIL_HINTED_ACCESSES(ushort4)
WARPDIFF_DETAIL_HINTED_ACCESSES(int2)
WARPDIFF_DETAIL_HINTED_ACCESSES(int4)
WARPDIFF_DETAIL_HINTED_ACCESSES(uint2)
WARPDIFF_DETAIL_HINTED_ACCESSES(uint4)
WARPDIFF_DETAIL_HINTED_ACCESSES(longlong2)
WARPDIFF_DETAIL_HINTED_ACCESSES(ulonglong2)
WARPDIFF_DETAIL_HINTED_ACCESSES(float2)
WARPDIFF_DETAIL_HINTED_ACCESSES(float4)
WARPDIFF_DETAIL_HINTED_ACCESSES(double2)

WARPDIFF_DETAIL_INLINE unsigned __isShared(const void* address) {
  return warpdiff::detail::is_shared_address(address);
}

WARPDIFF_DETAIL_INLINE unsigned __isCtaShared(const void* address) {
  return __isShared(address);
}

WARPDIFF_DETAIL_INLINE unsigned __isClusterShared(const void* address) {
  return __isShared(address);
}

WARPDIFF_DETAIL_INLINE unsigned __isLocal(const void* address) {
  return warpdiff::detail::is_local_address(address);
}

WARPDIFF_DETAIL_INLINE unsigned __isGlobal(const void* address) {
  return __isShared(address) == 0 && __isLocal(address) == 0;
}

WARPDIFF_DETAIL_INLINE std::size_t __cvta_generic_to_global(const void* address) {
  return reinterpret_cast<std::size_t>(address);
}

WARPDIFF_DETAIL_INLINE void* __cvta_global_to_generic(std::size_t address) {
  return reinterpret_cast<void*>(address);
}

// A shared-space address fits in 32 bits, as on a GPU, but its value differs from the GPU's.

namespace warpdiff::detail {

/// The shared memory that a GPU reserves in each block. Tiles wider than a warp synchronise in it.
WARPDIFF_DETAIL_INLINE void* reserved_shared_memory() {
  static constexpr SharedDeclaration declaration{"reserved", 1024, 1, false};
  return shared_address(&declaration);
}

/// The base of shared-space addresses, which lies well below all of the block's variables.
WARPDIFF_DETAIL_INLINE std::size_t shared_window() {
  return reinterpret_cast<std::size_t>(reserved_shared_memory()) - (std::size_t{1} << 30);
}

}  // namespace warpdiff::detail

WARPDIFF_DETAIL_INLINE std::size_t __cvta_generic_to_shared(const void* address) {
  return reinterpret_cast<std::size_t>(address) - warpdiff::detail::shared_window();
}

WARPDIFF_DETAIL_INLINE void* __cvta_shared_to_generic(std::size_t address) {
  return reinterpret_cast<void*>(address + warpdiff::detail::shared_window());
}
