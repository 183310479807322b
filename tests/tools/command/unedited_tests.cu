// Not for clang-tidy: it holds <<<>>>.
// GoogleTest tests that know nothing of warpdiff. Most of them have a bug, so only exec_test.cpp
// runs them: as warpdiff_add_test builds them, and as nvcc does.

#include <gtest/gtest.h>

#include <cstdlib>

__global__ void number(int* out, int stride) {
  out[threadIdx.x * stride] = threadIdx.x;
}

cudaError_t run(int stride) {
  int* out = nullptr;
  cudaMalloc(&out, 32 * sizeof(int));
  number<<<1, 32>>>(out, stride);
  return cudaFree(out);
}

TEST(Unedited, Overruns) {
  run(2);
}

TEST(Unedited, IsRight) {
  EXPECT_EQ(run(1), cudaSuccess);
}

TEST(Unedited, Races) {
  run(0);
}

TEST(Unedited, LaunchesNothing) {
  EXPECT_NE(cudaSetDevice(99), cudaSuccess);
}

TEST(Unedited, DISABLED_ExitsWithZero) {
  run(2);
  std::exit(EXIT_SUCCESS);
}
