// Correct code that looks suspicious, and the limits of what the order of atomics excuses.

#include "sweep.hpp"

namespace cases {
namespace {

using ::testing::Each;
using ::testing::Field;
using ::testing::HasSubstr;
using warpdiff::Finding;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

constexpr int threads = 128;

/// Runs a kernel from scattered numbers to zeros, and gives `check` the report and the output.
template <class Check>
void sweep_kernel(void (*kernel)(const int*, int*), Check check) {
  sweep([&](Harness& h) {
    auto in = h.buffer("in", scattered(threads));
    auto out = h.buffer("out", zeros(threads));
    Report report = h.run({2, threads / 2}, kernel, in.data(), out.data());
    check(report, out.to_vector());
    return report;
  });
}

auto is_silent_and_gives(int first_output) {
  return [=](const Report& report, const std::vector<int>& out) {
    EXPECT_TRUE(has_no_findings(report));
    EXPECT_EQ(out[0], first_output);
  };
}

auto warns_of(Kind kind, const char* message) {
  return [=](const Report& report, const std::vector<int>& /*out*/) {
    EXPECT_THAT(only_warning(report, kind).message, HasSubstr(message));
  };
}

__global__ void flag_any_odd(const int* in, int* out) {
  if (in[global_index()] % 2 == 1) {
    *out = 1;
  }
}

TEST(StoreIdiom, OneValueFromManyThreads) {
  sweep_kernel(flag_any_odd, warns_of(Kind::data_race, "the same value"));
}

template <class Part>
__global__ void write_parts_of_words(const int* /*in*/, int* out) {
  reinterpret_cast<Part*>(out)[global_index()] = 1;
}

TEST(StoreIdiom, NeighbouringBytesAndHalves) {
  sweep_kernel(write_parts_of_words<char>, is_silent_and_gives(0x01010101));
  sweep_kernel(write_parts_of_words<short>, is_silent_and_gives(0x00010001));
}

struct Padded {
  char tag;
  int value;
};

__global__ void copy_padded(const int* in, int* out) {
  __shared__ Padded items[threads];
  __shared__ Padded copies[threads];
  items[threadIdx.x].tag = 1;
  items[threadIdx.x].value = in[global_index()];
  copies[threadIdx.x] = items[threadIdx.x];
  __syncthreads();
  out[global_index()] = copies[threadIdx.x].value;
}

__global__ void load_past_the_valid_part(const int* in, int* out) {
  __shared__ int tile[threads];
  tile[threadIdx.x] = in[global_index()];
  __syncthreads();
  const int next = tile[threadIdx.x + 1];
  out[global_index()] = next * (in[0] > 0 && threadIdx.x + 1 < blockDim.x);
}

TEST(UnsetValueIdiom, NeverReachesAnOutput) {
  sweep_kernel(copy_padded, [](const Report& report, const std::vector<int>& out) {
    EXPECT_TRUE(warpdiff::is_clean(report));
    EXPECT_EQ(out, scattered(threads));
  });
  sweep_kernel(load_past_the_valid_part, warns_of(Kind::uninitialized_read, "`tile[64]`"));
}

__global__ void hash_with_overflow(const int* in, int* out) {
  int hash = in[global_index()];
  for (int round = 0; round < 8; ++round) {
    hash = hash * 16777619 + round;
  }
  out[global_index()] = hash;
}

TEST(OverflowIdiom, InAHash) {
  sweep_kernel(hash_with_overflow, warns_of(Kind::undefined_arithmetic, "overflows"));
}

__constant__ int constant_table[2] = {10, 20};
__device__ int device_table[2] = {100, 200};

__device__ __noinline__ void add_to(int* total, int value) {
  *total += value;
}

__global__ void read_tables(const int* in, int* out) {
  constexpr int local_table[2] = {1000, 2000};
  const int odd = in[global_index()] % 2;
  int total = "12"[odd] - '0';
  add_to(&total, constant_table[odd] + device_table[odd] + local_table[odd]);
  out[global_index()] = total;
}

TEST(TableIdiom, LiteralsConstantsAndOwnLocals) {
  sweep_kernel(read_tables, is_silent_and_gives(2222));
}

/// The seed is read long before the swap, with many other reads between.
__global__ void add_by_swapping(const int* in, int* out) {
  int seen = *out;
  int share = 0;
  for (int index = 0; index < threads; ++index) {
    share += index == global_index() ? in[index] : in[index] / 256;
  }
  int assumed = 0;
  do {
    assumed = seen;
    seen = atomicCAS(out, assumed, assumed + share);
  } while (seen != assumed);
}

__global__ void raise_by_swapping(const int* in, int* out) {
  const int value = in[global_index()];
  for (int seen = *out; seen < value;) {
    seen = atomicCAS(out, seen, value);
  }
}

/// The seed is read in two halves, as a half2 is.
__global__ void add_from_halves(const int* in, int* out) {
  const auto* halves = reinterpret_cast<const unsigned short*>(out);
  const int low = halves[0];
  const int high = halves[1];
  int seen = low | high << 16;
  int assumed = 0;
  do {
    assumed = seen;
    seen = atomicCAS(out, assumed, assumed + in[global_index()]);
  } while (seen != assumed);
}

TEST(SwapIdiom, APlainReadSeedsTheLoop) {
  sweep_kernel(add_from_halves, is_silent_and_gives(sum_of(scattered(threads))));
  sweep_kernel(add_by_swapping, is_silent_and_gives(sum_of(scattered(threads))));
  sweep_kernel(raise_by_swapping, is_silent_and_gives(sorted(scattered(threads)).back()));
}

struct PortableSum {
  const int* in;
  int* out;

  __host__ __device__ static void accumulate(int* total, int value) {
#ifdef __CUDA_ARCH__
    atomicAdd(total, value);
#else
    *total += value;
#endif
  }

  __host__ __device__ void operator()() const {
    accumulate(out, in[threadIdx.x]);
  }
};

TEST(HostBranchIdiom, AtomicOnlyOnTheDevice) {
  sweep([](Harness& h) {
    auto in = h.buffer("in", scattered(threads));
    auto out = h.buffer("out", zeros(1));
    Report report = h.run({1, threads}, PortableSum{in.data(), out.data()});
    is_silent_and_gives(sum_of(scattered(threads)))(report, out.to_vector());
    return report;
  });
}

constexpr int items = 1024;
const warpdiff::Launch over_items{items / 64, 64};

/// Whether this thread is to go wrong, which it does only on a GPU.
WARPDIFF_HD bool goes_wrong([[maybe_unused]] bool faulty) {
#ifdef WARPDIFF_EMULATOR
  return false;
#else
  return faulty && global_index() == 700;
#endif
}

void expect_order_at_most(const Report& report) {
  EXPECT_TRUE(has_only_notes(report));
  EXPECT_THAT(report.findings(), Each(Field(&Finding::cause, "atomic_order"))) << report;
}

void expect_unexcused(const Report& report, const char* buffer) {
  if (!compared_a_gpu(report)) {
    GTEST_SKIP() << "the fault shows only on a GPU";
  }
  EXPECT_THAT(only_error(report, Kind::output_mismatch).message, HasSubstr(buffer));
}

template <class T>
__global__ void fill_work_list(T* list, int* length, bool faulty) {
  if (global_index() % 4 == 0) {
    list[atomicAdd(length, 1)] = static_cast<T>(global_index() + (goes_wrong(faulty) ? 1 : 0));
  }
}

template <class T>
Report run_work_list(Harness& h, bool faulty) {
  auto list = h.buffer<T>("list", items / 4);
  auto length = h.buffer("length", zeros(1));
  return h.run(over_items, fill_work_list<T>, list.data(), length.data(), faulty);
}

template <class T>
Report fill_in_any_order(Harness& h) {
  Report report = run_work_list<T>(h, false);
  expect_order_at_most(report);
  return report;
}

TEST(OrderIdiom, WorkList) {
  sweep(fill_in_any_order<int>);
  sweep(fill_in_any_order<float>);
}

TEST(OrderBug, WrongItemInAWorkList) {
  Harness h;
  expect_unexcused(run_work_list<int>(h, true), "`list`");
  expect_unexcused(run_work_list<float>(h, true), "`list`");
}

/// Each thread adds `terms` numbers that lie about `mean`.
template <class T>
__global__ void sum_atomically(T* sum, int terms, float mean, bool faulty) {
  for (int term = goes_wrong(faulty) ? terms / 4 : 0; term < terms; ++term) {
    const int noise = (global_index() * terms + term) * 37 % 1024;
    atomicAdd(sum, static_cast<T>(mean + (noise - 511.5F) / 3));
  }
}

template <class T>
Report run_sum(Harness& h, int terms, float mean, bool faulty) {
  auto sum = h.buffer("sum", std::vector<T>(1));
  return h.run(over_items, sum_atomically<T>, sum.data(), terms, mean, faulty);
}

TEST(OrderIdiom, SumsOfEachType) {
  for (const float mean : {200.0F, 0.0F}) {
    for (const auto run : {run_sum<float>, run_sum<double>, run_sum<int>}) {
      sweep([&](Harness& h) {
        Report report = run(h, 1, mean, false);
        expect_order_at_most(report);
        return report;
      });
    }
  }
}

TEST(OrderIdiom, LongFloatSum) {
  Harness h;
  expect_order_at_most(run_sum<float>(h, 64, 200, false));
}

TEST(OrderBug, TermsMissingFromASum) {
  Harness h;
  expect_unexcused(run_sum<float>(h, 64, 200, true), "`sum`");
  expect_unexcused(run_sum<int>(h, 64, 200, true), "`sum`");
}

struct Allotment {
  int offset;
  float weight;
};

/// The offsets and the winner depend on the order, and the weights do not.
__global__ void allot(Allotment* allotments, int* top, float* winner, bool faulty) {
  const int size = 1 + global_index() % 7;
  allotments[global_index()] = {atomicAdd(top, size), goes_wrong(faulty) ? 2.0F : size};
  atomicExch(winner, static_cast<float>(global_index()));
}

Report run_allot(Harness& h, bool faulty) {
  auto allotments = h.buffer<Allotment>("allotments", items);
  auto top = h.buffer("top", zeros(1));
  auto winner = h.buffer("winner", std::vector<float>(1));
  return h.run(over_items, allot, allotments.data(), top.data(), winner.data(), faulty);
}

TEST(OrderIdiom, OffsetsAndWinners) {
  sweep([](Harness& h) {
    Report report = run_allot(h, false);
    expect_order_at_most(report);
    return report;
  });
}

TEST(OrderBug, WrongValueBesideAnOffset) {
  Harness h;
  expect_unexcused(run_allot(h, true), "`allotments`");
}

/// Each block takes a ticket, and adds its value to the sum that the block before it posts. One
/// word holds both the sum and the fact that it is there, so no fence is needed.
template <bool Waits>
__global__ void chain_sums(int* next_ticket, volatile int* sums) {
  const int ticket = atomicAdd(next_ticket, 1);
  int before = 0;
  while (ticket != 0 && (before = sums[ticket - 1]) == 0 && Waits) {
  }
  sums[ticket] = before + 1;
}

TEST(FlagIdiom, AWordThatIsItsOwnFlagMustBeWaitedFor) {
  sweep(
      [](Harness& h) {
        auto next_ticket = h.buffer("next_ticket", zeros(1));
        auto sums = h.buffer("sums", zeros(2));
        Report report = h.run({2, 1}, chain_sums<true>, next_ticket.data(), sums.data());
        EXPECT_TRUE(has_no_findings(report));
        EXPECT_EQ(sums.to_vector().back(), 2);
        auto again = h.buffer("again", zeros(1));
        only_error(h.run({2, 1}, chain_sums<false>, again.data(), sums.data()), Kind::data_race);
        return report;
      },
      without_gpu());
}

}  // namespace
}  // namespace cases
