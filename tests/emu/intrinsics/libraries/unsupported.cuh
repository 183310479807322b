#pragma once

// What compiles but cannot be emulated.

#include <mma.h>

#include <vector>

#include <warpdiff/gtest.hpp>

#include "../../../cases/accesses.hpp"

namespace conformance {

using cases::at_line_with;
using testing::Contains;
using testing::HasSubstr;

enum class Feature { none, texture, surface, tensor_core, ptx };

struct Reach {
  Feature feature;
  float* out;
  __device__ void operator()() const {
    namespace wmma = nvcuda::wmma;
    if (feature == Feature::texture) {
      out[0] = tex2D<float4>(cudaTextureObject_t{}, 0.5F, 0.5F).x;
    } else if (feature == Feature::surface) {
      surf2Dwrite(1.0F, cudaSurfaceObject_t{}, 0, 0);
    } else if (feature == Feature::tensor_core) {
      wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
      wmma::fill_fragment(sums, 3);
      wmma::store_matrix_sync(out, sums, 16, wmma::mem_row_major);
    } else if (feature == Feature::ptx) {
      asm("mov.u32 %0, %%laneid;" : "=r"(reinterpret_cast<unsigned*>(out)[threadIdx.x]));
    }
  }
};

warpdiff::Report reach(Feature feature, const warpdiff::Options& options) {
  warpdiff::Harness h(options);
  auto out = h.buffer("out", std::vector<float>(256));
  warpdiff::Report report = h.run({1, 32}, Reach{feature, out.data()});
  if (feature == Feature::tensor_core && report.clean()) {
    EXPECT_THAT(out.to_vector(), testing::Each(3));
  }
  return report;
}

void expect_unsupported(const warpdiff::Report& report, const char* name,
                        const testing::Matcher<const warpdiff::Access&>& place) {
  EXPECT_EQ(report.verdict(), warpdiff::Verdict::inconclusive) << report.text();
  const warpdiff::Finding finding = cases::only_warning(report, warpdiff::Kind::unsupported);
  EXPECT_THAT(finding.message, HasSubstr(name));
  EXPECT_THAT(finding.accesses, Contains(place));
}

TEST(Unsupported, IsNamedWithItsLineOnlyIfReached) {
  EXPECT_TRUE(cases::has_no_findings(reach(Feature::none, {})));
  EXPECT_TRUE(warpdiff::is_clean(reach(Feature::tensor_core, {})));
  EXPECT_TRUE(cases::has_no_findings(reach(Feature::ptx, {})));
  warpdiff::Options from_source;
  from_source.executor = warpdiff::ExecutorKind::source;
  expect_unsupported(reach(Feature::ptx, from_source), "inline PTX", at_line_with("asm("));
  expect_unsupported(reach(Feature::tensor_core, from_source), "tensor cores",
                     at_line_with("store_matrix_sync"));
  // These handles are not real.
  warpdiff::Options no_gpu;
  no_gpu.gpu = warpdiff::GpuMode::off;
  expect_unsupported(reach(Feature::texture, no_gpu), "textures", at_line_with("tex2D"));
  expect_unsupported(reach(Feature::surface, no_gpu), "surfaces", at_line_with("surf2Dwrite"));
}

}  // namespace conformance
