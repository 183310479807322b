// Bad accesses that the instrumented kernel reports, with and without the emulator making them too.

#include "../../cases/accesses.hpp"
#include "../../cases/support.hpp"

namespace {

using namespace cases;
using testing::ElementsAre;
using testing::HasSubstr;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

#ifdef WARPDIFF_EMULATOR
constexpr bool on_gpu = false;
#else
constexpr bool on_gpu = true;
#endif

enum class Slip {
  none,
  read_past_buffer,
  write_before_buffer,
  write_far_away,
  into_next_shared,
  before_shared,
  past_dynamic_shared,
  past_variable,
  in_called_function,
  shared_in_called_function,
  null_pointer,
  misaligned_vector,
};

__device__ int counters[8];

__noinline__ __device__ void bump(int* counter) {
  atomicAdd(counter, 1);
}

/// From thread 5 of block 1 on, each thread makes the slip. `one` keeps indices from the optimiser.
template <bool OnBothSides>
__global__ void make_slip(Slip slip, int* data, int* nothing, int one) {
  __shared__ int left[32];
  __shared__ int right[32];
  extern __shared__ int spare[];
  const int own = threadIdx.y * blockDim.x + threadIdx.x;
  left[own] = right[own] = spare[own] = own;
  __syncthreads();
  bump(&left[own]);
  bump(&counters[own % 8]);
  const bool slips = (on_gpu || OnBothSides) && blockIdx.y == 1 && own >= 5;
  switch (slips ? slip : Slip::none) {
    case Slip::read_past_buffer:
      right[own] += static_cast<volatile int*>(data)[59 + own] == one;
      break;
    case Slip::write_before_buffer:
      data[-own] = 1;
      break;
    case Slip::write_far_away:
      data[(one << 28) + own] = 2;
      break;
    case Slip::into_next_shared:
      left[27 + own * one] = 3;
      break;
    case Slip::before_shared:
      right[(4 - own) * one] = 4;
      break;
    case Slip::past_dynamic_shared:
      spare[27 + own * one] = 5;
      break;
    case Slip::past_variable:
      atomicMax(counters + 3 + own * one, 6);
      break;
    case Slip::in_called_function:
      bump(&data[59 + own]);
      break;
    case Slip::shared_in_called_function:
      bump(&spare[995 + own]);
      break;
    case Slip::null_pointer:
      atomicExch(&nothing[own], 7);
      break;
    case Slip::misaligned_vector:
      reinterpret_cast<int2*>(data + one)[own] = make_int2(8, 8);
      break;
    case Slip::none:
      break;
  }
  __syncthreads();
  data[blockIdx.y * 32 + own] = left[own] + right[own] + spare[own];
}

template <bool OnBothSides>
Report run_slip(Slip slip) {
  Harness h;
  auto data = h.buffer("data", counting_up(64));
  return h.run({dim3(1, 2), dim3(4, 8), 32 * sizeof(int)}, make_slip<OnBothSides>, slip,
               data.data(), static_cast<int*>(nullptr), 1);
}

struct Expectation {
  const char* name;
  Slip slip;
  Kind kind;
  const char* access;
  const char* source;
};

const Expectation expectations[] = {
    {"ReadPastBuffer", Slip::read_past_buffer, Kind::out_of_bounds, "read data[64]", "(data)[59"},
    {"WriteBeforeBuffer", Slip::write_before_buffer, Kind::out_of_bounds, "write data[-5]",
     "[-own"},
    {"WriteFarAway", Slip::write_far_away, Kind::out_of_bounds, "write data[268435461]", "<< 28"},
    {"IntoNextShared", Slip::into_next_shared, Kind::out_of_bounds, "write left[32]", "left[27"},
    {"BeforeShared", Slip::before_shared, Kind::out_of_bounds, "write right[-1]", "(4 - own)"},
    {"PastDynamicShared", Slip::past_dynamic_shared, Kind::out_of_bounds, "write spare[32]",
     "spare[27"},
    {"PastVariable", Slip::past_variable, Kind::out_of_bounds, "atomic counters[8]", "atomicMax"},
    {"InCalledFunction", Slip::in_called_function, Kind::out_of_bounds, "atomic data[64]",
     "atomicAdd(counter"},
    {"SharedInCalledFunction", Slip::shared_in_called_function, Kind::out_of_bounds,
     "atomic spare[1000]", "atomicAdd(counter"},
    {"NullPointer", Slip::null_pointer, Kind::invalid_pointer, "atomic", "atomicExch"},
    {"MisalignedVector", Slip::misaligned_vector, Kind::misaligned, "write data[11]", "make_int2"},
};

bool has_gpu_side() {
  const Report report = run_slip<false>(Slip::none);
  return !report.clean() || compared_a_gpu(report);
}

class BadAccess : public testing::TestWithParam<Expectation> {
 protected:
  void SetUp() override {
    if (!has_gpu_side()) {
      GTEST_SKIP() << "needs a GPU or its recordings";
    }
  }
};

TEST_P(BadAccess, IsNamedWhereOnlyTheGpuSlips) {
  const auto finding = only_error(run_slip<false>(GetParam().slip), GetParam().kind);
  const std::string summary = GetParam().access + std::string(" by (0,1,0) (1,1,0)");
  EXPECT_THAT(finding.accesses, ElementsAre(is_access(summary, GetParam().source)));
  EXPECT_EQ(finding.count, 27U);
}

TEST_P(BadAccess, IsTheEmulatorsWhereBothSlip) {
  const auto finding = only_error(run_slip<true>(GetParam().slip), GetParam().kind);
  const warpdiff::Access& access = finding.accesses.at(0);
  const warpdiff::Access on_gpu =
      only_error(run_slip<false>(GetParam().slip), GetParam().kind).accesses.at(0);
  EXPECT_EQ(access.place.line, on_gpu.place.line);
  EXPECT_EQ(access.memory, on_gpu.memory);
  EXPECT_EQ(access.element, on_gpu.element);
  EXPECT_THAT(consequences_of(finding),
              HasSubstr("by block (0,1,0) thread (1,1,0) at bad_access_test.cu:" +
                        std::to_string(access.place.line)));
}

INSTANTIATE_TEST_SUITE_P(Slips, BadAccess, testing::ValuesIn(expectations),
                         [](const auto& each) { return each.param.name; });

TEST(BadAccessFixed, NoSlip) {
  EXPECT_TRUE(has_no_findings(run_slip<false>(Slip::none)));
}

/// The value is dropped, so no output tells of the read.
__global__ void peek(const int* data, int reach) {
#ifndef WARPDIFF_EMULATOR
  asm volatile("{ .reg .b32 t; ld.volatile.u32 t, [%0]; }" ::"l"(data + threadIdx.x + reach));
#endif
}

TEST(BadAccessBug, ReadInInlinePtx) {
  Harness h;
  auto data = h.buffer("data", counting_up(1024));
  const Report sound = h.run({1, 1024}, peek, data.data(), 0);
  ASSERT_TRUE(has_no_findings(sound));
  if (!compared_a_gpu(sound)) {
    GTEST_SKIP() << "needs a GPU or its recordings";
  }
  EXPECT_THAT(only_error(h.run({1, 1024}, peek, data.data(), 1), Kind::out_of_bounds).accesses,
              ElementsAre(is_access("read data[1024] by (0,0,0) (1023,0,0)", "ld.volatile")));

  h.allow(Kind::out_of_bounds, data);
  EXPECT_TRUE(has_no_findings(h.run({1, 1024}, peek, data.data(), 1)));
}

__global__ void trap_in_one_thread() {
  if (on_gpu && blockIdx.x == 2 && threadIdx.x == 9) {
    __trap();
  }
}

TEST(BadAccessBug, TrapOnTheGpuAlone) {
  if (!has_gpu_side()) {
    GTEST_SKIP() << "needs a GPU or its recordings";
  }
  Harness h;
  EXPECT_THAT(only_error(h.run({3, 32}, trap_in_one_thread), Kind::error_mismatch).accesses,
              ElementsAre(is_access("execute by (2,0,0) (9,0,0)", "__trap()")));
}

__global__ void mark_row(char* image, int row, int width) {
  const int start = row * width;
  image[start] = 1;
}

TEST(BadAccessBug, IndexThatOverflows) {
  Harness h;
  auto image = h.buffer("image", std::vector<char>(64));
  only_bad_access(h.run({1, 1}, mark_row, image.data(), 32768, 65536), Kind::out_of_bounds);
}

/// Reads one element too far on the GPU alone, if `slip` is 1.
__device__ int read_at(const volatile int* data, int index, int slip) {
  return data[index + (on_gpu ? slip : 0)];
}

void expect_slip_found(const Report& report) {
  if (report.clean() && !compared_a_gpu(report)) {
    GTEST_SKIP() << "needs a GPU or its recordings";
  }
  EXPECT_THAT(only_error(report, Kind::out_of_bounds).accesses,
              ElementsAre(is_access("read data[24] by (0,0,0) (0,0,0)", "data[index + ")));
}

/// This kernel uses nearly all the registers that a full multiprocessor allows.
__global__ void hold_many_values(int* data, int slip) {
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    int values[24];
    for (int index = 0; index < 24; ++index) {
      values[index] = read_at(data, index, slip);
    }
    for (int index = 0; index < 24; ++index) {
      static_cast<volatile int*>(data)[index] = values[23 - index];
    }
  }
}

TEST(BadAccessBug, InACooperativeGridThatFillsTheGpu) {
  Harness h;
  auto buffer = h.buffer("data", counting_up(24));
  expect_slip_found(h.observe([&] {
    int each = 0;
    int multiprocessors = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, hold_many_values, 256, 0);
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    int* data = buffer.data();
    int slip = 1;
    void* arguments[] = {&data, &slip};
    cudaLaunchCooperativeKernel(reinterpret_cast<void*>(hold_many_values), each * multiprocessors,
                                256, arguments);
  }));
}

__noinline__ __device__ int descend(const int* data, int depth, int slip) {
  return depth == 0 ? 0 : read_at(data, 23, slip) ^ (descend(data, depth - 1, slip) / 2 + depth);
}

/// This kernel's frame takes all the stack that CUDA gives it, which leaves none for a call.
__global__ void fill_the_stack(int* data, int depth, int slip) {
  volatile int frame[512];
  frame[depth] = read_at(data, 23, slip);
  data[0] = depth == 0 ? frame[0] : descend(data, depth, slip);
}

__global__ void recurse(int* data, int depth, int slip) {
  data[0] = descend(data, depth, slip);
}

TEST(BadAccessBug, WhereTheStackIsNearlyFull) {
  Harness h;
  auto data = h.buffer("data", counting_up(24));
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, fill_the_stack, data.data(), 0, 0)));
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, recurse, data.data(), 20, 0)));
  expect_slip_found(h.run({1, 1}, fill_the_stack, data.data(), 0, 1));
}

}  // namespace
