#pragma once
#pragma GCC system_header

// Include the override first, or the toolkit's header would find the toolkit's own version.
#include <cooperative_groups.h>

#include_next <cooperative_groups/memcpy_async.h>

// In the toolkit's code, a tile's spare threads all copy the last element again, which is a
// harmless race. These specialisations make a tile copy in the way that a block does.
#define WARPDIFF_DETAIL_COPY_ONCE(size) \
  template <class Parent>               \
  struct _async_copy_optimize_tile<thread_block_tile<size, Parent>> : std::false_type {};

_CG_BEGIN_NAMESPACE
namespace details {

WARPDIFF_DETAIL_COPY_ONCE(2)
WARPDIFF_DETAIL_COPY_ONCE(4)
WARPDIFF_DETAIL_COPY_ONCE(8)
WARPDIFF_DETAIL_COPY_ONCE(16)
WARPDIFF_DETAIL_COPY_ONCE(32)
WARPDIFF_DETAIL_COPY_ONCE(64)
WARPDIFF_DETAIL_COPY_ONCE(128)
WARPDIFF_DETAIL_COPY_ONCE(256)
WARPDIFF_DETAIL_COPY_ONCE(512)
WARPDIFF_DETAIL_COPY_ONCE(1024)

}  // namespace details
_CG_END_NAMESPACE
