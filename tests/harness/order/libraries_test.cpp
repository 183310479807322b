// cuBLAS and cuRAND.

#include <cublas_v2.h>
#include <curand.h>

#include <cmath>
#include <vector>

#include "support.hpp"

namespace order {
namespace {

using cases::only_error;
using runtime::fetch;
using testing::ElementsAre;
using warpdiff::Kind;

#define EXPECT_BLAS(call) EXPECT_EQ((call), CUBLAS_STATUS_SUCCESS)

template <class T>
T* upload(const std::vector<T>& values) {
  T* device = Resources::device<T>(values.size());
  copy(device, values.data(), values.size(), nullptr);
  EXPECT_CUDA(cudaDeviceSynchronize());
  return device;
}

/// Checks code that has a handle.
template <class Code>
warpdiff::Report with_handle(Code code) {
  return runtime::emulator_alone().observe([&] {
    const Resources resources;
    cublasHandle_t handle = nullptr;
    EXPECT_BLAS(cublasCreate(&handle));
    code(handle);
    (void)cublasDestroy(handle);
  });
}

constexpr float one = 1;
constexpr float zero = 0;

TEST(Cublas, MultipliesMatricesInColumnOrder) {
  EXPECT_TRUE(cases::has_no_findings(with_handle([](cublasHandle_t handle) {
    // The third row of `a` is padding.
    const float* a = upload<float>({1, 2, 99, 3, 4, 99});
    const float* b = upload<float>({5, 6, 7, 8});
    float* c = nullptr;
    EXPECT_CUDA(cudaMalloc(&c, 4 * sizeof(float)));
    EXPECT_BLAS(
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, a, 3, b, 2, &zero, c, 2));
    EXPECT_THAT(fetch(c, 4), ElementsAre(23, 34, 31, 46));
    EXPECT_BLAS(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 2, &one, a, CUDA_R_32F, 3, b,
                             CUDA_R_32F, 2, &one, c, CUDA_R_32F, 2, CUBLAS_COMPUTE_32F,
                             CUBLAS_GEMM_DEFAULT));
    EXPECT_THAT(fetch(c, 4), ElementsAre(40, 73, 54, 99));
    EXPECT_BLAS(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &one, a, 1, 3,
                                          b, 2, 2, &zero, c, 1, 1, 2));
    EXPECT_THAT(fetch(c, 2), ElementsAre(17, 53));
    EXPECT_BLAS(cublasSgemv(handle, CUBLAS_OP_N, 2, 2, &one, a, 3, b, 2, &zero, c, 1));
    EXPECT_THAT(fetch(c, 2), ElementsAre(26, 38));
  })));
}

TEST(Cublas, GivesScalarsToTheHostOrTheDevice) {
  EXPECT_TRUE(cases::has_no_findings(with_handle([](cublasHandle_t handle) {
    double* x = upload<double>({3, -4});
    double* y = upload<double>({1, 1});
    double norm = 0;
    int largest = 0;
    EXPECT_BLAS(cublasDnrm2(handle, 2, x, 1, &norm));
    EXPECT_BLAS(cublasIdamax(handle, 2, x, 1, &largest));
    EXPECT_EQ(norm, 5);
    EXPECT_EQ(largest, 2);
    double* dot = upload<double>({0});
    EXPECT_BLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    EXPECT_BLAS(cublasDdot(handle, 2, x, 1, y, 1, dot));
    EXPECT_BLAS(cublasDaxpy(handle, 2, dot, x, 1, y, 1));
    EXPECT_THAT(fetch(y, 2), ElementsAre(-2, 5));
  })));
}

TEST(Cublas, HasBounds) {
  only_error(with_handle([](cublasHandle_t handle) {
               (void)cublasSscal(handle, 3, &one, upload<float>({1, 2, 3, 4}), 2);
             }),
             Kind::out_of_bounds);
}

TEST(Cublas, IsOrderedByItsStream) {
  const auto scale_and_fetch = [](bool waits) {
    return with_handle([waits](cublasHandle_t handle) {
      float* x = upload<float>({1, 2});
      cudaStream_t stream = Resources::stream();
      EXPECT_BLAS(cublasSetStream(handle, stream));
      EXPECT_BLAS(cublasSscal(handle, 2, &zero, x, 1));
      EXPECT_CUDA(waits ? cudaStreamSynchronize(stream) : cudaSuccess);
      fetch(x, 2);
    });
  };
  EXPECT_TRUE(cases::has_no_findings(scale_and_fetch(true)));
  EXPECT_THAT(only_error(scale_and_fetch(false), Kind::data_race).message,
              testing::HasSubstr("cublasSscal"));
}

TEST(Curand, FollowsItsSeedAndItsDistribution) {
  EXPECT_TRUE(cases::has_no_findings(with_handle([](cublasHandle_t /*handle*/) {
    constexpr std::size_t count = 4096;
    const auto draw = [](unsigned seed) {
      curandGenerator_t generator = nullptr;
      auto* values = Resources::device<float>(count);
      EXPECT_EQ(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT), 0);
      EXPECT_EQ(curandSetPseudoRandomGeneratorSeed(generator, seed), 0);
      EXPECT_EQ(curandGenerateUniform(generator, values, count), 0);
      EXPECT_EQ(curandDestroyGenerator(generator), 0);
      return fetch(values, count);
    };
    const std::vector<float> values = draw(1);
    EXPECT_EQ(values, draw(1));
    EXPECT_NE(values, draw(2));
    EXPECT_THAT(values, testing::Each(testing::AllOf(testing::Gt(0), testing::Le(1))));
    EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / count, 0.5, 0.02);
  })));
}

}  // namespace
}  // namespace order
