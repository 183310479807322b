// Not for clang-tidy: it launches a kernel.

static __global__ void store(int* out) {
  *out = 1;
}

void launch(int* out) {
  store<<<1, 1>>>(out);
}
