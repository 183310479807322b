// Not for clang-tidy: it is meant not to compile.

template <class Body>
__global__ void once(Body body) {
  body();
}

__host__ __device__ void uses_shared() {
  __shared__ int cell;
  cell = 1;
}

void launch() {
  once<<<1, 1>>>([] __device__() { uses_shared(); });
}
