// Not for clang-tidy: it is meant not to compile.

__device__ int defined_elsewhere(int value);

__global__ void kernel(int* out) {
  *out = defined_elsewhere(1);
}
