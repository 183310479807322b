// Not for clang-tidy: only nvcc compiles it. g++'s object would not link.

extern "C" __device__ void __assertfail(const void*, const void*, unsigned, const void*, size_t);

__global__ void kernel() {
  __assertfail("never", "", 0, "", 1);
}
