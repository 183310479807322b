#pragma once

#include <driver_types.h>

// The program's own use of the real CUDA runtime. nvcc alone compiles these.

/// Adds one to a counter that stays on the GPU, and fetches the sum.
cudaError_t count_with_own_cuda(int& sum);
/// Causes a fault that leaves the program's own CUDA context unusable.
cudaError_t fault_with_own_cuda();
