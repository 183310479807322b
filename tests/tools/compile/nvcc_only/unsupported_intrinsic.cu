// Not for clang-tidy: only nvcc compiles it.

__global__ void kernel(int* out) {
  __nv_atomic_add(out, 1, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
}
