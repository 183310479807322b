#pragma once

#include <driver_types.h>

// The program's own use of the real CUDA runtime. nvcc alone compiles these.

/// Adds one to a counter that stays on the GPU, and fetches the sum.
cudaError_t count_with_own_cuda(int& sum);
/// Spoils the program's context for good.
cudaError_t fault_with_own_cuda();
