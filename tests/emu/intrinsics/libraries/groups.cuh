#pragma once

// Cooperative groups: their results are the GPU's, and each orders its own threads and no others.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <vector>

#include <warpdiff/gtest.hpp>

#include "../../../cases/accesses.hpp"
#include "../table.hpp"

namespace conformance {

namespace cg = cooperative_groups;
using cases::at_line_with;
using cases::counting_up;
using cases::has_no_findings;
using cases::only_error;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;
using warpdiff::Kind;

template <unsigned Size>
__device__ cg::thread_block_tile<Size> tile() {
  return cg::tiled_partition<Size>(cg::this_thread_block());
}

#define RANKS(group) group.thread_rank(), group.size(), group.meta_group_rank()
#define COLLECTIVES(group)                                                                       \
  RANKS(group), group.shfl(a % 99, 0), group.any(a % 9 == 0), group.all(a % 9 != 0),             \
      cg::reduce(group, a % 99, cg::plus<unsigned>()),                                           \
      cg::reduce(group, float(a % 99), cg::greater<float>()), cg::inclusive_scan(group, a % 99), \
      cg::exclusive_scan(group, a % 99, cg::bit_xor<unsigned>())
#define WITHIN_A_WARP(group)                                                                     \
  COLLECTIVES(group), group.shfl_up(a % 99, 1), group.shfl_down(a % 99, 2), group.ballot(a % 2), \
      group.match_any(a % 3)

CONFORMANCE_TABLE(Tiles, unsigned, Bits, WITHIN_A_WARP(tile<4>()), WITHIN_A_WARP(tile<32>()),
                  COLLECTIVES(tile<64>()), RANKS(tile<1>()), RANKS(tile<2>()), RANKS(tile<8>()),
                  tile<16>().shfl_xor(make_uint3(1, 2, lane), 5).z,
                  cg::tiled_partition(cg::this_thread_block(), 8).thread_rank(),
                  cg::invoke_one_broadcast(tile<32>(), [] { return 7; }),
                  cg::this_grid().thread_rank());

TEST(Groups, Tiles) {
  const Results<Tiles> table({{1}, {2}, {3}, {4}}, words<unsigned>());
  EXPECT_EQ(table.at<unsigned>("cg::reduce(tile<4>(), a % 99, cg::plus<unsigned>())", 1), 10U);
  EXPECT_EQ(table.at<unsigned>("cg::inclusive_scan(tile<64>(), a % 99)", 2), 6U);
  EXPECT_EQ(table.at<unsigned>("tile<4>().ballot(a % 2)"), 5U);
  EXPECT_EQ(table.at<unsigned>("tile<8>().meta_group_rank()", 43), 5U);
  EXPECT_EQ(table.at<unsigned>("cg::this_grid().thread_rank()", 70), 70U);
}

__device__ cg::coalesced_group labeled(int lane) {
  return cg::labeled_partition(tile<32>(), lane % 3);
}

CONFORMANCE_TABLE(Partitions, unsigned, Bits, WITHIN_A_WARP(labeled(lane)),
                  COLLECTIVES(cg::binary_partition(tile<16>(), a % 2 != 0)));

TEST(Groups, Partitions) {
  const Results<Partitions> table({{1}, {2}, {3}, {4}}, words<unsigned>());
  EXPECT_EQ(table.at<unsigned>("labeled(lane).size()", 2), 10U);
  EXPECT_EQ(table.at<unsigned>("cg::inclusive_scan(labeled(lane), a % 99)", 3), 5U);
}

/// One atomic for all the lanes that happen to run together.
struct TakeTickets {
  unsigned* next;
  int* taken;
  __device__ void operator()() const {
    if (threadIdx.x % 3 == 0) {
      const cg::coalesced_group active = cg::coalesced_threads();
      const unsigned first = active.thread_rank() == 0 ? atomicAdd(next, active.size()) : 0;
      taken[active.shfl(first, 0) + active.thread_rank()] = 1;
    }
  }
};

TEST(Groups, CoalescedThreadsShareAnAtomic) {
  warpdiff::Harness h;
  auto next = h.buffer("next", std::vector<unsigned>(1));
  auto taken = h.buffer<int>("taken", 64);
  EXPECT_TRUE(has_no_findings(h.run({2, 96}, TakeTickets{next.data(), taken.data()})));
  EXPECT_THAT(taken.to_vector(), Each(1));
}

/// Each thread reads what the one `distance` away wrote, after a barrier of their tile.
template <unsigned Size>
struct Swap {
  int* out;
  unsigned distance;
  __device__ void operator()() const {
    __shared__ int slots[256];
    const auto group = tile<Size>();
    slots[threadIdx.x] = cg::reduce(group, 1, cg::plus<int>()) + int(threadIdx.x);
    group.sync();
    out[threadIdx.x] = slots[threadIdx.x ^ distance];
  }
};

template <unsigned Size>
void expect_to_order_only_itself() {
  SCOPED_TRACE(Size);
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 256);
  EXPECT_TRUE(has_no_findings(h.run({1, 256}, Swap<Size>{out.data(), Size - 1})));
  EXPECT_EQ(out.to_vector()[0], int(2 * Size - 1));
  EXPECT_THAT(only_error(h.run({1, 256}, Swap<Size>{out.data(), Size}), Kind::data_race).accesses,
              UnorderedElementsAre(at_line_with("cg::reduce"), at_line_with("^ distance")));
}

TEST(Groups, ATileOrdersOnlyItsOwnThreads) {
  expect_to_order_only_itself<8>();
  expect_to_order_only_itself<32>();
  expect_to_order_only_itself<128>();
}

struct SyncInBranch {
  int* out;
  __device__ void operator()() const {
    const cg::thread_block block = cg::this_thread_block();
    if (block.thread_rank() < 32) {
      cg::sync(block);
    }
    out[block.thread_rank()] = 1;
  }
};

TEST(Groups, ABlockSyncThatSomeSkipIsFoundAtItsCaller) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 64);
  const warpdiff::Report report = h.run({1, 64}, SyncInBranch{out.data()});
  EXPECT_THAT(only_error(report, Kind::barrier_divergence).accesses.at(0),
              at_line_with("cg::sync(block)"));
}

/// Each round moves every value on by a block and a thread.
__global__ void rotate(int* values, int rounds, bool guards_the_reads) {
  const cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < rounds; ++round) {
    const int next = values[(grid.thread_rank() + blockDim.x + 1) % grid.size()];
    if (guards_the_reads) {
      grid.sync();
    }
    values[grid.thread_rank()] = next;
    grid.sync();
  }
}

TEST(Groups, AGridSyncOrdersAllBlocks) {
  warpdiff::Harness h;
  auto values = h.buffer("values", counting_up(12 * 64));
  const auto launch = [&](bool guards_the_reads) {
    int* data = values.data();
    int rounds = 3;
    void* arguments[] = {&data, &rounds, &guards_the_reads};
    return h.observe([&] {
      EXPECT_EQ(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(rotate), 12, 64, arguments),
                cudaSuccess);
    });
  };
  EXPECT_TRUE(has_no_findings(launch(true)));
  EXPECT_EQ(values.to_vector()[0], 3 * 65);
  EXPECT_THAT(only_error(launch(false), Kind::data_race).accesses,
              UnorderedElementsAre(at_line_with("const int next"), at_line_with("= next")));
}

TEST(Groups, AGridSyncNeedsACooperativeLaunch) {
  warpdiff::Harness h;
  auto values = h.buffer("values", counting_up(128));
  const warpdiff::Finding trap =
      only_error(h.run({2, 64}, rotate, values.data(), 1, true), Kind::assertion);
  EXPECT_THAT(trap.message, HasSubstr("cudaLaunchCooperativeKernel"));
  EXPECT_THAT(trap.accesses, ElementsAre(at_line_with("grid.sync()")));
}

struct StagedReverse {
  const int* in;
  int* out;
  bool waits;
  __device__ void operator()() const {
    __shared__ int staged[50];
    const auto warp = tile<32>();
    cg::memcpy_async(warp, staged, in, sizeof staged);
    if (waits) {
      cg::wait(warp);
    } else {
      warp.sync();
    }
    out[threadIdx.x] = staged[49 - threadIdx.x];
  }
};

TEST(Groups, AnAsynchronousCopyHasNoValueUntilItIsWaitedFor) {
  warpdiff::Harness h;
  auto in = h.buffer("in", counting_up(50));
  auto out = h.buffer<int>("out", 32);
  EXPECT_TRUE(has_no_findings(h.run({1, 32}, StagedReverse{in.data(), out.data(), true})));
  EXPECT_EQ(out.to_vector()[1], 48);
  const warpdiff::Report early = h.run({1, 32}, StagedReverse{in.data(), out.data(), false});
  EXPECT_THAT(only_error(early, Kind::data_race).accesses,
              ElementsAre(at_line_with("memcpy_async(warp"), at_line_with("staged[49 -")));
}

}  // namespace conformance
