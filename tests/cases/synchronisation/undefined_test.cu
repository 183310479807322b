// Undefined behaviour: arithmetic, overruns that stay in mapped memory, and pointers that lapse.

#include <climits>
#include <cmath>
#include <cstring>
#include <new>

#include "../support.hpp"
#include "sweep.hpp"

namespace cases {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using warpdiff::Finding;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Operation;
using warpdiff::Report;

/// Runs a kernel, whose first parameter is an output for each thread, and gives `check` its error.
template <auto Pick = only_error, class Check, class Out, class... Parameters, class... Arguments>
void sweep_bug(Kind kind, Check check, const warpdiff::Launch& launch,
               void (*kernel)(Out*, Parameters...), Arguments... arguments) {
  sweep([&](Harness& h) {
    auto out = h.buffer("out", std::vector<Out>(launch.grid.x * launch.block.x));
    Report report = h.run(launch, kernel, out.data(), arguments...);
    check(Pick(report, kind));
    return report;
  });
}

template <class Out, class... Parameters, class... Arguments>
void sweep_clean(Out last_output, const warpdiff::Launch& launch,
                 void (*kernel)(Out*, Parameters...), Arguments... arguments) {
  sweep([&](Harness& h) {
    auto out = h.buffer("out", std::vector<Out>(launch.grid.x * launch.block.x));
    Report report = h.run(launch, kernel, out.data(), arguments...);
    EXPECT_TRUE(has_no_findings(report));
    EXPECT_EQ(out.to_vector().back(), last_output);
    return report;
  });
}

template <class Index>
__global__ void mark_row(char* image, int row, int width) {
  const Index start = static_cast<Index>(row) * width;
  image[start] = 1;
}

TEST(IndexBug, ProductOverflows) {
  sweep(
      [](Harness& h) {
        auto image = h.buffer<char>("image", (std::size_t{1} << 31) + 1).partial();
        Report report = h.run({1, 1}, mark_row<int>, image.data(), 32768, 65536);
        const Finding overrun = only_error(report, Kind::out_of_bounds);
        EXPECT_THAT(overrun.accesses, ElementsAre(access(Operation::write, "image[start]"),
                                                  at_line_with("(row) * width")));
        EXPECT_EQ(element_of(overrun.accesses.at(0)), "image[-2147483648]");
        EXPECT_THAT(overrun.cause,
                    HasSubstr(":" + std::to_string(overrun.accesses.at(1).place.line)));
        return report;
      },
      without_gpu());
}

TEST(IndexFixed, ProductOverflows) {
  sweep(
      [](Harness& h) {
        auto image = h.buffer<char>("image", (std::size_t{1} << 31) + 1).partial();
        Report report = h.run({1, 1}, mark_row<std::size_t>, image.data(), 32768, 65536);
        EXPECT_TRUE(has_no_findings(report));
        EXPECT_THAT(image.to_vector(image.size() - 1, 1), ElementsAre(1));
        return report;
      },
      without_gpu());
}

template <class To, class From>
__global__ void convert(To* out, From value) {
  *out = static_cast<To>(value);
}

template <class T>
__global__ void shift_left(T* out, T value, int count) {
  *out = value << count;
}

template <class T>
__global__ void shift_right(T* out, T value, int count) {
  *out = value >> count;
}

template <class T>
__global__ void divide(T* out, T dividend, T divisor) {
  *out = dividend / divisor;
}

template <class T>
__global__ void take_remainder(T* out, T dividend, T divisor) {
  *out = dividend % divisor;
}

/// `claim` is what the finding must say, and `on_gpu` what a GPU must then compute.
template <class T, class... Operands>
void expect_undefined(const char* claim, T on_gpu, void (*kernel)(T*, Operands...),
                      Operands... operands) {
  sweep([&](Harness& h) {
    auto out = h.buffer("out", std::vector<T>{1});
    Report report = h.run({1, 1}, kernel, out.data(), operands...);
    const Finding finding = only_error(report, Kind::undefined_arithmetic);
    EXPECT_THAT(finding.accesses, ElementsAre(at_line_with("*out = ")));
    EXPECT_THAT(finding.details, Contains(HasSubstr(claim)));
    if (compared_a_gpu(report)) {
      EXPECT_EQ(out.to_vector()[0], on_gpu) << claim;
    }
    return report;
  });
}

TEST(ArithmeticBug, FloatOutOfRange) {
  expect_undefined("CPU computes -2147483648; the GPU computes 2147483647", INT_MAX,
                   convert<int, float>, 3e9F);
  expect_undefined("CPU computes 4294967295; the GPU computes 0", 0U, convert<unsigned, float>,
                   -1.0F);
  expect_undefined("CPU computes 56; the GPU computes 0", std::uint8_t{0},
                   convert<std::uint8_t, float>, -200.0F);
  expect_undefined("CPU computes 0; the GPU computes -1", short{-1}, convert<short, float>, 3e9F);
  expect_undefined("CPU computes 0; the GPU computes 18446744073709551615", ULLONG_MAX,
                   convert<unsigned long long, double>, 3e19);
}

TEST(ArithmeticBug, NanToInteger) {
  const char* claim = "the GPU computes 0 from a float, or -2147483648 from a double";
  expect_undefined(claim, 0, convert<int, float>, std::nanf(""));
  expect_undefined(claim, INT_MIN, convert<int, double>, std::nan(""));
  expect_undefined("the GPU computes -9223372036854775808", LLONG_MIN, convert<long long, float>,
                   std::nanf(""));
}

TEST(ArithmeticBug, ShiftByTheWidthOrMore) {
  expect_undefined("CPU shifts by 0; the GPU shifts every bit out, and computes 0", 0U,
                   shift_left<unsigned>, 1U, 32);
  expect_undefined("or -1 to the right", -1LL, shift_right<long long>, -5LL, 65);
  expect_undefined("CPU shifts by 31; the GPU shifts every bit out", 0, shift_left<int>, 1, -1);
}

TEST(ArithmeticBug, Division) {
  expect_undefined("CPU traps; the GPU computes the quotient -1,", -1, divide<int>, 7, 0);
  expect_undefined("as the remainder -1 or 7", -1, take_remainder<int>, 7, 0);
  expect_undefined("the quotient 4294967295,", 4294967295LL, divide<long long>, 7LL, 0LL);
  expect_undefined("the quotient -2147483648", INT_MIN, divide<int>, INT_MIN, -1);
}

TEST(ArithmeticFixed, AtTheEdgeOfEachRange) {
  sweep_clean(INT_MIN, {1, 1}, convert<int, float>, -2147483648.0F);
  sweep_clean(0U, {1, 1}, convert<unsigned, float>, -0.9F);
  sweep_clean(INT_MIN, {1, 1}, shift_left<int>, 1, 31);
  sweep_clean(-2, {1, 1}, shift_left<int>, -1, 1);
  sweep_clean(INT_MAX, {1, 1}, divide<int>, -INT_MAX, -1);
}

__global__ void read_next_shared(int* out, unsigned wrap) {
  __shared__ int first[32];
  __shared__ int second[32];
  first[threadIdx.x] = 1;
  second[threadIdx.x] = 2;
  __syncthreads();
  out[threadIdx.x] = first[(threadIdx.x + 1) % wrap] + second[0];
}

/// Checks that thread 31 alone overruns.
auto overruns(const char* line, const char* element) {
  return [=](const Finding& finding) {
    ASSERT_THAT(finding.accesses, ElementsAre(at_line_with(line)));
    EXPECT_EQ(element_of(finding.accesses[0]), element);
    EXPECT_EQ(finding.accesses[0].thread.x, 31U);
    EXPECT_EQ(finding.count, 1U);
  };
}

TEST(OverrunBug, SharedArray) {
  sweep_bug<only_bad_access>(Kind::out_of_bounds, overruns("% wrap", "first[32]"), {1, 32},
                             read_next_shared, 33U);
}

TEST(OverrunFixed, SharedArray) {
  sweep_clean(3, {1, 32}, read_next_shared, 32U);
}

__global__ void stage_in_dynamic_shared(int* out) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = 5;
  out[threadIdx.x] = staged[threadIdx.x];
}

TEST(OverrunBug, DynamicSharedMemory) {
  sweep_bug<only_bad_access>(Kind::out_of_bounds, overruns("] = 5", "staged[31]"),
                             {1, 32, 31 * sizeof(int)}, stage_in_dynamic_shared);
}

TEST(OverrunFixed, DynamicSharedMemory) {
  sweep_clean(5, {1, 32, 32 * sizeof(int)}, stage_in_dynamic_shared);
}

__global__ void index_local_array(int* out, unsigned last) {
  int counts[4] = {};
  counts[threadIdx.x == 31 ? last : 0] = 6;
  out[threadIdx.x] = counts[3];
}

TEST(OverrunBug, LocalArrayByIndex) {
  sweep_bug(Kind::out_of_bounds, overruns("] = 6", "counts[4]"), {1, 32}, index_local_array, 4U);
}

TEST(OverrunFixed, LocalArrayByIndex) {
  sweep_clean(6, {1, 32}, index_local_array, 3U);
}

__device__ void fill(int* values, unsigned count) {
  for (unsigned index = 0; index < count; ++index) {
    values[index] = 7;
  }
}

__global__ void fill_local_array(int* out, unsigned count) {
  int values[4];
  fill(values, threadIdx.x == 31 ? count : 4);
  out[threadIdx.x] = values[threadIdx.x % 4];
}

TEST(OverrunBug, LocalArrayThroughAPointer) {
  const auto check = [](const Finding& finding) {
    ASSERT_THAT(finding.accesses, ElementsAre(access(Operation::write, "values[index] = 7")));
    EXPECT_EQ(finding.accesses[0].thread.x, 31U);
  };
  sweep_bug(Kind::out_of_bounds, check, {1, 32}, fill_local_array, 5U);
}

TEST(OverrunFixed, LocalArrayThroughAPointer) {
  sweep_clean(7, {1, 32}, fill_local_array, 4U);
}

__device__ __noinline__ int descend(int depth) {
  volatile int frame[16];
  frame[depth % 16] = depth;
  const int below = depth == 0 ? 0 : descend(depth - 1);
  return below + frame[depth % 16];
}

__global__ void recurse(int* out, int depth) {
  out[threadIdx.x] = descend(threadIdx.x == 2 ? depth : 1);
}

TEST(RecursionBug, PastTheStack) {
  const auto check = [](const Finding& finding) {
    EXPECT_THAT(finding.accesses.at(0).place.function, HasSubstr("descend"));
    EXPECT_EQ(finding.accesses.at(0).thread.x, 2U);
    EXPECT_THAT(finding.message, HasSubstr("bytes of stack"));
  };
  sweep_bug(Kind::stack_overflow, check, {1, 3}, recurse, 40);
}

TEST(RecursionFixed, WithinTheStack) {
  sweep_clean(10, {1, 3}, recurse, 4);
}

struct Shape {
  __host__ __device__ virtual int corners() const { return 4; }
};

/// Holds an object's bytes, which a buffer or a parameter may not do under their own type.
struct ShapeBytes {
  const void* table;
};

__global__ void count_corners(int* out, ShapeBytes bytes, bool rebuild) {
  const Shape* volatile shape = rebuild ? new (&bytes) Shape : reinterpret_cast<Shape*>(&bytes);
  *out = shape->corners();
}

ShapeBytes built_on_the_host() {
  const Shape shape;
  ShapeBytes bytes{};
  std::memcpy(&bytes, static_cast<const void*>(&shape), sizeof bytes);
  return bytes;
}

auto follows_pointer(const char* line, const char* into) {
  return [=](const Finding& finding) {
    EXPECT_THAT(finding.accesses, ElementsAre(at_line_with(line)));
    EXPECT_THAT(finding.message, HasSubstr(into));
  };
}

TEST(HostObjectBug, VirtualCall) {
  sweep_bug<only_bad_access>(Kind::invalid_pointer, follows_pointer("shape->corners()", "host"),
                             {1, 1}, count_corners, built_on_the_host(), false);
}

TEST(HostObjectFixed, VirtualCall) {
  sweep_clean(4, {1, 1}, count_corners, built_on_the_host(), true);
}

__host__ __device__ int twice(int value) {
  return 2 * value;
}

__global__ void apply(int* out, int (*function)(int)) {
  int (*volatile chosen)(int) = function != nullptr ? function : twice;
  *out = chosen(4);
}

TEST(HostObjectBug, FunctionPointer) {
  sweep_bug(Kind::invalid_pointer, follows_pointer("chosen(4)", "host"), {1, 1}, apply, &twice);
}

TEST(HostObjectFixed, FunctionPointer) {
  sweep_clean(8, {1, 1}, apply, nullptr);
}

__global__ void copy_first(int* out, const int* in) {
  *out = *in;
}

TEST(LifetimeBug, ReleasedBuffer) {
  sweep([](Harness& h) {
    auto out = h.buffer<int>("out", 1);
    const int* released = h.buffer("in", scattered(1)).data();
    Report report = h.run({1, 1}, copy_first, out.data(), released);
    follows_pointer("*out = *in", "`in`")(only_bad_access(report, Kind::invalid_pointer));
    return report;
  });
}

TEST(LifetimeFixed, ReleasedBuffer) {
  sweep([](Harness& h) {
    auto out = h.buffer<int>("out", 1);
    auto in = h.buffer("in", scattered(1));
    Report report = h.run({1, 1}, copy_first, out.data(), in.data());
    EXPECT_TRUE(has_no_findings(report));
    return report;
  });
}

__global__ void lend_to_a_thread(int* out, bool lends_local) {
  __shared__ int* lent;
  __shared__ int common;
  int local = 9;
  if (threadIdx.x == 0) {
    common = local;
    lent = lends_local ? &local : &common;
  }
  __syncthreads();
  out[threadIdx.x] = *lent;
  __syncthreads();
}

TEST(LifetimeBug, AnotherThreadsLocal) {
  sweep_bug(Kind::invalid_pointer, follows_pointer("= *lent", "another thread's local"), {1, 2},
            lend_to_a_thread, true);
}

TEST(LifetimeFixed, AnotherThreadsLocal) {
  sweep_clean(9, {1, 2}, lend_to_a_thread, false);
}

__device__ int* volatile posted;

__global__ void lend_to_a_block(int* out, bool lends_shared) {
  __shared__ int own;
  if (blockIdx.x == 0) {
    own = out[0] = 9;
    __threadfence();
    posted = lends_shared ? &own : out;
    return;
  }
  while (posted == nullptr) {
  }
  __threadfence();
  out[1] = *posted;
  posted = nullptr;
}

TEST(LifetimeBug, AnotherBlocksSharedMemory) {
  sweep_bug(Kind::invalid_pointer, follows_pointer("= *posted", "another block's shared"), {2, 1},
            lend_to_a_block, true);
}

TEST(LifetimeFixed, AnotherBlocksSharedMemory) {
  sweep_clean(9, {2, 1}, lend_to_a_block, false);
}

}  // namespace
}  // namespace cases
