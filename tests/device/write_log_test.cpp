// The host's half of the write log, against a GPU that hands back entries written by hand.

#include <gmock/gmock.h>

#include <vector>

#include "device/instrument/control_block.hpp"
#include "device/instrument/instrumented_kernel.hpp"

namespace warpdiff::detail::device::instrumentation {
namespace {

constexpr Address buffer = address_space::buffer_address(address_space::first_small_slot - 1);

class ScriptedGpu final : public Gpu {
 public:
  [[nodiscard]] bool is_live() const override { return true; }
  std::vector<const Build*> builds_to_try(const Image& /*image*/) override { return {}; }

  GpuAnswer run(const Job& job, const GpuSettings& /*settings*/) override {
    Memory result;
    for (const Region& region : job.regions) {
      result.push_back(region.bytes);
    }
    log_address = result.back().read_value<ControlHeader>(0).log;
    Contents& log = result.at(result.size() - 2);
    header = log.read_value<LogHeader>(0);
    header.offered = entries.size() + unlogged;
    log.write_value(0, header);
    for (std::size_t index = 0; index < entries.size(); ++index) {
      log.write_value(entries_offset + index * sizeof(LogEntry), entries[index]);
    }
    return {.outcome = GpuOutcome{.results = {result}}};
  }

  std::vector<LogEntry> entries;
  std::size_t unlogged = 0;
  LogHeader header;
  Address log_address = 0;
};

class GpuWriteLog : public testing::Test {
 protected:
  WriteTrace trace(const WriteFilter& filter) {
    const Job job{.shape = {4, 64}, .regions = {{.address = buffer, .bytes = Contents(256, 0)}}};
    return log_writes(logger, gpu, job, filter, 1).value();
  }

  const Build build{.ptx = R"(
    .version 8.0
    .target sm_80
    .address_size 64
    .shared .align 4 .b8 tile[64];
    .entry kernel() {
      st.global.v2.u32 [%rd1], {%r1, %r2};
      red.shared.add.f32 [tile+8], %f1;
    })"};
  InstrumentedKernel logger{
      ptx::Module(build.ptx), build, {.gpu_symbol = "kernel"}, Purpose::log_writes};
  ScriptedGpu gpu;
};

TEST_F(GpuWriteLog, TellsWhoWroteWhatWhere) {
  gpu.entries = {{{7}, (3 << thread_bits) + 5, buffer + 16, 0, blank_word + 2},
                 {{9}, 0, (Address{1} << variable_shift) + 8, 1, blank_word}};
  const std::vector<Write> writes = trace({}).writes;
  ASSERT_EQ(writes.size(), 2U);
  EXPECT_EQ(writes[0].thread, (GpuThread{3, 5}));
  EXPECT_TRUE(writes[0].covers({.index = 0}, 23));
  EXPECT_EQ(writes[0].value[0], 7);
  EXPECT_EQ(writes[0].barriers, 2U);
  EXPECT_TRUE(writes[1].covers({.is_shared = true}, 8));
  EXPECT_EQ(writes[1].form, WriteForm::sum);
  EXPECT_NE(gpu.log_address, buffer);
}

TEST_F(GpuWriteLog, KeepsAVectorThatReachesIntoTheWindow) {
  gpu.entries = {{{}, 2 << thread_bits, buffer + 32}, {{}, 2 << thread_bits, buffer + 40}};
  const std::vector<Write> writes = trace({.window = RegionWindow{0, 44, 4}, .block = 2}).writes;
  EXPECT_THAT(writes, testing::ElementsAre(testing::Field(&Write::offset, 40)));
  EXPECT_EQ(gpu.header.first_place, buffer + 32);
  EXPECT_EQ(gpu.header.places, 16U);
  EXPECT_EQ(gpu.header.first_rank, 2U << thread_bits);
  EXPECT_EQ(gpu.header.ranks, 64U);
}

TEST_F(GpuWriteLog, SaysWhenItWasFull) {
  gpu.unlogged = log_capacity + 1;
  EXPECT_FALSE(trace({}).is_whole);
}

}  // namespace
}  // namespace warpdiff::detail::device::instrumentation
