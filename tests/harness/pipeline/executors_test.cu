// Which executor runs a launch, the second opinion from PTX, and addresses that outlive a launch.
// All of it works with no GPU.
// Not for clang-tidy: it has <<<>>>.

#include <new>

#include "../../cases/accesses.hpp"

namespace {

using namespace cases;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using warpdiff::ExecutorKind;
using warpdiff::Finding;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

#ifdef WARPDIFF_EMULATOR
constexpr bool in_ptx = false;
#else
constexpr bool in_ptx = true;
#endif

Harness no_gpu(ExecutorKind executor = ExecutorKind::automatic) {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  options.executor = executor;
  return Harness(options);
}

struct Outcome {
  Report report;
  std::vector<int> out;
};

/// Runs one warp of a kernel whose first parameter is an output for each thread.
template <class... Parameters, class... Arguments>
Outcome run_warp(ExecutorKind executor, void (*kernel)(int*, Parameters...),
                 Arguments... arguments) {
  Harness h = no_gpu(executor);
  auto out = h.buffer("out", std::vector<int>(32));
  const Report report = h.run({1, 32}, kernel, out.data(), arguments...);
  return {report, out.to_vector()};
}

template <class... Parameters, class... Arguments>
Outcome run_warp(void (*kernel)(int*, Parameters...), Arguments... arguments) {
  return run_warp(ExecutorKind::automatic, kernel, arguments...);
}

__global__ void store_lane(int* out, bool uses_ptx) {
  int lane = static_cast<int>(threadIdx.x);
  if (uses_ptx) {
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  }
  out[threadIdx.x] = lane;
}

TEST(Choice, TheReportSaysWhichExecutorRan) {
  const Report both = run_warp(store_lane, false).report;
  EXPECT_THAT(both.text(), HasSubstr("ran from source, with a second opinion from PTX\n"));
  EXPECT_THAT(both.json(), HasSubstr(R"("second_opinions": 1)"));
  EXPECT_THAT(run_warp(ExecutorKind::source, store_lane, false).report.text(),
              HasSubstr("ran from source\n"));
  EXPECT_THAT(run_warp(ExecutorKind::ptx, store_lane, false).report.text(),
              HasSubstr("ran from PTX\n"));
}

TEST(Choice, WhatTheSourceCannotRunRunsFromPtxUnlessThatIsForbidden) {
  const auto [report, out] = run_warp(store_lane, true);
  EXPECT_TRUE(has_no_findings(report));
  EXPECT_THAT(report.text(), HasSubstr("ran from PTX\n"));
  EXPECT_EQ(out, counting_up(32));

  const Report forced = run_warp(ExecutorKind::source, store_lane, true).report;
  EXPECT_THAT(only_warning(forced, Kind::unsupported).accesses, ElementsAre(at_line_with("asm(")));
  EXPECT_THAT(forced.text(), HasSubstr("WARPDIFF_EXECUTOR=source"));
}

__device__ int digits(int first, int second) {
  return 10 * first + second;
}

__device__ int next(int& counter) {
  return ++counter;
}

/// g++ evaluates the arguments from right to left, and nvcc from left to right.
__global__ void evaluate_arguments(int* out) {
  int counter = 0;
  out[threadIdx.x] = threadIdx.x == 7 ? digits(next(counter), next(counter)) : 0;
}

TEST(SecondOpinionIdiom, TheOrderOfArgumentsIsAWarning) {
  const auto [report, out] = run_warp(evaluate_arguments);
  EXPECT_THAT(only_warning(report, Kind::output_mismatch).message, HasSubstr("different orders"));
  EXPECT_EQ(out[7], 12);
}

__global__ void choose_digits(int* out) {
  out[threadIdx.x] = threadIdx.x == 7 ? digits(in_ptx ? 1 : 2, in_ptx ? 2 : 1) : 0;
}

TEST(SecondOpinionBug, TheCompilersReadOneFileDifferently) {
  const auto [report, out] = run_warp(choose_digits);
  const Finding finding = only_error(report, Kind::output_mismatch);
  EXPECT_EQ(finding.cause, "compilers");
  EXPECT_THAT(finding.message, HasSubstr("out[7]: 21 from the source, 12 from the PTX"));
  EXPECT_THAT(finding.accesses,
              ElementsAre(is_access("write out[7] by (0,0,0) (7,0,0)", "digits(")));
  EXPECT_EQ(out[7], 12);
  EXPECT_TRUE(has_no_findings(run_warp(ExecutorKind::source, choose_digits).report));
}

__global__ void write_in_ptx_alone(int* out, int index) {
  if (in_ptx && threadIdx.x == 3) {
    out[index] = 1;
  }
}

TEST(SecondOpinionBug, AWriteOrAFaultThatOnlyThePtxHas) {
  EXPECT_THAT(only_error(run_warp(write_in_ptx_alone, 9).report, Kind::output_mismatch).accesses,
              ElementsAre(is_access("write out[9] by (0,0,0) (3,0,0)", "out[index]")));
  EXPECT_THAT(only_error(run_warp(write_in_ptx_alone, 32).report, Kind::out_of_bounds).accesses,
              ElementsAre(is_access("write out[32] by (0,0,0) (3,0,0)", "out[index]")));
}

/// Only a fused multiply-add makes a square differ from itself.
__global__ void compare_squares(int* out, float minus_one, bool slips) {
  const float x = 1.1F + static_cast<float>(threadIdx.x) / 7;
  const float negated = x * minus_one;
  out[threadIdx.x] = in_ptx && slips && threadIdx.x == 5 ? 7 : x * x + x * negated != 0;
}

__global__ void truncate_exponential(int* out) {
  out[threadIdx.x] = static_cast<int>(powf(static_cast<float>(threadIdx.x) / 8 + 8, 7.5F));
}

void expect_note(const Report& report, const char* cause) {
  ASSERT_EQ(report.findings().size(), 1U) << report;
  EXPECT_EQ(report.findings()[0].severity, warpdiff::Severity::note) << report;
  EXPECT_EQ(report.findings()[0].cause, cause) << report;
}

TEST(SecondOpinionIdiom, RoundingIsANoteEvenIfItChangesAnInteger) {
  const auto [report, out] = run_warp(compare_squares, -1.0F, false);
  expect_note(report, "fma_contraction");
  EXPECT_THAT(out, Contains(1));
  expect_note(run_warp(truncate_exponential).report, "math_library");
}

TEST(SecondOpinionBug, RoundingHidesNoOtherDifference) {
  EXPECT_THAT(
      only_error(run_warp(compare_squares, -1.0F, true).report, Kind::output_mismatch).message,
      HasSubstr("in 1 of 32 elements, first out[5]"));
}

__device__ int tickets;

__global__ void take_tickets(int* out) {
  out[threadIdx.x] = atomicAdd(&tickets, static_cast<int>(threadIdx.x));
}

// These three add `in_ptx`, so that the two runs cannot agree by chance.

__global__ void store_clock(int* out) {
  out[threadIdx.x] = static_cast<int>(clock64() % 2) + 2 * static_cast<int>(in_ptx);
}

__global__ void store_active_mask(int* out) {
  out[threadIdx.x] = static_cast<int>(__activemask() % 2) + 2 * static_cast<int>(in_ptx);
}

__global__ void store_part_of_an_address(int* out) {
  __shared__ int tile[32];
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(tile);
  out[threadIdx.x] = static_cast<int>(address % 7) + 7 * static_cast<int>(in_ptx);
}

TEST(SecondOpinionIdiom, ResultsThatNeedNotAgree) {
  for (auto* kernel : {take_tickets, store_clock, store_active_mask, store_part_of_an_address}) {
    const Report report = run_warp(kernel).report;
    EXPECT_TRUE(has_no_findings(report));
    EXPECT_THAT(report.text(), HasSubstr("second opinion"));
  }
}

__global__ void stop_in_ptx(int* out, bool is_endless) {
  for (volatile unsigned turns = 0; in_ptx && is_endless && turns != 1; turns = turns + 2) {
  }
  out[threadIdx.x] = in_ptx ? tex1Dfetch<int>(cudaTextureObject_t{}, 0) : 1;
}

TEST(SecondOpinionIdiom, APtxRunThatCannotEndGivesNoOpinion) {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  options.timeout = 1;
  Harness h(options);
  auto out = h.buffer<int>("out", 32);
  for (const bool is_endless : {false, true}) {
    const Report report = h.run({1, 32}, stop_in_ptx, out.data(), is_endless);
    EXPECT_TRUE(has_no_findings(report));
    EXPECT_THAT(report.text(), Not(HasSubstr("second opinion")));
    EXPECT_THAT(out.to_vector(), Each(1));
  }
}

struct Hit {
  int is_found;
  int distance;
};

__global__ void report_misses(Hit* hits) {
  Hit hit;
  hit.is_found = 0;
  hits[threadIdx.x] = hit;  // NOLINT(clang-analyzer-core.uninitialized.Assign)
}

TEST(SecondOpinionIdiom, AMemberThatWasNeverSet) {
  Harness h = no_gpu();
  auto hits = h.buffer("hits", std::vector<Hit>(4));
  EXPECT_TRUE(has_no_findings(h.run({1, 4}, report_misses, hits.data())));
}

using Step = int (*)(int);

/// No kernel names this variable.
__device__ int steps_taken;

__device__ int doubled(int value) {
  atomicAdd(&steps_taken, 1);
  return 2 * value;
}

__device__ Step chosen = doubled;

__global__ void apply(int* out, Step step, int count) {
  out[threadIdx.x % count] = step(21);
}

TEST(Addresses, AFunctionPointerFromASymbol) {
  Harness h = no_gpu();
  auto out = h.buffer<int>("out", 4);
  Step step = nullptr;
  int steps = 0;
  EXPECT_TRUE(has_no_findings(h.observe([&] {
    EXPECT_EQ(cudaMemcpyFromSymbol(&step, chosen, sizeof step), cudaSuccess);
    apply<<<1, 4>>>(out.data(), step, 4);
    EXPECT_EQ(cudaMemcpyFromSymbol(&steps, steps_taken, sizeof steps), cudaSuccess);
  })));
  EXPECT_THAT(out.to_vector(), Each(42));
  EXPECT_EQ(steps, 4);
  EXPECT_TRUE(h.run({1, 4}, apply, out.data(), step, 3).has(Kind::data_race));
  EXPECT_EQ(run_warp(ExecutorKind::source, apply, step, 32).report.verdict(),
            warpdiff::Verdict::inconclusive);

  // No GPU could run the launch, so no recording of it is missing.
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::replay;
  const Report replayed = Harness(options).run({1, 4}, apply, out.data(), step, 4);
  EXPECT_TRUE(warpdiff::is_clean(replayed));
  EXPECT_TRUE(replayed.has(Kind::gpu_unavailable));
}

struct Arena {
  int* next;
};

__device__ int pool[2];
__device__ Arena arena{pool};

__global__ void push(int value) {
  *arena.next++ = value;
}

__global__ void read_pool(int* out) {
  out[threadIdx.x] = pool[threadIdx.x];
}

TEST(Addresses, AVariableThatStartsWithOneKeepsItsChanges) {
  for (int harness = 0; harness < 2; ++harness) {
    Harness h = no_gpu();
    auto out = h.buffer<int>("out", 2);
    EXPECT_TRUE(has_no_findings(h.run({1, 1}, push, 5)));
    EXPECT_TRUE(has_no_findings(h.run({1, 1}, push, 6)));
    EXPECT_TRUE(has_no_findings(h.run({1, 2}, read_pool, out.data())));
    EXPECT_THAT(out.to_vector(), ElementsAre(5, 6));
    EXPECT_EQ(only_error(h.run({1, 1}, push, 7), Kind::out_of_bounds).accesses.at(0).memory,
              "pool");
  }
}

struct Shape {
  __device__ virtual int corners() const { return 0; }
};

struct Square : Shape {
  __device__ int corners() const override { return 4; }
};

__global__ void construct(std::uint64_t* storage) {
  new (storage) Square;
}

__global__ void count_corners(int* out, const std::uint64_t* storage) {
  *out = reinterpret_cast<const Shape*>(storage)->corners();
}

TEST(Addresses, AnObjectKeepsItsVirtualTable) {
  for (const ExecutorKind executor : {ExecutorKind::automatic, ExecutorKind::ptx}) {
    Harness h = no_gpu(executor);
    auto storage = h.buffer<std::uint64_t>("storage", 1);
    auto out = h.buffer("out", std::vector<int>{0});
    EXPECT_TRUE(has_no_findings(h.run({1, 1}, construct, storage.data())));
    EXPECT_TRUE(has_no_findings(h.run({1, 1}, count_corners, out.data(), storage.data())));
    EXPECT_THAT(out.to_vector(), ElementsAre(4));
  }
}

}  // namespace
