// Launches with more memory that may race than the detector follows in one run.

#include "sweep.hpp"

namespace cases {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using warpdiff::Finding;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

constexpr unsigned quads = 3U << 18;

/// Both blocks write every element, and on another line the last one too.
__global__ void fill_twice(uint4* out) {
  const unsigned own = blockIdx.x;
  for (unsigned index = threadIdx.x; index < quads - 1; index += blockDim.x) {
    out[index] = {own, own, own, own};
  }
  if (threadIdx.x == 0) {
    out[quads - 1].x = own;
  }
}

Report run_fill_twice(Harness& h) {
  auto out = h.buffer("out", std::vector<uint4>(quads));
  return h.run({2, 32}, fill_twice, out.data());
}

TEST(MassiveRace, EndsTheSearchUnlessItIsAllowed) {
  Harness h(without_gpu());
  const Report report = run_fill_twice(h);
  const Finding race = only_error(report, Kind::data_race);
  EXPECT_EQ(report.findings().size(), 1U) << report;
  EXPECT_EQ(element_of(race.accesses.at(0)), "out[0]");
  EXPECT_THAT(race.details, Contains(HasSubstr("the search ended")));

  h.allow(Kind::data_race, "large_test.cu:" + std::to_string(race.accesses.at(0).place.line));
  const Finding last = only_error(run_fill_twice(h), Kind::data_race);
  EXPECT_THAT(last.accesses.at(0), at_line_with("out[quads - 1].x"));
}

}  // namespace
}  // namespace cases
