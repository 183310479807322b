// What only a GPU from sm_90 on has.

#include <vector>

#include <warpdiff/gtest.hpp>

namespace conformance {

__global__ void add_one(int* values) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
#endif
  ++values[threadIdx.x];
}

TEST(DependentLaunch, SeesAllThatTheLaunchBeforeItWrote) {
  warpdiff::Harness h;
  auto values = h.buffer("values", std::vector<int>(32));
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t configuration{1, 32, 0, nullptr, &overlap, 1};
  EXPECT_TRUE(warpdiff::is_clean(h.observe([&] {
    EXPECT_EQ(cudaLaunchKernelEx(&configuration, add_one, values.data()), cudaSuccess);
    EXPECT_EQ(cudaLaunchKernelEx(&configuration, add_one, values.data()), cudaSuccess);
  })));
  EXPECT_EQ(values.to_vector(), std::vector<int>(32, 2));
}

}  // namespace conformance
