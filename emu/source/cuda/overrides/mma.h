#pragma once
#pragma GCC system_header

// Keeps the toolkit's fragment types, and makes each operation on them stop the emulation.

#include "../unsupported.hpp"

#define __CUDA_MMA_HPP__
#define load_matrix_sync __toolkit_load_matrix_sync
#define store_matrix_sync __toolkit_store_matrix_sync
#define mma_sync __toolkit_mma_sync
#define bmma_sync __toolkit_bmma_sync
#include_next <mma.h>
#undef load_matrix_sync
#undef store_matrix_sync
#undef mma_sync
#undef bmma_sync

#define WARPDIFF_DETAIL_MATRIX_OPERATION(name) \
  template <class... Arguments>                \
  WARPDIFF_DETAIL_UNSUPPORTED("tensor cores", void, name, const Arguments&...)

namespace nvcuda::wmma {

WARPDIFF_DETAIL_MATRIX_OPERATION(load_matrix_sync)
WARPDIFF_DETAIL_MATRIX_OPERATION(store_matrix_sync)
WARPDIFF_DETAIL_MATRIX_OPERATION(mma_sync)
WARPDIFF_DETAIL_MATRIX_OPERATION(bmma_sync)

}  // namespace nvcuda::wmma
