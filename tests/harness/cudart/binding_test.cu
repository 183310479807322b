// Calls from code that the compile step did not see, in a program that has the real cudart too.
// Not for clang-tidy: it launches kernels.

#include <cuda.h>

#include "../../cases/accesses.hpp"
#include "nvcc_kernels.hpp"
#include "support.hpp"

void launch_in_program(int* out);
void launch_in_library(int* out);
void launch_without_ptx(int* out);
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

TEST_F(Binding, ALaunchFromNvccsObjectIsCheckedAndAsksForLines) {
  const warpdiff::Report report = h.observe([&] { launch_in_program(out.data()); });
  EXPECT_TRUE(report.clean()) << report.text();
  EXPECT_THAT(runtime::all_of(report, Kind::not_checked).at(0).help, HasSubstr("-lineinfo"));
  EXPECT_THAT(out.to_vector(), testing::ElementsAre(1));
}

TEST_F(Binding, AKernelWithoutPtxIsUnsupported) {
  const warpdiff::Finding finding = unsupported_in([&] { launch_without_ptx(out.data()); });
  EXPECT_THAT(finding.message, HasSubstr("code=compute_80"));
}

TEST_F(Binding, ABugInALambdaIsFoundAtItsLine) {
  const auto run = [&](int shift) {
    return h.observe([&] {
      Row* rows = nullptr;
      cudaMalloc(reinterpret_cast<void**>(&rows), 4 * sizeof(Row));
      float* values = allocate_in_plain_source();
      const Row row{3, values};
      cudaMemcpy(rows, &row, sizeof row, cudaMemcpyHostToDevice);
      shift_rows(rows, 1, shift);
      if (shift == 0) {
        EXPECT_THAT(runtime::fetch(values, 1), testing::ElementsAre(1.5F));
      }
      static_cast<void>(cudaDeviceReset());
    });
  };
  EXPECT_TRUE(cases::has_no_findings(run(0)));
  const warpdiff::Finding finding = cases::only_error(run(2), Kind::out_of_bounds);
  EXPECT_THAT(finding.accesses.at(0), cases::is_access("[2] by", "row.values[index + shift]"));
  EXPECT_THAT(finding.details, testing::Contains(HasSubstr("launched at nvcc_kernels.cu:")));
}

TEST_F(Binding, ABugInsideALibraryStartsAtTheUsersCall) {
  warpdiff::Buffer<float> values = h.buffer<float>("values", 4);
  const warpdiff::Finding finding =
      cases::only_error(h.observe([&] { fill_in_library(values.data(), 5); }), Kind::out_of_bounds);
  EXPECT_THAT(finding.accesses,
              testing::ElementsAre(cases::is_access("call", "library::fill("),
                                   cases::is_access("write values[4]", "values[threadIdx.x] = 1")));
}

TEST_F(Binding, NvccsVariablesWorkAcrossRelocatableSources) {
  VariableResults results;
  EXPECT_TRUE(cases::has_no_findings(h.observe([&] { results = run_with_variables(out.data()); })));
  EXPECT_EQ(results.first_offset, 7);
  EXPECT_EQ(results.calls, 42);
  EXPECT_THAT(out.to_vector(), testing::ElementsAre(70));
  EXPECT_EQ(results.attributes.sharedSizeBytes, 400U);
  EXPECT_EQ(results.attributes.maxThreadsPerBlock, 64);
}

TEST_F(Binding, EitherCompilersCodeLaunchesTheOthersKernel) {
  EXPECT_TRUE(cases::has_no_findings(h.observe([&] { launch_from_nvcc(store, out.data()); })));
  EXPECT_THAT(out.to_vector(), testing::ElementsAre(2));
  const auto kernel = index_kernel();
  EXPECT_TRUE(cases::has_no_findings(h.observe([&] { kernel<<<1, 1>>>(out.data()); })));
  EXPECT_THAT(out.to_vector(), testing::ElementsAre(0));
  cases::only_error(h.run({1, 2}, kernel, out.data()), Kind::out_of_bounds);
}

TEST_F(Binding, TheDriverKnowsTheDeviceOfAStream) {
  CUcontext context = nullptr;
  CUdevice device = -1;
  EXPECT_EQ(cuStreamGetCtx(nullptr, &context), CUDA_SUCCESS);
  EXPECT_EQ(cuCtxPushCurrent(context), CUDA_SUCCESS);
  EXPECT_EQ(cuCtxGetDevice(&device), CUDA_SUCCESS);
  EXPECT_EQ(device, 0);
  EXPECT_EQ(cuDeviceGet(&device, 1), CUDA_ERROR_INVALID_DEVICE);
  void* function = nullptr;
#if CUDART_VERSION >= 13000
  EXPECT_CUDA(cudaGetDriverEntryPointByVersion("cuCtxGetDevice", &function, 12000, 0));
#else
  EXPECT_CUDA(cudaGetDriverEntryPoint("cuCtxGetDevice", &function, 0));
#endif
  EXPECT_EQ(function, reinterpret_cast<void*>(&cuCtxGetDevice));
}

TEST_F(Binding, ACallIntoNvccsSharedLibraryIsUnsupported) {
  // The pointer is null because this launch reaches the real GPU, if the machine has one.
  const warpdiff::Finding finding = unsupported_in([&] { launch_in_library(nullptr); });
  EXPECT_THAT(finding.message, HasSubstr("libbuilt_by_nvcc.so"));
  EXPECT_THAT(finding.accesses.at(0), cases::at_line_with("launch_in_library("));
}

TEST_F(Binding, AFunctionThatWarpdiffLacksIsUnsupported) {
  const warpdiff::Finding finding = unsupported_in([] { cudaDestroyTextureObject(1); });
  EXPECT_THAT(finding.message, HasSubstr("`cudaDestroyTextureObject`"));
  EXPECT_THAT(finding.accesses.at(0), cases::at_line_with("cudaDestroyTextureObject("));
  EXPECT_EQ(cudaDestroyTextureObject(1), cudaErrorNotSupported);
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

TEST_F(Binding, TheCallsThatAreLeftOutOfALibraryAreOneFinding) {
  const warpdiff::Finding finding = unsupported_in([] {
    EXPECT_EQ(cublasCscal(nullptr, 1, nullptr, nullptr, 1), CUBLAS_STATUS_SUCCESS);
    EXPECT_EQ(cublasZscal(nullptr, 1, nullptr, nullptr, 1), CUBLAS_STATUS_SUCCESS);
  });
  EXPECT_THAT(finding.message, HasSubstr("`cublasCscal`"));
}
#endif
