// What a test can tell the harness: how to compare, what to suppress, and which GPU to model.

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "../../cases/accesses.hpp"

namespace {

using namespace cases;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using warpdiff::Harness;
using warpdiff::is_clean;
using warpdiff::Kind;
using warpdiff::Options;
using warpdiff::Report;
using warpdiff::Verdict;
namespace compare = warpdiff::compare;

#ifdef WARPDIFF_EMULATOR
constexpr bool on_gpu = false;
#else
constexpr bool on_gpu = true;
#endif

__global__ void write_by_side(float* out, float2 in_emulator, float2 on_the_gpu) {
  const float2 values = on_gpu ? on_the_gpu : in_emulator;
  out[0] = values.x;
  out[1] = values.y;
}

class Rules : public testing::Test {
 protected:
  void SetUp() override {
    if (const Report report = run({1, 8}, compare::exact());
        report.clean() && !compared_a_gpu(report)) {
      GTEST_SKIP() << "needs a GPU or its recordings";
    }
  }

  /// The emulator writes 1 and 8.
  template <class Rule>
  static Report run(float2 on_the_gpu, Rule rule) {
    Harness h;
    auto out = h.buffer<float>("out", 2).compare(rule);
    return h.run({1, 1}, write_by_side, out.data(), {1, 8}, on_the_gpu);
  }

  template <class Passing, class Failing>
  static void expect_between(float2 on_the_gpu, Passing passing, Failing failing) {
    EXPECT_TRUE(has_no_findings(run(on_the_gpu, passing)));
    EXPECT_THAT(only_error(run(on_the_gpu, failing), Kind::output_mismatch).message,
                HasSubstr("`out` differs"));
  }
};

TEST_F(Rules, ExactAndUlps) {
  const float2 two_ulps_off = {1 + 0x1p-22F, 8};
  expect_between(two_ulps_off, warpdiff::detail::Rule{}, compare::exact());
  expect_between(two_ulps_off, compare::ulps(2), compare::ulps(1));
}

TEST_F(Rules, AbsoluteAndRelative) {
  const float2 off_by_two = {1, 10};
  expect_between(off_by_two, compare::absolute(2), compare::absolute(1.9));
  expect_between(off_by_two, compare::relative(0.21), compare::relative(0.19));
  expect_between(off_by_two, compare::tolerance(1, 0.11), compare::tolerance(1, 0.09));
}

TEST_F(Rules, Unordered) {
  expect_between({8, 1}, compare::unordered(), compare::absolute(1));
  expect_between({9, 1}, compare::unordered(compare::absolute(1)), compare::unordered());
}

TEST_F(Rules, AComparatorAndIgnored) {
  const auto gpu_is_larger = [](float emulator, float gpu) { return gpu > emulator; };
  const auto gpu_is_smaller = [](float emulator, float gpu) { return gpu < emulator; };
  expect_between({1, 10}, gpu_is_larger, gpu_is_smaller);
  expect_between({1, 10}, compare::ignored(), gpu_is_smaller);
}

TEST_F(Rules, LeaveTheGpusResultInMemory) {
  Harness h;
  auto out = h.buffer<float>("out", 2);
  h.allow(Kind::output_mismatch, out);
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, write_by_side, out.data(), {1, 8}, {1, 10})));
  EXPECT_THAT(out.to_vector(), ElementsAre(1, 10));
}

constexpr int line_of_first_race = __LINE__ + 2;
__global__ void race_twice(unsigned* first, unsigned* second) {
  *first = threadIdx.x;
  *second = threadIdx.x;
}

struct TwoRaces {
  explicit TwoRaces(const Options& options = {}) : h(options) {}

  /// The name of the memory in each finding that was not suppressed.
  std::vector<std::string> run() {
    std::vector<std::string> memories;
    const Report report = h.run({1, 64}, race_twice, first.data(), second.data());
    for (const warpdiff::Finding& finding : report.findings()) {
      memories.push_back(finding.accesses.empty() ? finding.message : finding.accesses[0].memory);
    }
    return memories;
  }

  Harness h;
  warpdiff::Buffer<unsigned> first = h.buffer<unsigned>("first", 1);
  warpdiff::Buffer<unsigned> second = h.buffer<unsigned>("second", 1);
};

TEST(Allow, ExcusesOnlyItsKind) {
  TwoRaces other_kind;
  other_kind.h.allow(Kind::out_of_bounds);
  EXPECT_THAT(other_kind.run(), ElementsAre("first", "second"));
  TwoRaces races;
  races.h.allow(Kind::data_race);
  EXPECT_THAT(races.run(), ElementsAre());
}

TEST(Allow, ExcusesOnlyItsBuffer) {
  TwoRaces races;
  races.h.allow(races.second);
  EXPECT_THAT(races.run(), ElementsAre("first"));
}

TEST(Allow, ExcusesOnlyItsLine) {
  TwoRaces races;
  races.h.allow(Kind::data_race, "settings_test.cu:" + std::to_string(line_of_first_race));
  EXPECT_THAT(races.run(), ElementsAre("second"));
}

TEST(Allow, RefusesWhatWasNotChecked) {
  EXPECT_THROW(Harness().allow(Kind::timeout), warpdiff::Error);
}

__global__ void write_own_element(int* out) {
  out[threadIdx.x] = 1;
}

TEST(Allow, FindsTheBufferOfAFindingThatNoThreadMade) {
  Harness h;
  auto out = h.buffer<int>("out", 8);
  h.allow(Kind::unwritten_output, out);
  const Report report = h.run({1, 4}, write_own_element, out.data());
  EXPECT_TRUE(has_no_findings(report));
  EXPECT_THAT(report.text(), HasSubstr("1 suppressed"));
}

TEST(Allow, SaysThatAnExcusedFaultStillStoppedItsThreads) {
  Harness h;
  auto out = h.buffer<int>("out", 3);
  h.allow(Kind::out_of_bounds, out);
  const Report report = h.run({1, 4}, write_own_element, out.data());
  EXPECT_TRUE(is_clean(report));
  EXPECT_THAT(report.text(), HasSubstr("what they would have done next was not checked"));
}

class SuppressionsFile : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  Options holding(const std::string& text) {
    std::ofstream(path_) << text;
    Options options;
    options.suppressions = path_;
    return options;
  }

 private:
  std::string path_ = testing::TempDir() + "suppressions-" + std::to_string(getpid());
};

TEST_F(SuppressionsFile, ExcusesWhatItLists) {
  EXPECT_THAT(TwoRaces(holding("# Any winner will do.\ndata-race memory=first\n")).run(),
              ElementsAre("second"));
}

TEST_F(SuppressionsFile, ThatIsMisspeltIsRefused) {
  EXPECT_THAT([&] { return Harness(holding("\ndata-rice\n")); },
              ThrowsMessage<warpdiff::Error>(AllOf(HasSubstr(":2"), HasSubstr("data-rice"))));
}

TEST(WarningsFail, MakesAWarningAnError) {
  Options options;
  options.warnings_fail = true;
  Harness h(options);
  auto out = h.buffer<int>("out", 8);
  const Report report = h.run({1, 4}, write_own_element, out.data());
  EXPECT_EQ(report.verdict(), Verdict::bug);
  EXPECT_EQ(only_error(report, Kind::unwritten_output).count, 4U);
}

TEST(Target, SetsTheLimitsThatAreModelled) {
  Options options;
  options.target = warpdiff::Target{};
  const auto run = [&] {
    Harness h(options);
    auto out = h.buffer<int>("out", 4);
    return h.run({1, 4, 80 << 10, 80 << 10}, write_own_element, out.data());
  };
  EXPECT_TRUE(has_no_findings(run()));
  options.target->name = "small GPU";
  options.target->max_shared_bytes = 64 << 10;
  EXPECT_THAT(only_error(run(), Kind::invalid_launch).message, HasSubstr("65536 on the small GPU"));
}

__global__ void write_lane(int* out) {
  int lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  out[threadIdx.x] = lane;
}

__global__ void increment(int* values) {
  ++values[threadIdx.x];
}

TEST(SourceExecutor, CannotRunInlinePtxAndLeavesTheGpusResultForLaterLaunches) {
  warpdiff::Options options;
  options.executor = warpdiff::ExecutorKind::source;
  Harness h(options);
  auto out = h.buffer<int>("out", 4);
  const Report report = h.run({1, 4}, write_lane, out.data());
  EXPECT_EQ(report.verdict(), Verdict::inconclusive);
  EXPECT_THAT(only_warning(report, Kind::unsupported).accesses, ElementsAre(at_line_with("asm(")));
  if (compared_a_gpu(report)) {
    EXPECT_TRUE(has_no_findings(h.run({1, 4}, increment, out.data())));
    EXPECT_THAT(out.to_vector(), ElementsAre(1, 2, 3, 4));
  }
}

struct WriteSide {
  int* out;

  __host__ __device__ void operator()() const {
#ifdef __CUDA_ARCH__
    *out = 1;
#else
    *out = 2;
#endif
  }
};

TEST(CheckHostBranches, CanBeTurnedOff) {
  Options options;
  const auto run = [&] {
    Harness h(options);
    auto out = h.buffer<int>("out", 1);
    return h.run({1, 1}, WriteSide{out.data()});
  };
  EXPECT_EQ(only_error(run(), Kind::output_mismatch).cause, "host_branch");
  options.check_host_branches = false;
  EXPECT_TRUE(has_no_findings(run()));
}

}  // namespace
