// Races that a GPU mostly gets away with: lock-step, missing fences, narrow scopes, plain reads.

#include "sweep.hpp"

namespace cases {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using warpdiff::Finding;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Operation;
using warpdiff::Report;

template <class Word, bool SyncsWarp>
struct LastWarpReduction {
  const int* in;
  int* out;

  WARPDIFF_HD void operator()() const {
    __shared__ int sums[64];
    const int t = threadIdx.x;
    sums[t] = in[t];
    __syncthreads();
    Word* view = sums;
    for (int half = 32; t < 32 && half > 0; half /= 2) {
      const int sum = view[t] + view[t + half];
      sync_warp();
      view[t] = sum;
      sync_warp();
    }
    if (t == 0) {
      *out = sums[0];
    }
  }

  WARPDIFF_HD static void sync_warp() {
    if (SyncsWarp) {
      __syncwarp();
    }
  }
};

template <class Word>
Report rely_on_lock_step(Harness& h) {
  auto in = h.buffer("in", scattered(64));
  auto out = h.buffer<int>("out", 1);
  Report report = h.run({1, 64}, LastWarpReduction<Word, false>{in.data(), out.data()});
  const Finding race = only_error(report, Kind::data_race);
  EXPECT_THAT(race.accesses, ElementsAre(access(Operation::write, "view[t] = sum"),
                                         access(Operation::read, "view[t + half]")));
  EXPECT_EQ(element_of(race.accesses[0]), "sums[1]");
  EXPECT_EQ(race.accesses[0].thread.x, 1U);
  EXPECT_EQ(race.accesses[1].thread.x, 0U);
  EXPECT_THAT(race.message, HasSubstr("no barrier between them"));
  EXPECT_THAT(race.help, HasSubstr("__syncwarp()"));
  return report;
}

TEST(LockStepBug, Plain) {
  sweep(rely_on_lock_step<int>);
}

TEST(LockStepBug, Volatile) {
  sweep(rely_on_lock_step<volatile int>);
}

template <class Word>
Report sync_the_last_warp(Harness& h) {
  auto in = h.buffer("in", scattered(64));
  auto out = h.buffer<int>("out", 1);
  Report report = h.run({1, 64}, LastWarpReduction<Word, true>{in.data(), out.data()});
  EXPECT_TRUE(has_no_findings(report));
  EXPECT_EQ(out.to_vector()[0], sum_of(scattered(64)));
  return report;
}

TEST(LockStepFixed, Plain) {
  sweep(sync_the_last_warp<int>);
}

TEST(LockStepFixed, Volatile) {
  sweep(sync_the_last_warp<volatile int>);
}

__global__ void reduce_between_fences(int* out) {
  __shared__ volatile int sums[64];
  int sum = sums[threadIdx.x] = 1;
  __syncthreads();
  for (int half = 32; threadIdx.x < 32 && half > 0; half /= 2) {
    __threadfence_block();
    sum += sums[threadIdx.x + half];
    sums[threadIdx.x] = sum;
  }
  out[threadIdx.x] = sum;
}

TEST(LockStepBug, FencesInPlaceOfSyncwarp) {
  sweep([](Harness& h) {
    auto out = h.buffer<int>("out", 64);
    Report report = h.run({1, 64}, reduce_between_fences, out.data());
    EXPECT_THAT(only_error(report, Kind::data_race).message, HasSubstr("lock-step"));
    return report;
  });
}

enum class Reach { none, block, device };

WARPDIFF_HD void fence(Reach reach) {
  if (reach == Reach::block) {
    __threadfence_block();
  } else if (reach == Reach::device) {
    __threadfence();
  }
}

struct Protocol {
  Reach writer_fence = Reach::device;
  Reach ticket = Reach::device;
  Reach reader_fence = Reach::device;
};

template <class Word>
struct LastBlockSum {
  Protocol protocol;
  Word* partials;
  unsigned* tickets;
  int* out;

  WARPDIFF_HD void operator()() const {
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
      partials[blockIdx.x] = blockIdx.x + 1;
      fence(protocol.writer_fence);
      const unsigned ticket = protocol.ticket == Reach::block ? atomicInc_block(tickets, gridDim.x)
                                                              : atomicInc(tickets, gridDim.x);
      is_last = ticket == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && threadIdx.x < gridDim.x) {
      fence(protocol.reader_fence);
      atomicAdd(out, partials[threadIdx.x]);
    }
  }
};

/// `check` is given each report and the sum, which should be 10.
template <class Word = int, class Check>
void sweep_last_block(Protocol protocol, Check check) {
  sweep([&](Harness& h) {
    auto partials = h.buffer<int>("partials", 4);
    auto tickets = h.buffer("tickets", std::vector<unsigned>{0});
    auto out = h.buffer("out", zeros(1));
    Report report =
        h.run({4, 32}, LastBlockSum<Word>{protocol, partials.data(), tickets.data(), out.data()});
    check(report, out.to_vector()[0]);
    return report;
  });
}

void expect_race_on_partials(const Finding& race, const char* missing) {
  ASSERT_THAT(race.accesses, ElementsAre(access(Operation::write, "partials[blockIdx.x] ="),
                                         access(Operation::read, "partials[threadIdx.x]")));
  const warpdiff::Access& write = race.accesses[0];
  EXPECT_EQ(element_of(write), "partials[" + std::to_string(write.block.x) + "]");
  EXPECT_EQ(race.accesses[1].thread.x, write.block.x);
  EXPECT_NE(race.accesses[1].block.x, write.block.x);
  EXPECT_THAT(race.message, HasSubstr(missing));
  EXPECT_THAT(race.help, HasSubstr("__threadfence()"));
}

void expect_unfenced_writers(const Report& report, int /*sum*/) {
  expect_race_on_partials(only_error(report, Kind::data_race), "no fence before the first");
}

void expect_clean_sum(const Report& report, int sum) {
  EXPECT_TRUE(has_no_findings(report));
  EXPECT_EQ(sum, 10);
}

TEST(LastBlockBug, NoFenceInTheWriters) {
  sweep_last_block({Reach::none}, expect_unfenced_writers);
}

TEST(LastBlockBug, VolatileInPlaceOfTheWritersFence) {
  sweep_last_block<volatile int>({Reach::none}, expect_unfenced_writers);
}

TEST(ReadersFence, IsNeeded) {
  sweep_last_block({Reach::device, Reach::device, Reach::none}, [](const Report& report, int) {
    expect_race_on_partials(only_error(report, Kind::data_race), "has no fence after it");
  });
}

TEST(LastBlockFixed, FencesOnBothSides) {
  sweep_last_block({}, expect_clean_sum);
}

TEST(LastBlockFixed, VolatileRead) {
  sweep_last_block<volatile int>({Reach::device, Reach::device, Reach::none}, expect_clean_sum);
}

TEST(ScopeBug, BlockFenceInTheWriters) {
  sweep_last_block({Reach::block}, [](const Report& report, int) {
    expect_race_on_partials(only_error(report, Kind::data_race),
                            "fence between them has only block scope");
  });
}

// It is no worse than no fence at all.
TEST(ReadersFence, NeedsDeviceScope) {
  sweep_last_block({Reach::device, Reach::device, Reach::block}, [](const Report& report, int) {
    expect_race_on_partials(only_error(report, Kind::data_race), "fence has only block scope");
  });
}

TEST(ScopeBug, BlockAtomicAsTheTicket) {
  sweep_last_block({Reach::device, Reach::block}, [](const Report& report, int) {
    EXPECT_EQ(report.verdict(), warpdiff::Verdict::bug);
    EXPECT_THAT(report.findings(),
                ::testing::Each(AllOf(Field(&Finding::kind, Kind::data_race),
                                      Field(&Finding::message, HasSubstr("only block scope")))))
        << report;
  });
}

__global__ void count_in_block_scope(int* counts, int stride) {
  atomicAdd_block(&counts[blockIdx.x * stride], 1);
}

TEST(ScopeBug, BlocksShareACounter) {
  sweep([](Harness& h) {
    auto counts = h.buffer("counts", zeros(2));
    Report report = h.run({2, 32}, count_in_block_scope, counts.data(), 0);
    const Finding race = only_error(report, Kind::data_race);
    EXPECT_THAT(race.accesses, ::testing::Each(access(Operation::atomic, "atomicAdd_block")));
    EXPECT_EQ(element_of(race.accesses.at(0)), "counts[0]");
    EXPECT_EQ(race.accesses.at(0).block.x, 0U);
    EXPECT_EQ(race.accesses.at(1).block.x, 1U);
    EXPECT_THAT(race.message, HasSubstr("only block scope"));
    return report;
  });
}

TEST(ScopeFixed, BlocksShareACounter) {
  sweep([](Harness& h) {
    auto counts = h.buffer("counts", zeros(2));
    Report report = h.run({2, 32}, count_in_block_scope, counts.data(), 1);
    EXPECT_TRUE(has_no_findings(report));
    EXPECT_THAT(counts.to_vector(), ElementsAre(32, 32));
    return report;
  });
}

template <bool WithBarrier>
struct CountThenRead {
  int* count;
  int* out;

  WARPDIFF_HD void operator()() const {
    atomicAdd(count, 1);
    if (WithBarrier) {
      __syncthreads();
    }
    if (threadIdx.x == 5) {
      *out = *count;
    }
  }
};

TEST(PlainReadBug, OfAnAtomicCounter) {
  sweep([](Harness& h) {
    auto count = h.buffer("count", zeros(1));
    auto out = h.buffer<int>("out", 1);
    Report report = h.run({1, 64}, CountThenRead<false>{count.data(), out.data()});
    const Finding race = only_error(report, Kind::data_race);
    EXPECT_THAT(race.accesses, ElementsAre(access(Operation::atomic, "atomicAdd(count, 1)"),
                                           access(Operation::read, "*out = *count")));
    EXPECT_EQ(element_of(race.accesses[1]), "count[0]");
    EXPECT_EQ(race.accesses[1].thread.x, 5U);
    EXPECT_THAT(race.message, HasSubstr("one with an atomic and one without"));
    return report;
  });
}

TEST(PlainReadFixed, OfAnAtomicCounter) {
  sweep([](Harness& h) {
    auto count = h.buffer("count", zeros(1));
    auto out = h.buffer<int>("out", 1);
    Report report = h.run({1, 64}, CountThenRead<true>{count.data(), out.data()});
    EXPECT_TRUE(has_no_findings(report));
    EXPECT_EQ(out.to_vector()[0], 64);
    return report;
  });
}

WARPDIFF_HD __forceinline__ int element_at(const int* values, int index) {
  return values[index];
}

WARPDIFF_HD __forceinline__ int mirror_image(const int* values) {
  return element_at(values, 127 - global_index());
}

__global__ void reverse(const int* in, int* out) {
  const int value = mirror_image(in);
  out[global_index()] = value;
}

TEST(InPlaceBug, Reversal) {
  sweep([](Harness& h) {
    auto values = h.buffer("values", scattered(128));
    Report report = h.run({2, 64}, reverse, values.data(), values.data());
    const Finding race = only_error(report, Kind::data_race);
    EXPECT_THAT(race.accesses, ElementsAre(access(Operation::write, "out[global_index()] = value"),
                                           access(Operation::read, "return values[index]")));
    const warpdiff::Access& read = race.accesses.at(1);
    EXPECT_EQ(element_of(read), "values[0]");
    EXPECT_EQ(read.block.x, 1U);
    EXPECT_EQ(read.thread.x, 63U);
    EXPECT_EQ(race.count, 128U);
    EXPECT_THAT(read.place.function, HasSubstr("element_at"));
    EXPECT_THAT(read.callers,
                ElementsAre(Field(&warpdiff::SourcePlace::text, HasSubstr("element_at(values")),
                            Field(&warpdiff::SourcePlace::text, HasSubstr("mirror_image(in)"))));
    return report;
  });
}

TEST(InPlaceFixed, Reversal) {
  sweep([](Harness& h) {
    auto in = h.buffer("in", scattered(128));
    auto out = h.buffer<int>("out", 128);
    Report report = h.run({2, 64}, reverse, in.data(), out.data());
    EXPECT_TRUE(has_no_findings(report));
    EXPECT_EQ(out.to_vector().front(), in.to_vector().back());
    return report;
  });
}

}  // namespace
}  // namespace cases
