// Launches that are too large or that misbehave badly, and the sampling of large launches.

#include <numeric>
#include <thread>
#include <vector>

#include "../../cases/support.hpp"
#include "own_tbb.hpp"
#include "usage.hpp"

namespace {

using ::testing::HasSubstr;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Options;
using warpdiff::Report;
using warpdiff::Verdict;

Options emulator_alone() {
  Options options;
  options.gpu = warpdiff::GpuMode::off;
  return options;
}

Options sampling(std::uint64_t blocks, Options options = {}) {
  options.sampled_blocks = blocks;
  return options;
}

__device__ std::size_t own_index() {
  return (std::size_t{blockIdx.y} * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
}

__global__ void number(unsigned* out, unsigned first) {
  __shared__ unsigned base;
  if (threadIdx.x == 0) {
    base = first;
  }
  __syncthreads();
  out[own_index()] = base + static_cast<unsigned>(own_index());
}

__global__ void rotate(unsigned* values, unsigned count) {
  values[own_index()] = values[(own_index() + 1) % count];
}

__global__ void rotate_behind_const(const unsigned* values, unsigned count) {
  const_cast<unsigned*>(values)[own_index()] = values[(own_index() + 1) % count] + 1;
}

__global__ void print_for_ever() {
  for (;;) {
    printf("thread %u has more to say\n", threadIdx.x);
  }
}

__global__ void print_padded(int width, int digits, int letters) {
  printf("<%*d|%.*f|%-4.*s>", width, 7, digits, 0.5, letters, "abc");
}

__global__ void print_padded_vastly() {
  printf("%2000000000d", 7);
}

__global__ void overrun_stack(unsigned* out, unsigned length, unsigned value) {
  unsigned local[4];
  unsigned* volatile hidden = local;
  for (unsigned index = 0; index < length; ++index) {
    hidden[index] = value;
  }
  __syncthreads();
  out[threadIdx.x] = local[0];
}

__global__ void touch_sparsely(unsigned char* bytes, std::size_t stride) {
  bytes[own_index() * stride] = 1;
}

/// Each thread sets a byte. After a barrier, it adds to the byte that is `shift` places further on.
__global__ void mix_bytes(unsigned char* bytes, unsigned shift) {
  const unsigned first = blockIdx.x * blockDim.x;
  bytes[first + threadIdx.x] = threadIdx.x;
  __syncthreads();
  bytes[first + (threadIdx.x + 1) % blockDim.x + shift] += 1;
}

__global__ void mark_blocks(int* marks) {
  marks[own_index()] = 1;
}

/// The last block gives a wrong result on the GPU, but not in the emulator.
__global__ void number_wrongly(unsigned* out) {
  out[own_index()] = static_cast<unsigned>(own_index());
#ifndef WARPDIFF_EMULATOR
  out[own_index()] += blockIdx.x == gridDim.x - 1 ? 1 : 0;
#endif
}

__global__ void take_tickets(unsigned* counter, unsigned* tickets) {
  tickets[own_index()] = atomicAdd(counter, 1U);
}

__global__ void wait_for_all(unsigned* arrived) {
  atomicAdd(arrived, 1U);
  while (atomicAdd(arrived, 0U) < gridDim.x) {
  }
}

/// Runs a launch in a new harness, and returns whether its result is right.
bool numbers_rightly(unsigned first) {
  Harness h(emulator_alone());
  auto out = h.buffer<unsigned>("out", 512);
  std::vector<unsigned> expected(out.size());
  std::iota(expected.begin(), expected.end(), first);
  return h.run({4, 128}, number, out.data(), first).clean() && out.to_vector() == expected;
}

TEST(Harnesses, RunOnSeveralThreads) {
  std::vector<int> right(4);
  std::vector<std::thread> threads;
  for (unsigned index = 0; index < right.size(); ++index) {
    threads.emplace_back([&right, index] {
      for (unsigned turn = 0; turn < 25; ++turn) {
        right[index] += numbers_rightly(index * 1000 + turn) ? 1 : 0;
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  EXPECT_THAT(right, ::testing::Each(25));
}

TEST(Harnesses, RunInTheProgramsOwnTbbTasks) {
  std::vector<int> right(64);
  in_own_tasks(static_cast<int>(right.size()),
               [&](int task) { right[task] = numbers_rightly(task) ? 1 : 0; });
  EXPECT_THAT(right, ::testing::Each(1));
}

TEST(WildKernel, ThatRacesOnEveryElementGetsOneShortFinding) {
  constexpr unsigned count = 1U << 18;
  const usage::Peak peak;
  Harness h(emulator_alone());
  auto values = h.buffer("values", std::vector<unsigned>(count));
  const Report report = h.run({count / 256, 256}, rotate, values.data(), count);
  EXPECT_EQ(cases::only_error(report, Kind::data_race).count, count);
  EXPECT_LT(report.text().size(), 2000);
  EXPECT_LT(peak.megabytes(), 200);
}

TEST(WildKernel, ThatWritesThroughAPointerToConstIsStillCheckedForRaces) {
  Harness h(emulator_alone());
  auto values = h.buffer("values", std::vector<unsigned>(64));
  cases::only_error(h.run({2, 32}, rotate_behind_const, values.data(), 64U), Kind::data_race);
  EXPECT_TRUE(cases::has_no_findings(h.run({1, 1}, rotate_behind_const, values.data(), 64U)));
}

TEST(WildKernel, ThatPrintsWithoutEndIsCutShort) {
  Options options = emulator_alone();
  options.timeout = 0.5;
  Harness h(options);
  ::testing::internal::CaptureStdout();
  const Report report = h.run({4, 32}, print_for_ever);
  EXPECT_LT(::testing::internal::GetCapturedStdout().size(), 1'100'000);
  EXPECT_TRUE(report.has(Kind::timeout));
  EXPECT_EQ(report.verdict(), Verdict::inconclusive);
}

TEST(WildKernel, ThatPadsWithoutEndIsRefused) {
  constexpr int vast = 2'000'000'000;
  Harness h(emulator_alone());
  for (const Report& report :
       {h.run({1, 32}, print_padded, vast, 1, 1), h.run({1, 32}, print_padded, -vast, 1, 1),
        h.run({1, 32}, print_padded, 1, vast, 1), h.run({1, 32}, print_padded_vastly)}) {
    EXPECT_EQ(report.verdict(), Verdict::inconclusive);
    EXPECT_THAT(report.text(), HasSubstr("a field of more than 1 MiB"));
  }
  ::testing::internal::CaptureStdout();
  const Report report = h.run({1, 1}, print_padded, -3, -vast, vast);
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "<7  |0.500000|abc >");
  EXPECT_TRUE(cases::has_no_findings(report));
}

TEST(WildKernel, ThatOverwritesItsOwnStackHarmsNoLaterLaunch) {
  Harness h(emulator_alone());
  auto out = h.buffer<unsigned>("out", 64);
  for (const unsigned value : {0U, 0x7fffU, 0xdeadbeefU}) {
    for (unsigned length = 5; length < 64; ++length) {
      const Report report = h.run({1, 64}, overrun_stack, out.data(), length, value);
      EXPECT_LT(report.text().size(), 4000);
      EXPECT_NE(report.verdict(), Verdict::inconclusive) << report.text();
    }
    const Report report = h.run({1, 64}, overrun_stack, out.data(), 1U << 20, value);
    cases::only_error(report, Kind::out_of_bounds);
  }
  EXPECT_TRUE(numbers_rightly(0));
}

TEST(HugeGrid, IsRefusedOrRunsOutOfTime) {
  Options options = emulator_alone();
  options.timeout = 0.2;
  const usage::Peak peak;
  Harness h(options);
  auto byte = h.buffer<unsigned char>("byte", std::size_t{1} << 31);
  const Report refused = h.run({0x7fffffff, 1}, touch_sparsely, byte.data(), 1);
  EXPECT_EQ(refused.verdict(), Verdict::inconclusive);
  EXPECT_TRUE(refused.has(Kind::unsupported));
  const Report late = h.run({1U << 28, 1}, touch_sparsely, byte.data(), 1);
  EXPECT_EQ(late.verdict(), Verdict::inconclusive);
  EXPECT_TRUE(late.has(Kind::timeout));
  EXPECT_LT(peak.megabytes(), 1000);
}

TEST(UntouchedBytes, CostNoMemory) {
  const usage::Peak peak;
  Harness h(emulator_alone());
  std::vector<warpdiff::Buffer<unsigned char>> buffers(20);
  for (auto& buffer : buffers) {
    buffer = h.buffer<unsigned char>("idle", 20U << 20);
  }
  auto bytes = h.buffer<unsigned char>("bytes", std::size_t{8} << 30);
  bytes.partial();
  EXPECT_TRUE(h.run({2, 32}, touch_sparsely, bytes.data(), bytes.size() / 64).clean());
  EXPECT_LT(peak.megabytes(), 100);
}

TEST(LargeByteBuffer, TakesUnderEightTimesItsSizeAndIsCheckedForRaces) {
  constexpr unsigned megabytes = 8;
  constexpr unsigned count = megabytes << 20;
  Harness h(emulator_alone());
  auto bytes = h.buffer("bytes", std::vector<unsigned char>(count));
  cases::only_error(h.run({2, 256}, mix_bytes, bytes.data(), 1U), Kind::data_race);
  const usage::Peak peak;
  EXPECT_TRUE(cases::has_no_findings(h.run({count / 256, 256}, mix_bytes, bytes.data(), 0U)));
  EXPECT_LT(peak.megabytes(), 8 * megabytes + 4 * std::thread::hardware_concurrency());
}

TEST(Sample, TakesTheCornersAndEdgesAndSaysWhatItCovered) {
  constexpr unsigned width = 41;
  constexpr unsigned height = 21;
  Harness h(sampling(20, emulator_alone()));
  auto marks = h.buffer("marks", std::vector<int>(std::size_t{width} * height));
  const Report report = h.run({{width, height}, 1}, mark_blocks, marks.data());
  EXPECT_TRUE(report.clean());
  EXPECT_TRUE(report.has(Kind::not_checked));
  EXPECT_THAT(report.text(), HasSubstr("20 of the 861 blocks"));
  const std::vector<int> ran = marks.to_vector();
  EXPECT_EQ(std::accumulate(ran.begin(), ran.end(), 0), 20);
  for (const unsigned y : {0U, height / 2, height - 1}) {
    for (const unsigned x : {0U, width / 2, width - 1}) {
      EXPECT_EQ(ran[y * width + x], 1) << x << ", " << y;
    }
  }
}

TEST(Sample, OfALaunchThatIsSmallerIsTheWholeLaunch) {
  Harness h(sampling(8, emulator_alone()));
  auto out = h.buffer<unsigned>("out", 256);
  EXPECT_TRUE(cases::has_no_findings(h.run({8, 32}, number, out.data(), 0U)));
}

TEST(Sample, FindsTheOverrunOfTheLastOfMillionsOfBlocks) {
  constexpr unsigned blocks = 1U << 23;
  Harness h(sampling(16, emulator_alone()));
  auto out = h.buffer<unsigned>("out", std::size_t{blocks} * 256 - 1);
  const Report report = h.run({blocks, 256}, number, out.data(), 0U);
  EXPECT_EQ(cases::only_error(report, Kind::out_of_bounds).accesses[0].block.x, blocks - 1);
}

TEST(Sample, IsComparedWithItsOwnPartOfTheGpusResult) {
  Harness h(sampling(4));
  auto out = h.buffer<unsigned>("out", 2048);
  EXPECT_TRUE(warpdiff::is_clean(h.run({64, 32}, number, out.data(), 7U)));

  auto counter = h.buffer("counter", std::vector<unsigned>(1));
  auto tickets = h.buffer<unsigned>("tickets", 64);
  const Report talking = h.run({64, 1}, take_tickets, counter.data(), tickets.data());
  EXPECT_TRUE(warpdiff::is_clean(talking));
  EXPECT_THAT(talking.text(), HasSubstr("no output is compared"));
}

TEST(Sample, ShowsAMismatchInItsBlocks) {
  Harness h(sampling(4));
  auto out = h.buffer<unsigned>("out", 2048);
  const Report report = h.run({64, 32}, number_wrongly, out.data());
  if (!cases::compared_a_gpu(report)) {
    GTEST_SKIP() << "the fault shows only on a GPU";
  }
  EXPECT_EQ(cases::only_error(report, Kind::output_mismatch).count, 32);
}

TEST(Sample, OfBlocksThatWaitForOthersIsInconclusive) {
  Harness h(sampling(4, emulator_alone()));
  auto arrived = h.buffer("arrived", std::vector<unsigned>(1));
  const Report report = h.run({16, 1}, wait_for_all, arrived.data());
  EXPECT_EQ(report.verdict(), Verdict::inconclusive) << report.text();
}

}  // namespace
