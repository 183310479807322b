// Pointers that lead nowhere, indices that go too far, and memory that nobody set.

#include "../accesses.hpp"
#include "../support.hpp"

namespace {

using namespace cases;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using warpdiff::Harness;
using warpdiff::is_clean;
using warpdiff::Kind;
using warpdiff::Report;

struct Fill {
  int* out;
  int size;

  WARPDIFF_HD void operator()() const {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < size) {
      out[index] = 7;
    }
  }
};

TEST(PointerBug, Null) {
  Harness h;
  const Report report = h.run({2, 32}, Fill{nullptr, 64});
  const auto finding = only_bad_access(report, Kind::invalid_pointer);
  EXPECT_THAT(finding.message, HasSubstr("null pointer"));
  EXPECT_THAT(finding.accesses, ElementsAre(is_access("write by (0,0,0) (0,0,0)", "out[index]")));
  EXPECT_EQ(finding.count, 64U);
  EXPECT_TRUE(gpu_said(report, "(700)"));
}

TEST(PointerBug, Garbage) {
  Harness h;
  const Report report = h.run({2, 32}, Fill{reinterpret_cast<int*>(0x4eadbeef0000), 40});
  const auto finding = only_bad_access(report, Kind::invalid_pointer);
  EXPECT_THAT(finding.message, HasSubstr("0x4eadbeef0000, which was never allocated"));
  EXPECT_THAT(finding.accesses, ElementsAre(is_access("write by (0,0,0) (0,0,0)", "out[index]")));
  EXPECT_EQ(finding.count, 40U);
  EXPECT_TRUE(gpu_said(report, "(700)"));
}

struct FillFirstRow {
  int* const* table;

  WARPDIFF_HD void operator()() const { table[0][threadIdx.x] = 7; }
};

TEST(PointerBug, NeverSet) {
  Harness h;
  auto table = h.buffer<int*>("table", 1);
  const Report report = h.run({1, 1}, FillFirstRow{table.data()});
  const auto finding = only_bad_access(report, Kind::invalid_pointer);
  EXPECT_EQ(finding.cause, "uninitialized_pointer");
  EXPECT_THAT(consequences_of(finding), HasSubstr("`table[0]` is read before"));
  EXPECT_EQ(report.findings().size(), 1U);
}

TEST(PointerFixed, Allocated) {
  Harness h;
  auto out = h.buffer<int>("out", 64);
  EXPECT_TRUE(has_no_findings(h.run({2, 32}, Fill{out.data(), 64})));
  EXPECT_THAT(out.to_vector(), Each(7));
}

TEST(Recovery, TheLaunchAfterAFaultRunsOnTheGpu) {
  Harness h;
  const Report fault = h.run({2, 32}, Fill{nullptr, 64});
  auto out = h.buffer<int>("out", 64);
  const Report next = h.run({2, 32}, Fill{out.data(), 64});
  EXPECT_TRUE(has_no_findings(next));
  EXPECT_EQ(compared_a_gpu(next), compared_a_gpu(fault));
}

struct Series {
  const int* values;
  int size;
};

struct SumSeries {
  const Series* series;
  int* sums;

  WARPDIFF_HD void operator()() const {
    const Series own = series[threadIdx.x];
    int sum = 0;
    for (int index = 0; index < own.size; ++index) {
      sum += own.values[index];
    }
    sums[threadIdx.x] = sum;
  }
};

void expect_host_pointer(const Report& report, const std::string& summary,
                         const std::string& source, unsigned threads) {
  const auto finding = only_bad_access(report, Kind::invalid_pointer);
  EXPECT_THAT(finding.message, HasSubstr("host memory"));
  EXPECT_THAT(finding.accesses, ElementsAre(is_access(summary, source)));
  EXPECT_EQ(finding.count, threads);
  EXPECT_TRUE(gpu_said(report, "(700)"));
}

TEST(HostPointerBug, Heap) {
  std::vector<int> out(64);
  expect_host_pointer(Harness().run({2, 32}, Fill{out.data(), 64}), "write by (0,0,0) (0,0,0)",
                      "out[index]", 64);
  EXPECT_THAT(out, Each(0));
}

TEST(HostPointerBug, Stack) {
  int out[8] = {};
  expect_host_pointer(Harness().run({1, 8}, Fill{out, 8}), "write by (0,0,0) (0,0,0)", "out[index]",
                      8);
  EXPECT_THAT(out, Each(0));
}

TEST(HostPointerBug, HeapAndStackInsideAStruct) {
  Harness h;
  const std::vector<int> on_heap = {1, 2, 3};
  const int on_stack[] = {4, 5};
  auto values = h.buffer("values", on_heap);
  auto series =
      h.buffer<Series>("series", {{values.data(), 3}, {on_heap.data(), 3}, {on_stack, 2}});
  auto sums = h.buffer<int>("sums", 3);
  expect_host_pointer(h.run({1, 3}, SumSeries{series.data(), sums.data()}),
                      "read by (0,0,0) (1,0,0)", "own.values[index]", 2);
}

TEST(HostPointerFixed, DevicePointersInsideAStruct) {
  Harness h;
  auto values = h.buffer<int>("values", {1, 2, 3, 4, 5});
  auto series = h.buffer<Series>("series", {{values.data(), 3}, {values.data() + 3, 2}});
  auto sums = h.buffer<int>("sums", 2);
  EXPECT_TRUE(has_no_findings(h.run({1, 2}, SumSeries{series.data(), sums.data()})));
  EXPECT_THAT(sums.to_vector(), ElementsAre(6, 9));
}

constexpr int side = 45;
constexpr int cells = side * side;

template <bool TestsFirst>
struct LaplaceStep {
  const float* in;
  const int* mask;
  float* out;

  WARPDIFF_HD void operator()() const {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (TestsFirst && index >= cells) {
      return;
    }
    const int is_inner = mask[index];
    if (index >= cells) {
      return;
    }
    out[index] = is_inner != 0
                     ? (in[index - 1] + in[index + 1] + in[index - side] + in[index + side]) / 4
                     : in[index];
  }
};

template <bool TestsFirst>
Report run_laplace_step() {
  std::vector<int> is_inner(cells);
  for (int row = 1; row < side - 1; ++row) {
    std::fill_n(is_inner.begin() + row * side + 1, side - 2, 1);
  }
  Harness h;
  auto in = h.buffer("in", std::vector<float>(cells, 1));
  auto mask = h.buffer("mask", is_inner);
  auto out = h.buffer<float>("out", cells);
  return h.run({8, 256}, LaplaceStep<TestsFirst>{in.data(), mask.data(), out.data()});
}

TEST(BoundsBug, ReadBeforeTheTest) {
  const Report report = run_laplace_step<false>();
  // nvcc moves the read below the test, so the GPU does not make it.
  const auto finding = only_error(report, Kind::out_of_bounds);
  EXPECT_THAT(finding.accesses,
              ElementsAre(is_access("read mask[2025] by (7,0,0) (233,0,0)", "= mask[index]")));
  EXPECT_EQ(finding.count, 23U);
  EXPECT_TRUE(gpu_said(report, "raised no error"));
}

TEST(BoundsFixed, ReadBeforeTheTest) {
  EXPECT_TRUE(has_no_findings(run_laplace_step<true>()));
}

TEST(BoundsBug, WritePastTheEnd) {
  Harness h;
  auto out = h.buffer<int>("out", 60);
  const Report report = h.run({2, 32}, Fill{out.data(), 64});
  const auto finding = only_bad_access(report, Kind::out_of_bounds);
  EXPECT_THAT(finding.accesses,
              ElementsAre(is_access("write out[60] by (1,0,0) (28,0,0)", "out[index]")));
  EXPECT_EQ(finding.count, 4U);
  EXPECT_TRUE(gpu_said(report, "16 bytes outside `out` changed"));
}

TEST(BoundsFixed, WritePastTheEnd) {
  Harness h;
  auto out = h.buffer<int>("out", 60);
  EXPECT_TRUE(has_no_findings(h.run({2, 32}, Fill{out.data(), 60})));
}

struct CopyQuads {
  const float* in;
  float4* out;

  WARPDIFF_HD void operator()() const {
    out[threadIdx.x] = reinterpret_cast<const float4*>(in)[threadIdx.x];
  }
};

Report copy_quads_from(int offset) {
  Harness h;
  auto in = h.buffer("in", counting_up<float>(36));
  auto out = h.buffer<float4>("out", 8);
  return h.run({1, 8}, CopyQuads{in.data() + offset, out.data()});
}

TEST(AlignmentBug, Float4AtAnOddOffset) {
  // Two floats in is aligned well enough for every type but a 16-byte one.
  for (const int offset : {1, 2}) {
    const Report report = copy_quads_from(offset);
    const auto finding = only_bad_access(report, Kind::misaligned);
    const std::string element = "in[" + std::to_string(offset) + "]";
    EXPECT_THAT(finding.message, HasSubstr("needs 16-byte alignment"));
    EXPECT_THAT(finding.accesses, ElementsAre(is_access("read " + element + " by (0,0,0) (0,0,0)",
                                                        "<const float4*>(in)")));
    EXPECT_EQ(finding.count, 8U);
    EXPECT_TRUE(gpu_said(report, "(716)"));
  }
}

TEST(AlignmentFixed, Float4AtAnOddOffset) {
  EXPECT_TRUE(has_no_findings(copy_quads_from(4)));
}

struct Accumulate {
  const int* in;
  int* totals;

  WARPDIFF_HD void operator()() const { totals[threadIdx.x] += in[threadIdx.x]; }
};

TEST(UninitializedBug, Output) {
  Harness h;
  auto in = h.buffer("in", counting_up(32));
  auto totals = h.buffer<int>("totals", 32);
  const auto finding =
      only_error(h.run({1, 32}, Accumulate{in.data(), totals.data()}), Kind::uninitialized_read);
  EXPECT_THAT(finding.accesses, ElementsAre(is_access("read totals[0] by (0,0,0) (0,0,0)", "+=")));
  EXPECT_EQ(finding.count, 32U);
  EXPECT_EQ(consequences_of(finding), "");  // Both sides add to the same poison.
}

TEST(UninitializedFixed, Output) {
  Harness h;
  auto in = h.buffer("in", counting_up(32));
  auto totals = h.buffer("totals", std::vector<int>(32));
  EXPECT_TRUE(has_no_findings(h.run({1, 32}, Accumulate{in.data(), totals.data()})));
}

template <bool Zeroes>
struct CountParities {
  int* out;

  WARPDIFF_HD void operator()() const {
    __shared__ int counters[2];
    if (Zeroes && threadIdx.x < 2) {
      counters[threadIdx.x] = 0;
    }
    __syncthreads();
    atomicAdd(&counters[threadIdx.x % 2], 1);
    __syncthreads();
    if (threadIdx.x < 2) {
      out[threadIdx.x] = counters[threadIdx.x];
    }
  }
};

TEST(UninitializedBug, SharedCounters) {
  Harness h;
  auto out = h.buffer<int>("out", 2);
  const auto finding =
      only_error(h.run({1, 64}, CountParities<false>{out.data()}), Kind::uninitialized_read);
  // Only the first thread to come to each counter finds it unwritten.
  EXPECT_THAT(finding.accesses, ElementsAre(is_access("atomic counters[", "atomicAdd")));
  EXPECT_EQ(finding.count, 2U);
}

TEST(UninitializedFixed, SharedCounters) {
  Harness h;
  auto out = h.buffer<int>("out", 2);
  EXPECT_TRUE(has_no_findings(h.run({1, 64}, CountParities<true>{out.data()})));
  EXPECT_THAT(out.to_vector(), ElementsAre(32, 32));
}

TEST(CoverageBug, GridRoundedDown) {
  Harness h;
  auto out = h.buffer<int>("out", 1000);
  const Report report = h.run({1000 / 256, 256}, Fill{out.data(), 1000});
  const auto finding = only_error(report, Kind::unwritten_output);
  EXPECT_THAT(finding.message, HasSubstr("`out` were never written: 768 to 999"));
  EXPECT_EQ(finding.count, 232U);
}

TEST(CoverageIdiom, RoomToSpareIsAWarning) {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  Harness h(options);
  auto out = h.buffer<int>("out", 1000);
  EXPECT_EQ(only_warning(h.run({3, 256}, Fill{out.data(), 768}), Kind::unwritten_output).count,
            232U);
}

TEST(CoverageFixed, GridRoundedDown) {
  Harness h;
  auto out = h.buffer<int>("out", 1000);
  EXPECT_TRUE(has_no_findings(h.run({(1000 + 255) / 256, 256}, Fill{out.data(), 1000})));
}

struct Padded {
  char tag;
  double weight;
};

struct CopyThroughShared {
  Padded* out;

  WARPDIFF_HD void operator()() const {
    __shared__ Padded staged[32];
    staged[threadIdx.x].tag = 'a';
    staged[threadIdx.x].weight = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = staged[31 - threadIdx.x];
  }
};

TEST(UninitializedIdiom, CopiesAStructWithPadding) {
  Harness h;
  auto out = h.buffer<Padded>("out", 32);
  EXPECT_TRUE(is_clean(h.run({1, 32}, CopyThroughShared{out.data()})));
  EXPECT_EQ(out.to_vector()[0].weight, 31);
}

/// Loads the whole tile, though only its first `size` elements were set, or will be used.
struct StageWholeTile {
  const int* in;
  int* out;
  unsigned size;

  WARPDIFF_HD void operator()() const {
    __shared__ int tile[32];
    tile[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    if (threadIdx.x < size) {
      out[threadIdx.x] = tile[size - 1 - threadIdx.x];
    }
  }
};

TEST(UninitializedIdiom, LoadsUnsetValuesThatReachNoOutput) {
  Harness h;
  auto in = h.buffer<int>("in", 32).partial();
  ASSERT_TRUE(has_no_findings(h.run({1, 32}, Fill{in.data(), 20})));
  auto out = h.buffer<int>("out", 20);
  const Report report = h.run({1, 32}, StageWholeTile{in.data(), out.data(), 20});
  EXPECT_TRUE(is_clean(report));
  EXPECT_EQ(only_warning(report, Kind::uninitialized_read).count, 12U);
}

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int biases[4] = {10, 20, 30, 40};

__device__ __noinline__ void add_to(int* total, const int* values, int index) {
  *total += values[index];
}

struct ReadOtherMemories {
  int* out;

  WARPDIFF_HD void operator()() const {
    static constexpr int squares[] = {0, 1, 4, 9};
    const int index = threadIdx.x;
    const int own[] = {index, index + 100, index + 200, index + 300};
    int total = "0123"[index] - '0';
    add_to(&total, squares, index);
    add_to(&total, weights, index);
    add_to(&total, biases, index);
    add_to(&total, own, index);
    out[index] = total;
  }
};

TEST(PointerIdiom, LiteralsTablesVariablesAndOwnLocals) {
  Harness h;
  auto out = h.buffer<int>("out", 4);
  EXPECT_TRUE(has_no_findings(h.run({1, 4}, ReadOtherMemories{out.data()})));
  EXPECT_THAT(out.to_vector(), ElementsAre(11, 125, 241, 359));
}

}  // namespace
