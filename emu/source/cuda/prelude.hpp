#pragma once
#pragma GCC system_header

// Read before every .cu file that the host compiler compiles: what nvcc provides with no #include.

#ifdef WARPDIFF_DETAIL_IMAGE_PASS
// Makes std::rint and its kin call the functions that math_library.hpp replaces.
#define __builtin_rintf ::rintf
#define __builtin_nearbyintf ::nearbyintf
#define __builtin_lrintf ::lrintf
#endif

// The C names, not <cmath> and <cstdlib>: only these put the float overloads of abs and sqrt in
// the global namespace, where kernels look for them.
#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>
#include <utility>

// The parts of cuda_runtime.h that must not take the host compiler for nvcc.
#include <channel_descriptor.h>
#include <cuda_runtime_api.h>
#include <vector_functions.h>

#include "atomics.hpp"
#include "control.hpp"
#include "conversions.hpp"
#include "exact_arithmetic.hpp"
#include "fast_math.hpp"
#include "integers.hpp"
#include "math_library.hpp"
#include "memory.hpp"
#include "min_max.hpp"
#include "simd.hpp"
#include "unsupported.hpp"
#include "warp.hpp"

// From here on the source is CUDA, and not plain C++.
#include "keywords.hpp"

// Only to a CUDA compiler does this offer the overloads that take a kernel.
#include <cuda_runtime.h>

#ifdef WARPDIFF_DETAIL_HOST_PASS
#include "allocated_type.hpp"
#endif
