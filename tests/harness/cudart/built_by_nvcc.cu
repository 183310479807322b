// Not for clang-tidy: it launches a kernel.

#ifdef __CUDACC_RDC__
__device__ int offsets[4] = {7, 8, 9, 10};

__device__ int doubled(int value) {
  return 2 * value;
}
#endif

static __global__ void store(int* out) {
  __shared__ volatile int tile[100];
  tile[threadIdx.x] = 1;
  *out = tile[threadIdx.x];
}

void launch(int* out) {
  store<<<1, 1>>>(out);
}
