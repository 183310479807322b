// Not for clang-tidy: it is meant not to compile. By default nvcc would only warn.

int on_host();

template <class Body>
__global__ void once(Body body, int* out) {
  *out = body();
}

void launch(int* out) {
  once<<<1, 1>>>([] __host__ __device__() { return on_host(); }, out);
}
