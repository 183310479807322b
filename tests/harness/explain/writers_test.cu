// Who wrote an element in which the GPU differs from the emulator.

#include "../../cases/accesses.hpp"

namespace {

using namespace cases;
using testing::Contains;
using testing::ContainsRegex;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

enum class Store { as_in_the_emulator, left_out, from_another_thread, from_many_threads };

/// In the emulator, thread 3 alone sets the last member of out[1].
__global__ void store_quad(int4* out, Store store) {
#ifdef WARPDIFF_EMULATOR
  store = Store::as_in_the_emulator;
#endif
  const int own = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if ((store == Store::as_in_the_emulator && own == 3) ||
      (store == Store::from_another_thread && own == 40)) {
    out[1] = make_int4(0, 0, 0, own);
  }
  if (store == Store::from_many_threads && own >= 10 && own < 50) {
    atomicAdd(&out[1].w, 1);
  }
}

Report run_store(Store store) {
  Harness h;
  auto out = h.buffer("out", std::vector<int4>(2));
  return h.run({2, 32}, store_quad, out.data(), store);
}

class Writers : public testing::Test {
 protected:
  void SetUp() override {
    const Report report = run_store(Store::as_in_the_emulator);
    ASSERT_TRUE(has_no_findings(report));
    if (!compared_a_gpu(report)) {
      GTEST_SKIP() << "needs a GPU or its recordings";
    }
  }

  static std::vector<std::string> details_for(Store store) {
    return only_error(run_store(store), Kind::output_mismatch).details;
  }
};

TEST_F(Writers, NoneOnTheGpu) {
  EXPECT_THAT(details_for(Store::left_out), Contains("no thread of the GPU wrote out[1].w"));
}

TEST_F(Writers, AnotherThanInTheEmulator) {
  EXPECT_THAT(
      details_for(Store::from_another_thread),
      Contains(ContainsRegex(R"(by block \(1,0,0\) thread \(8,0,0\) at writers_test.cu:[0-9]+$)")));
}

TEST_F(Writers, Several) {
  EXPECT_THAT(details_for(Store::from_many_threads),
              Contains(ContainsRegex(R"(\(10,0,0\).* up to .*\(17,0,0\) \(40 writes in all\))")));
}

}  // namespace
