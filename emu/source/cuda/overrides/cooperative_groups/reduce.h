#pragma once
#pragma GCC system_header

// First, or the toolkit's header would find the toolkit's version above itself.
#include <cooperative_groups.h>

#include_next <cooperative_groups/reduce.h>
