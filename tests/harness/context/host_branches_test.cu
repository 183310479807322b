// Built with HOST_BRANCHES, so the emulator runs the plain C++ alternative to inline PTX.

#include "../../cases/accesses.hpp"

namespace {

using namespace cases;
using testing::ElementsAre;
using warpdiff::Harness;
using warpdiff::Kind;

/// The two branches agree only if `host_shift` is 4.
__host__ __device__ unsigned high_nibble(unsigned byte, int host_shift) {
#ifdef __CUDA_ARCH__
  unsigned nibble = 0;
  asm("bfe.u32 %0, %1, 4, 4;" : "=r"(nibble) : "r"(byte));
  return nibble;
#else
  return byte >> host_shift & 0xf;
#endif
}

struct HighNibbles {
  unsigned* values;
  int host_shift;

  __host__ __device__ void operator()() const {
    values[threadIdx.x] = high_nibble(values[threadIdx.x], host_shift);
  }
};

warpdiff::Report run(unsigned threads, int host_shift) {
  Harness h;
  auto values = h.buffer<unsigned>("values", {0x12, 0x34, 0x56});
  return h.run({1, threads}, HighNibbles{values.data(), host_shift});
}

TEST(HostBranches, StandInForInlinePtx) {
  EXPECT_TRUE(has_no_findings(run(3, 4)));
}

TEST(HostBranches, AreChecked) {
  EXPECT_THAT(only_error(run(4, 4), Kind::out_of_bounds).accesses,
              ElementsAre(is_access("read values[3] by (0,0,0) (3,0,0)", "= high_nibble(")));
}

TEST(HostBranches, AreComparedWithTheDeviceBranches) {
  const warpdiff::Report report = run(3, 0);
  EXPECT_TRUE(report.has(Kind::output_mismatch)) << report;
}

}  // namespace
