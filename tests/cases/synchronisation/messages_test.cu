// Data that is handed on behind a signal, or a sync of some lanes.

#include "sweep.hpp"

namespace cases {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using warpdiff::Finding;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Operation;
using warpdiff::Report;

/// Block 1 gets two messages from block 0, in volatile memory.
__global__ void send_twice(volatile int* messages, int* sent, int* out, bool fenced) {
  if (blockIdx.x == 0) {
    messages[0] = 3;
    __threadfence();
    atomicExch(sent, 1);
    messages[1] = 4;
    if (fenced) {
      __threadfence();
    }
    atomicExch(sent, 2);
  } else {
    while (atomicAdd(sent, 0) != 2) {
    }
    *out = messages[0];
    *out += messages[1];
  }
}

Report run_send_twice(Harness& h, bool fenced) {
  auto messages = h.buffer("messages", zeros(2));
  auto sent = h.buffer("sent", zeros(1));
  auto out = h.buffer<int>("out", 1);
  return h.run({2, 1}, send_twice, messages.data(), sent.data(), out.data(), fenced);
}

TEST(MessageBug, OnlyTheFirstIsFenced) {
  sweep([](Harness& h) {
    Report report = run_send_twice(h, false);
    const Finding race = only_error(report, Kind::data_race);
    EXPECT_THAT(race.accesses, ElementsAre(access(Operation::write, "messages[1] = 4"),
                                           access(Operation::read, "*out += messages[1]")));
    EXPECT_THAT(race.message, HasSubstr("no fence before the first"));
    return report;
  });
}

TEST(MessageFixed, OnlyTheFirstIsFenced) {
  sweep([](Harness& h) {
    Report report = run_send_twice(h, true);
    EXPECT_TRUE(has_no_findings(report));
    return report;
  });
}

__global__ void sum_then_read(int* sum, unsigned* tickets, int* out, bool fenced) {
  atomicAdd(sum, 5);
  if (fenced) {
    __threadfence();
  }
  if (atomicInc(tickets, gridDim.x) == gridDim.x - 1) {
    __threadfence();
    *out = *sum;
    *tickets = 0;
  }
}

Report run_sum_then_read(Harness& h, bool fenced) {
  auto sum = h.buffer("sum", zeros(1));
  auto tickets = h.buffer("tickets", std::vector<unsigned>{0});
  auto out = h.buffer<int>("out", 1);
  return h.run({4, 1}, sum_then_read, sum.data(), tickets.data(), out.data(), fenced);
}

// The reader's own atomic is mostly the last on the word, which must not hide the others.
TEST(MessageBug, AnAtomicSumWithNoFence) {
  sweep([](Harness& h) {
    Report report = run_sum_then_read(h, false);
    EXPECT_THAT(only_error(report, Kind::data_race).accesses,
                ElementsAre(access(Operation::atomic, "atomicAdd(sum, 5)"),
                            access(Operation::read, "*out = *sum")));
    return report;
  });
}

TEST(MessageFixed, AnAtomicSumWithNoFence) {
  sweep([](Harness& h) {
    Report report = run_sum_then_read(h, true);
    EXPECT_TRUE(has_no_findings(report));
    return report;
  });
}

__global__ void pass_between_warps(int* out) {
  __shared__ volatile int flag;
  __shared__ int message;
  if (threadIdx.x == 0) {
    flag = 0;
  }
  __syncthreads();
  if (threadIdx.x == 40) {
    message = 5;
    __threadfence_block();
    flag = 1;
  } else if (threadIdx.x == 0) {
    while (flag == 0) {
    }
    __threadfence_block();
    *out = message;
  }
}

TEST(MessageIdiom, AVolatileFlagInSharedMemory) {
  sweep([](Harness& h) {
    auto out = h.buffer<int>("out", 1);
    Report report = h.run({1, 64}, pass_between_warps, out.data());
    EXPECT_TRUE(has_no_findings(report));
    EXPECT_EQ(out.to_vector()[0], 5);
    return report;
  });
}

/// Each half of a warp syncs by itself.
__global__ void pass_within_halves(int* out, unsigned distance) {
  __shared__ int slots[64];
  slots[threadIdx.x] = threadIdx.x;
  __syncwarp(threadIdx.x % 32 < 16 ? 0x0000ffff : 0xffff0000);
  out[global_index()] = slots[threadIdx.x ^ distance];
}

TEST(MessageIdiom, ASyncOrdersOnlyTheLanesInItsMask) {
  for (const unsigned distance : {8, 16, 32}) {
    const auto scenario = [&](Harness& h) {
      auto out = h.buffer<int>("out", 128);
      Report report = h.run({2, 64}, pass_within_halves, out.data(), distance);
      EXPECT_EQ(report.has(Kind::data_race), distance >= 16) << report;
      return report;
    };
    sweep(scenario, without_gpu());
  }
}

}  // namespace
}  // namespace cases
