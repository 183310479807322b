// Calls from code that the compile step did not see, in a program that has the real cudart too.
// Not for clang-tidy: it launches kernels.

#include "support.hpp"

void launch_in_program(int* out);
void launch_in_library(int* out);
float* allocate_in_plain_source();

namespace {

using testing::HasSubstr;
using warpdiff::Kind;
using warpdiff::Verdict;

__global__ void store(int* out) {
  *out = 2;
}

bool is_warpdiffs(const void* pointer) {
  cudaPointerAttributes attributes{};
  EXPECT_CUDA(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type == cudaMemoryTypeDevice;
}

class Binding : public testing::Test {
 protected:
  /// Observes a correct launch followed by `code`, and returns the single `unsupported` finding.
  template <class Code>
  warpdiff::Finding unsupported_in(Code code) {
    bool went_on = false;
    const warpdiff::Report report = h.observe([&] {
      store<<<1, 1>>>(out.data());
      code();
      went_on = true;
    });
    EXPECT_TRUE(went_on);
    EXPECT_EQ(report.verdict(), Verdict::inconclusive) << report.text();
    EXPECT_EQ(report.findings().size(), 1U) << report.text();
    return runtime::all_of(report, Kind::unsupported).at(0);
  }

  warpdiff::Harness h;
  warpdiff::Buffer<int> out = h.buffer<int>("out", 1);
};

TEST_F(Binding, NvccsCodeIsNoFindingWhileItIsNotCalled) {
  EXPECT_TRUE(cases::has_no_findings(h.observe([&] { store<<<1, 1>>>(out.data()); })));
  EXPECT_THAT(runtime::fetch(out.data(), 1), testing::ElementsAre(2));
}

TEST_F(Binding, ALaunchFromNvccsObjectIsUnsupported) {
  const warpdiff::Finding finding = unsupported_in([&] { launch_in_program(out.data()); });
  EXPECT_THAT(finding.message, HasSubstr("nvcc"));
  EXPECT_THAT(finding.accesses.at(0), cases::at_line_with("launch_in_program("));
}

TEST_F(Binding, ACallIntoNvccsSharedLibraryIsUnsupported) {
  // The pointer is null because this launch reaches the real GPU, if the machine has one.
  const warpdiff::Finding finding = unsupported_in([&] { launch_in_library(nullptr); });
  EXPECT_THAT(finding.message, HasSubstr("libbuilt_by_nvcc.so"));
  EXPECT_THAT(finding.accesses.at(0), cases::at_line_with("launch_in_library("));
}

TEST_F(Binding, AFunctionThatWarpdiffLacksIsUnsupported) {
  cudaGraph_t graph = nullptr;
  const warpdiff::Finding finding = unsupported_in([&] { cudaGraphCreate(&graph, 0); });
  EXPECT_THAT(finding.message, HasSubstr("`cudaGraphCreate`"));
  EXPECT_THAT(finding.accesses.at(0), cases::at_line_with("cudaGraphCreate("));
  EXPECT_EQ(cudaGraphCreate(&graph, 0), cudaErrorNotSupported);
}

TEST_F(Binding, APlainSourceHasWarpdiffsRuntimeOnlyInsideAnObservation) {
  float* inside = nullptr;
  static_cast<void>(h.observe([&] { inside = allocate_in_plain_source(); }));
  EXPECT_TRUE(is_warpdiffs(inside));
  EXPECT_CUDA(cudaFree(inside));
  EXPECT_FALSE(is_warpdiffs(allocate_in_plain_source()));
}

}  // namespace

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>

TEST_F(Binding, ACallIntoCublasIsUnsupported) {
  const warpdiff::Finding finding = unsupported_in(
      [] { EXPECT_EQ(cublasSscal(nullptr, 1, nullptr, nullptr, 1), CUBLAS_STATUS_SUCCESS); });
  EXPECT_THAT(finding.message, HasSubstr("`cublasSscal`"));
}
#endif
