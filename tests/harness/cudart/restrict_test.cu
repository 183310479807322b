// __restrict__ parameters that point into one buffer.

#include "support.hpp"

namespace {

using cases::at_line_with;
using cases::has_no_findings;
using testing::HasSubstr;
using warpdiff::Kind;

__global__ void reverse(const int* __restrict__ in, int* __restrict__ out) {
  const int value = in[blockDim.x - 1 - threadIdx.x];
  out[threadIdx.x] = value;
}

__global__ void add(const int* __restrict__ left, const int* __restrict__ right,
                    int* __restrict__ sum) {
  sum[threadIdx.x] = left[threadIdx.x] + right[threadIdx.x];
}

__global__ void negate_unless_in_place(const int* __restrict__ in, int* __restrict__ out) {
  out[threadIdx.x] = in == out ? -3 : -in[threadIdx.x];
}

class Restrict : public testing::Test {
 protected:
  warpdiff::Harness h;
  warpdiff::Buffer<int> data = h.buffer("data", std::vector<int>(64, 3));
};

TEST_F(Restrict, AReversalInPlaceAliasesAndRaces) {
  const warpdiff::Report report = h.run({1, 64}, reverse, data.data(), data.data());
  EXPECT_TRUE(report.has(Kind::data_race)) << report.text();
  EXPECT_THAT(runtime::all_of(report, Kind::restrict_alias).at(0).accesses,
              testing::UnorderedElementsAre(at_line_with("= in["), at_line_with("] = value")));
}

TEST_F(Restrict, ASumInPlaceAliasesWithoutARace) {
  const warpdiff::Finding finding = cases::only_error(
      h.run({1, 32}, add, data.data() + 32, data.data(), data.data()), Kind::restrict_alias);
  EXPECT_THAT(finding.message, HasSubstr("read through `__restrict__ right` and written through "
                                         "`__restrict__ sum`"));
  EXPECT_LT(finding.accesses.at(0).element, 32);
}

TEST_F(Restrict, SharedInputsAndSeparateHalvesAreSound) {
  EXPECT_TRUE(has_no_findings(h.run({1, 32}, add, data.data(), data.data(), data.data() + 32)));
}

TEST_F(Restrict, AKernelThatComparesItsPointersIsNotBlamed) {
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 64}, negate_unless_in_place, data.data(), data.data())));
}

}  // namespace
