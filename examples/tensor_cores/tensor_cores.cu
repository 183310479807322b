// Not for clang-tidy: only nvcc compiles it.
// Kernels for tensor cores are checked as any others are. This program is built for sm_90a.

#include <warpdiff/gtest.hpp>

#include "launches.cuh"

TEST(TensorCores, PipelinedGemm) {
  warpdiff::Harness h;
  EXPECT_TRUE(warpdiff::is_clean(h.observe([] { EXPECT_EQ(run_pipelined_gemm(), 0); })));
}

TEST(TensorCores, SpecialisedGemm) {
  warpdiff::Harness h;
  EXPECT_TRUE(warpdiff::is_clean(h.observe([] { EXPECT_EQ(run_specialised_gemm(), 0); })));
}

TEST(TensorCores, Attention) {
  warpdiff::Harness h;
  EXPECT_TRUE(warpdiff::is_clean(h.observe([] { EXPECT_LT(run_attention(), 1e-3); })));
}
