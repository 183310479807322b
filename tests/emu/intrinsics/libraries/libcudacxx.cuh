#pragma once

// libcu++'s atomics, barriers and pipelines, with their scopes and orders.

#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/std/bit>
#include <vector>

#include <warpdiff/gtest.hpp>

#include "../../../cases/accesses.hpp"
#include "../table.hpp"

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace conformance {

using cases::at_line_with;
using cases::counting_up;
using cases::has_no_findings;
using cases::only_error;
using testing::Contains;
using testing::Each;
using testing::UnorderedElementsAre;
using warpdiff::Kind;

template <class T>
__device__ cuda::atomic_ref<T, cuda::thread_scope_device> atomic_holding(T* word, T initial) {
  *word = initial;
  return cuda::atomic_ref<T, cuda::thread_scope_device>(*word);
}

template <class T>
__device__ T swapped_if(T* word, T initial, T expected, T value) {
  atomic_holding(word, initial).compare_exchange_strong(expected, value);
  return *word;
}

#define AFTER(call) (atomic_holding(word, a).call, *word)
#define UPDATES                                                                         \
  atomic_holding(word, a).load(), atomic_holding(word, a).exchange(b), AFTER(store(b)), \
      AFTER(fetch_add(b, cuda::memory_order_relaxed)), AFTER(fetch_min(b)),             \
      AFTER(fetch_max(b, cuda::memory_order_acquire)), swapped_if(word, a, b, c)

CONFORMANCE_TABLE(IntReferences, int, Bits, UPDATES, AFTER(fetch_and(b)), AFTER(fetch_or(b)),
                  AFTER(fetch_xor(b)), AFTER(fetch_sub(b / 2)));
CONFORMANCE_TABLE(WideReferences, Wide, Bits, UPDATES, cuda::std::countl_zero(a),
                  cuda::std::bit_width(a));
CONFORMANCE_TABLE(FloatReferences, float, Bits, UPDATES);

TEST(AtomicRef, Operations) {
  const Results<IntReferences> ints({{-2, 3, 9}, {3, 3, 9}}, words<int>());
  EXPECT_EQ(ints.at<int>(NAME_OF(AFTER(fetch_min(b)))), -2);
  EXPECT_EQ(ints.at<int>("swapped_if(word, a, b, c)", 0), -2);
  EXPECT_EQ(ints.at<int>("swapped_if(word, a, b, c)", 1), 9);
  const Results<WideReferences> wide({{~Wide{0}, 1}}, words<Wide>());
  EXPECT_EQ(wide.at<Wide>(NAME_OF(AFTER(fetch_min(b)))), 1U);
  EXPECT_EQ(wide.at<int>("cuda::std::bit_width(a)"), 64);
  const Sample<float> ordinary{{1}, [](Random& random) { return draw_real<float>(random, -4, 4); }};
  const Results<FloatReferences> floats({{1.5F, 2}}, ordinary);
  EXPECT_EQ(floats.at<float>(NAME_OF(AFTER(fetch_add(b, cuda::memory_order_relaxed)))), 3.5F);
}

/// Block 0 hands block 1 a value.
template <class Flag>
struct Message {
  Flag* flag;
  int* data;
  cuda::memory_order store;
  cuda::memory_order load;
  bool fences = false;
  __device__ void operator()() const {
    if (blockIdx.x == 0) {
      data[0] = 42;
      fence(cuda::memory_order_release);
      flag->store(1, store);
      flag->notify_one();
    } else {
      flag->wait(0, load);
      fence(cuda::memory_order_acquire);
      data[1] = data[0];
    }
  }

  __device__ void fence(cuda::memory_order order) const {
    if (fences) {
      cuda::atomic_thread_fence(order, cuda::thread_scope_device);
    }
  }
};

template <class Flag>
warpdiff::Report pass_message(cuda::memory_order store, cuda::memory_order load,
                              bool fences = false) {
  warpdiff::Harness h;
  auto flag = h.buffer("flag", std::vector<int>(1));
  auto data = h.buffer("data", std::vector<int>(2));
  return h.run({2, 1}, Message<Flag>{reinterpret_cast<Flag*>(flag.data()), data.data(), store, load,
                                     fences});
}

TEST(Atomic, ReleaseAndAcquireOrderAMessage) {
  using Flag = cuda::atomic<int, cuda::thread_scope_device>;
  constexpr auto relaxed = cuda::memory_order_relaxed;
  EXPECT_TRUE(
      has_no_findings(pass_message<Flag>(cuda::memory_order_release, cuda::memory_order_acquire)));
  EXPECT_TRUE(has_no_findings(pass_message<Flag>(relaxed, relaxed, true)));
  EXPECT_TRUE(has_no_findings(pass_message<cuda::std::atomic<int>>(cuda::memory_order_seq_cst,
                                                                   cuda::memory_order_seq_cst)));
  EXPECT_THAT(only_error(pass_message<Flag>(relaxed, relaxed), Kind::data_race).accesses,
              UnorderedElementsAre(at_line_with("= 42"), at_line_with("= data[0]")));
}

template <cuda::thread_scope Scope>
struct Count {
  int* count;
  __device__ void operator()() const { ++cuda::atomic_ref<int, Scope>(*count); }
};

TEST(AtomicRef, ABlockScopeDoesNotTakeInOtherBlocks) {
  warpdiff::Harness h;
  auto count = h.buffer("count", std::vector<int>(1));
  EXPECT_TRUE(has_no_findings(h.run({1, 64}, Count<cuda::thread_scope_block>{count.data()})));
  EXPECT_TRUE(has_no_findings(h.run({4, 64}, Count<cuda::thread_scope_device>{count.data()})));
  EXPECT_EQ(count.to_vector()[0], 320);
  const warpdiff::Report report = h.run({4, 64}, Count<cuda::thread_scope_block>{count.data()});
  EXPECT_THAT(only_error(report, Kind::data_race).accesses, Each(at_line_with("++cuda::")));
}

struct ReverseAtBarrier {
  int* out;
  int expected;
  bool waits;
  __device__ void operator()() const {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int slots[64];
    if (threadIdx.x == 0) {
      init(&barrier, expected);
    }
    __syncthreads();
    for (int round = 1; round <= 3; ++round) {
      slots[threadIdx.x] = round * int(threadIdx.x);
      auto token = barrier.arrive();
      if (waits) {
        barrier.wait(cuda::std::move(token));
      }
      out[threadIdx.x] = slots[63 - threadIdx.x];
      if (!waits) {
        return;
      }
      barrier.arrive_and_wait();
    }
  }
};

TEST(Barrier, OrdersThoseThatWait) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 64);
  EXPECT_TRUE(has_no_findings(h.run({1, 64}, ReverseAtBarrier{out.data(), 64, true})));
  EXPECT_EQ(out.to_vector()[0], 189);
  const warpdiff::Report report = h.run({1, 64}, ReverseAtBarrier{out.data(), 64, false});
  EXPECT_THAT(only_error(report, Kind::data_race).accesses, Contains(at_line_with("slots[63 -")));
}

TEST(Barrier, ThatExpectsTooManyIsADeadlock) {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  warpdiff::Harness h(options);
  auto out = h.buffer<int>("out", 64);
  const warpdiff::Report report = h.run({1, 64}, ReverseAtBarrier{out.data(), 65, true});
  EXPECT_THAT(only_error(report, Kind::deadlock).accesses, Each(at_line_with("barrier.wait(")));
}

/// From sm_90 on, one thread makes the whole copy.
struct ReverseAligned {
  const int* in;
  int* out;
  __device__ void operator()() const {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ alignas(16) int staged[64];
    const auto block = cooperative_groups::this_thread_block();
    if (threadIdx.x == 0) {
      init(&barrier, block.size());
    }
    block.sync();
    cuda::memcpy_async(block, staged, in, cuda::aligned_size_t<16>(sizeof staged), barrier);
    barrier.arrive_and_wait();
    out[threadIdx.x] = staged[63 - threadIdx.x];
  }
};

TEST(Barrier, WaitsForTheCopiesThatItTracks) {
  warpdiff::Harness h;
  auto in = h.buffer("in", counting_up(64));
  auto out = h.buffer<int>("out", 64);
  EXPECT_TRUE(has_no_findings(h.run({1, 64}, ReverseAligned{in.data(), out.data()})));
  EXPECT_EQ(out.to_vector()[1], 62);
}

/// Sums four rows, each reversed, and fetches each while the one before is being added.
struct PipelinedSum {
  const int* rows;
  int* sums;
  __device__ void operator()() const {
    __shared__ int stages[2][64];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    const auto block = cooperative_groups::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int row = 0, fetched = 0; row < 4; ++row) {
      for (; fetched < 4 && fetched < row + 2; ++fetched) {
        pipeline.producer_acquire();
        cuda::memcpy_async(block, stages[fetched % 2], rows + 64 * fetched, sizeof stages[0],
                           pipeline);
        pipeline.producer_commit();
      }
      pipeline.consumer_wait();
      sum += stages[row % 2][63 - threadIdx.x];
      pipeline.consumer_release();
    }
    sums[threadIdx.x] = sum;
  }
};

TEST(Pipeline, StagesCopiesForABlock) {
  warpdiff::Harness h;
  auto rows = h.buffer("rows", counting_up(256));
  auto sums = h.buffer<int>("sums", 64);
  EXPECT_TRUE(has_no_findings(h.run({1, 64}, PipelinedSum{rows.data(), sums.data()})));
  EXPECT_EQ(sums.to_vector()[63], 64 + 128 + 192);
}

}  // namespace conformance
