#pragma once
#pragma GCC system_header

// Include the override first, or the toolkit's header would find the toolkit's own version.
#include <cooperative_groups.h>

#include_next <cooperative_groups/scan.h>
