#pragma once
#pragma GCC system_header

// Provides what nvcc provides without any #include. g++ reads it before every .cu file.

#ifdef WARPDIFF_DETAIL_IMAGE_PASS
// Makes std::rint and its kin call the functions that math_library.hpp replaces.
#define __builtin_rintf ::rintf
#define __builtin_nearbyintf ::nearbyintf
#define __builtin_lrintf ::lrintf
#endif

// These are the C headers and not <cmath> and <cstdlib>, since only the C headers put the float
// overloads of abs and sqrt in the global namespace, where kernels look for them.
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

// These parts of cuda_runtime.h must be read before __CUDACC__ is defined.
#include <channel_descriptor.h>
#include <cuda_runtime_api.h>
#include <vector_functions.h>

#include "atomics.hpp"
#include "exact_arithmetic.hpp"
#include "fast_math.hpp"
#include "integers.hpp"
#include "math_library.hpp"
#include "memory.hpp"
#include "simd.hpp"
#include "synchronisation.hpp"
#include "unsupported.hpp"

// From here on the source is CUDA, and not plain C++.
#include "keywords.hpp"

// This header declares the overloads that take a kernel only once __CUDACC__ is defined.
#include <cuda_runtime.h>

#ifdef WARPDIFF_DETAIL_HOST_PASS
#include "allocated_type.hpp"
#endif
