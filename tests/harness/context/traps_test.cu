// The optimiser, the linker and the hardware must neither hide a bug nor cause a false finding.

#include <cstring>
#include <new>

#include "../../cases/accesses.hpp"

/// Has external linkage, and the host program calls it too.
inline __host__ __device__ __noinline__ int element_of(const int* values, int index) {
  return values[index];
}

namespace {

using namespace cases;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

__global__ void pass_through_a_shared_scalar(unsigned* out) {
  __shared__ unsigned latest;
  latest = threadIdx.x;
  out[threadIdx.x] = latest;
}

TEST(Optimiser, KeepsARacySharedScalar) {
  Harness h;
  auto out = h.buffer<unsigned>("out", 32);
  const Report report = h.run({1, 32}, pass_through_a_shared_scalar, out.data());
  ASSERT_TRUE(report.has(Kind::data_race)) << report;
  EXPECT_THAT(report.findings().front().accesses,
              Contains(is_access("write latest", "latest = threadIdx.x")));
}

__global__ void sum_two_of_a_quad(const float* in, float* out) {
  const float4 quad = *reinterpret_cast<const float4*>(in);
  *out = quad.x + quad.w;
}

TEST(Optimiser, KeepsTheAlignmentOfALoadThatItSplits) {
  Harness h;
  auto in = h.buffer("in", counting_up<float>(8));
  auto out = h.buffer<float>("out", 1);
  EXPECT_THAT(
      only_error(h.run({1, 1}, sum_two_of_a_quad, in.data() + 2, out.data()), Kind::misaligned)
          .accesses,
      ElementsAre(is_access("in[2]", "const float4 quad")));
}

__global__ void copy_a_returned_quad(const float* in, float4* out) {
  *out = __ldg(reinterpret_cast<const float4*>(in));
}

TEST(Optimiser, KeepsTheAlignmentOfAReturnedVector) {
  Harness h;
  auto in = h.buffer("in", counting_up<float>(8));
  auto out = h.buffer<float4>("out", 1);
  EXPECT_THAT(
      only_error(h.run({1, 1}, copy_a_returned_quad, in.data() + 2, out.data()), Kind::misaligned)
          .accesses,
      ElementsAre(at_line_with("__ldg(")));
}

__global__ void read_a_local_array(int* out, int index) {
  const int own[4] = {1, 1, 1, 1};
  *out = own[index];
}

TEST(Optimiser, KeepsTheReadOfALocalArray) {
  Harness h;
  auto out = h.buffer<int>("out", 1);
  EXPECT_THAT(
      only_error(h.run({1, 1}, read_a_local_array, out.data(), 4), Kind::out_of_bounds).accesses,
      ElementsAre(
          AllOf(at_line_with("own[index]"), testing::Field(&warpdiff::Access::element, 4))));
}

/// Tempts the optimiser to give each arm of the first `if` its own copy of the barrier.
__global__ void branch_around_a_barrier(int* out) {
  __shared__ int tile[64];
  const bool is_odd = threadIdx.x % 2 != 0;
  if (is_odd) {
    tile[threadIdx.x] = 1;
  }
  __syncthreads();
  if (is_odd) {
    out[threadIdx.x] = tile[64 - threadIdx.x];
  } else {
    out[threadIdx.x] = 1;
  }
}

TEST(Optimiser, MakesNoDivergenceByCloningABarrier) {
  Harness h;
  auto out = h.buffer<int>("out", 64);
  EXPECT_TRUE(has_no_findings(h.run({1, 64}, branch_around_a_barrier, out.data())));
}

/// Tempts the optimiser to merge the two barriers into one call.
__global__ void wait_in_both_arms(int* out) {
  if (threadIdx.x < 32) {
    out[threadIdx.x] = 1;
    __syncthreads();  // first arm
  } else {
    out[threadIdx.x] = 2;
    __syncthreads();  // second arm
  }
}

TEST(Optimiser, HidesNoDivergenceByMergingBarriers) {
  Harness h;
  auto out = h.buffer<int>("out", 64);
  EXPECT_THAT(
      only_error(h.run({1, 64}, wait_in_both_arms, out.data()), Kind::barrier_divergence).accesses,
      ElementsAre(at_line_with("first arm"), at_line_with("second arm")));
}

struct Triple {
  int x, y, z;
};

__device__ Triple triple_of(int value) {
  return {value, value, value};
}

/// The callee builds its result in place, where GCC gives the stores no hook.
__global__ void construct_from_an_indirect_call(Triple* out) {
  Triple (*volatile make)(int) = triple_of;
  new (out) Triple(make(static_cast<int>(threadIdx.x)));
}

TEST(Optimiser, CannotPassOffAWriteWithNoHookAsChecked) {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  Harness h(options);
  auto out = h.buffer<Triple>("out", 1);
  const Report report = h.run({1, 2}, construct_from_an_indirect_call, out.data());
  only_error(report, Kind::data_race);
}

__global__ void call_the_hosts_helper(const int* in, int* out) {
  *out = element_of(in, 4);
}

TEST(Linker, KeepsTheChecksInAHelperThatTheHostAlsoCalls) {
  const std::vector<int> values = counting_up(4);
  EXPECT_EQ(element_of(values.data(), 3), 3);
  Harness h;
  auto in = h.buffer("in", values);
  auto out = h.buffer<int>("out", 1);
  EXPECT_THAT(
      only_error(h.run({1, 1}, call_the_hosts_helper, in.data(), out.data()), Kind::out_of_bounds)
          .accesses,
      ElementsAre(is_access("read in[4]", "return values[index]")));
}

/// memory_test.cu has a kernel of the same name, in its own anonymous namespace.
__global__ void name_own_file(char* initial) {
  *initial = 't';
}

TEST(AnonymousNamespace, KeepsThisFilesKernelApart) {
  Harness h;
  auto initial = h.buffer<char>("initial", 1);
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, name_own_file, initial.data())));
  EXPECT_THAT(initial.to_vector(), ElementsAre('t'));
}

struct Padded {
  char tag;
  int value;
};

struct CopyPadded {
  char tag;
  const Padded* in;
  Padded* out;

  __host__ __device__ void operator()() const {
    out[0] = in[0];
    out[1] = Padded{tag, 2};
  }
};

Report copy_with_padding_of(int byte, const warpdiff::Options& options) {
  Harness h(options);
  std::vector<Padded> values(1);
  std::memset(values.data(), byte, sizeof(Padded));
  values[0].tag = 'a';
  values[0].value = 1;
  auto in = h.buffer("in", values);
  auto out = h.buffer<Padded>("out", 2);
  CopyPadded functor;
  std::memset(&functor, byte, sizeof functor);
  functor.tag = 'b';
  functor.in = in.data();
  functor.out = out.data();
  return h.run({1, 1}, functor);
}

TEST(Padding, IsNeitherComparedNorPartOfARecordingsKey) {
  warpdiff::Options options;
  const Report first = copy_with_padding_of(0x11, options);
  EXPECT_TRUE(has_no_findings(first));
  if (options.gpu == warpdiff::GpuMode::record) {
    options.gpu = warpdiff::GpuMode::replay;
  }
  const Report second = copy_with_padding_of(0x22, options);
  EXPECT_TRUE(has_no_findings(second));
  EXPECT_EQ(compared_a_gpu(second), compared_a_gpu(first));
}

__global__ void write_even_elements(int* out) {
  out[2 * threadIdx.x] = 1;
}

TEST(UnwrittenOutput, IsAWarningUnlessTheBufferIsPartial) {
  Harness h;
  auto out = h.buffer<int>("out", 6);
  EXPECT_THAT(
      only_warning(h.run({1, 3}, write_even_elements, out.data()), Kind::unwritten_output).message,
      HasSubstr("never written: 1, 3, 5"));
  out = h.buffer<int>("out", 6).partial();
  EXPECT_TRUE(has_no_findings(h.run({1, 3}, write_even_elements, out.data())));
}

__global__ void copy_from_shared(unsigned* out, bool sets_it) {
  __shared__ volatile unsigned tile[32];
  if (sets_it) {
    tile[threadIdx.x] = 7;
  }
  out[blockIdx.x * blockDim.x + threadIdx.x] = tile[threadIdx.x];
}

TEST(SharedMemory, HoldsPoisonAndNotTheLastLaunchsAnswer) {
  Harness h;
  auto out = h.buffer<unsigned>("out", 512 * 32);
  ASSERT_TRUE(has_no_findings(h.run({512, 32}, copy_from_shared, out.data(), true)));
  EXPECT_TRUE(h.run({512, 32}, copy_from_shared, out.data(), false).has(Kind::uninitialized_read));
  EXPECT_THAT(out.to_vector(), Each(0xcdcdcdcd));
}

__shared__ int at_namespace_scope[32];

/// Passes a value to the mirror thread through each form of shared memory in turn.
__global__ void mirror_through_each_form(int* out, int barriers) {
  __shared__ alignas(16) int aligned[32];
  extern int __shared__ sized_at_launch[];
  const auto inside_a_lambda = []() -> int* {
    __shared__ int of_the_lambda[32];
    return of_the_lambda;
  };
  int* const forms[] = {aligned, sized_at_launch, at_namespace_scope, inside_a_lambda()};
  int value = blockIdx.x * 32 + threadIdx.x;
  for (int index = 0; index < 4; ++index) {
    forms[index][threadIdx.x] = value;
    if ((barriers >> index & 1) != 0) {
      __syncthreads();
    }
    value = forms[index][31 - threadIdx.x];
  }
  out[blockIdx.x * 32 + threadIdx.x] = value;
}

TEST(SharedMemory, OfEveryFormAgreesWithTheGpuAndIsCheckedForRaces) {
  Harness h;
  auto out = h.buffer<int>("out", 64);
  const auto run = [&](int barriers) {
    out.assign(std::vector<int>(64));
    return h.run({2, 32, 32 * sizeof(int)}, mirror_through_each_form, out.data(), barriers);
  };
  EXPECT_TRUE(has_no_findings(run(0b1111)));
  EXPECT_EQ(out.to_vector(), counting_up(64));
  const auto racy_memory = [&](int barriers) {
    return only_error(run(barriers), Kind::data_race).accesses.at(0).memory;
  };
  EXPECT_EQ(racy_memory(0b1110), "aligned");
  EXPECT_EQ(racy_memory(0b1101), "sized_at_launch");
  EXPECT_EQ(racy_memory(0b1011), "at_namespace_scope");
  EXPECT_EQ(racy_memory(0b0111), "of_the_lambda");
}

__global__ void number_in_three_dimensions(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int index = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[index] = index;
}

TEST(ThreeDimensions, NumberEveryThreadAndNameTheOneAtFault) {
  const warpdiff::Launch shape{{2, 3, 4}, {5, 3, 2}};
  Harness h;
  auto out = h.buffer<int>("out", 720);
  EXPECT_TRUE(has_no_findings(h.run(shape, number_in_three_dimensions, out.data())));
  EXPECT_EQ(out.to_vector(), counting_up(720));
  out = h.buffer<int>("out", 719);
  EXPECT_THAT(only_error(h.run(shape, number_in_three_dimensions, out.data()), Kind::out_of_bounds)
                  .accesses,
              ElementsAre(is_access("write out[719] by (1,2,3) (4,2,1)", "out[index] = index")));
}

__global__ void pass_along_at_counting_barriers(int* out) {
  __shared__ int passed;
  const auto pass_from = [&](unsigned thread, int value) {
    if (threadIdx.x == thread) {
      passed += value;
    }
  };
  if (threadIdx.x == 0) {
    passed = 0;
  }
  pass_from(40, __syncthreads_count(threadIdx.x % 3 == 0));
  pass_from(1, 100 * (__syncthreads_and(threadIdx.x < 70) != 0));
  pass_from(69, 1000 * (__syncthreads_or(threadIdx.x == 33) != 0));
  if (threadIdx.x == 69) {
    *out = passed;
  }
}

TEST(CountingBarriers, GiveTheirResultAndOrderMemory) {
  Harness h;
  auto out = h.buffer<int>("out", 1);
  EXPECT_TRUE(has_no_findings(h.run({1, 70}, pass_along_at_counting_barriers, out.data())));
  EXPECT_THAT(out.to_vector(), ElementsAre(1124));
}

__global__ void greet(int* out) {
  printf("%s from %u, %.1f\n", "hello", threadIdx.x, 0.5);
  *out = 1;
}

TEST(Printf, PrintsOnceHoweverOftenTheLaunchIsRun) {
  Harness h;
  auto out = h.buffer<int>("out", 1);
  testing::internal::CaptureStdout();
  const Report report = h.run({1, 1}, greet, out.data());
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "hello from 0, 0.5\n");
  EXPECT_TRUE(has_no_findings(report));
}

}  // namespace
