#pragma once

// CUB's warp and block algorithms: their results are the GPU's, and their storage is checked.

#include <cub/cub.cuh>
#include <vector>

#include <warpdiff/gtest.hpp>

#include "../../../cases/accesses.hpp"
#include "../table.hpp"

namespace conformance {

using cases::at_line_with;
using cases::counting_up;
using cases::has_no_findings;
using cases::only_error;
using testing::Contains;
using warpdiff::Kind;

/// An algorithm on storage that no thread still uses. `Copies` groups run it side by side.
template <class Algorithm, unsigned Copies = 1>
__device__ Algorithm fresh() {
  __shared__ typename Algorithm::TempStorage storage[Copies];
  __syncthreads();
  return Algorithm(storage[threadIdx.x * Copies / block_size]);
}

// Only a group's first thread gets the result of a reduction.

template <int Lanes, class T, class... Valid>
__device__ T warp_sum(T value, Valid... valid) {
  const T sum = fresh<cub::WarpReduce<T, Lanes>, block_size / Lanes>().Sum(value, valid...);
  return threadIdx.x % Lanes == 0 ? sum : 0;
}

template <cub::BlockReduceAlgorithm Algorithm, class T, class... Arguments>
__device__ T block_reduce(T value, Arguments... arguments) {
  const T result = fresh<cub::BlockReduce<T, block_size, Algorithm>>().Reduce(value, arguments...);
  return threadIdx.x == 0 ? result : 0;
}

template <int Lanes, class T>
__device__ T warp_scan(T value) {
  fresh<cub::WarpScan<T, Lanes>, block_size / Lanes>().InclusiveSum(value, value);
  return value;
}

template <cub::BlockScanAlgorithm Algorithm, class T>
__device__ T block_scan(T value) {
  fresh<cub::BlockScan<T, block_size, Algorithm>>().ExclusiveSum(value, value);
  return value;
}

__device__ unsigned sorted(unsigned key) {
  unsigned keys[1] = {key};
  fresh<cub::BlockRadixSort<unsigned, block_size, 1>>().Sort(keys);
  return keys[0];
}

#if CUDART_VERSION >= 13000
using Maximum = cuda::maximum<>;
#else
using Maximum = cub::Max;
#endif

#define SUMS                                                                                       \
  warp_sum<32>(a), warp_sum<8>(a), warp_sum<32>(a, 3), warp_scan<32>(a), warp_scan<4>(a),          \
      block_reduce<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(a, cuda::std::plus<>(), 40),                 \
      block_reduce<cub::BLOCK_REDUCE_RAKING>(a, Maximum()), block_scan<cub::BLOCK_SCAN_RAKING>(a), \
      block_scan<cub::BLOCK_SCAN_WARP_SCANS>(a)

CONFORMANCE_TABLE(WordSums, unsigned, Bits, SUMS, sorted(a), cub::MatchAny<3>(a % 8),
                  cub::ThreadLoad<cub::LOAD_CS>(&rows[row].b));
CONFORMANCE_TABLE(FloatSums, float, Bits, SUMS);
CONFORMANCE_TABLE(DoubleSums, double, Bits, warp_sum<32>(a), warp_scan<16>(a));

TEST(Cub, IntegerReductionsScansAndSorting) {
  const Results<WordSums> table({{1, 9}, {2}, {3}, {4}}, words<unsigned>());
  EXPECT_EQ(table.at<unsigned>("warp_sum<32>(a, 3)"), 6U);
  EXPECT_EQ(table.at<unsigned>("warp_scan<4>(a)", 3), 10U);
  EXPECT_EQ(table.at<unsigned>("block_scan<cub::BLOCK_SCAN_RAKING>(a)", 3), 6U);
  EXPECT_EQ(table.at<unsigned>("sorted(a)", 0), 0U);
  EXPECT_EQ(table.at<unsigned>("sorted(a)", 63), all);
  EXPECT_EQ(table.at<unsigned>("cub::ThreadLoad<cub::LOAD_CS>(&rows[row].b)"), 9U);
}

template <class Real>
Sample<Real> finite() {
  return {{1}, [](Random& random) { return draw_real<Real>(random, -8, 8); }};
}

TEST(Cub, RealsAreAddedInTheOrderOfTheGpu) {
  const Results<FloatSums> floats({{0.5F}, {2}, {4}}, finite<float>());
  EXPECT_EQ(floats.at<float>("warp_sum<32>(a, 3)"), 6.5F);
  const Results<DoubleSums> doubles({{0.5}, {2}, {4}}, finite<double>());
  EXPECT_EQ(doubles.at<double>("warp_scan<16>(a)", 2), 6.5);
}

/// A block that is not a whole number of warps.
struct TwoSums {
  int* sums;
  bool guards_the_storage;
  __device__ void operator()() const {
    using Reduce = cub::BlockReduce<int, 80>;
    __shared__ Reduce::TempStorage storage;
    const int count = Reduce(storage).Sum(1);
    if (guards_the_storage) {
      __syncthreads();
    }
    const int total = Reduce(storage).Sum(int(threadIdx.x));
    if (threadIdx.x == 0) {
      sums[0] = count;
      sums[1] = total;
    }
  }
};

TEST(Cub, StorageThatIsUsedAgainNeedsABarrier) {
  warpdiff::Harness h;
  auto sums = h.buffer<int>("sums", 2);
  EXPECT_TRUE(has_no_findings(h.run({1, 80}, TwoSums{sums.data(), true})));
  EXPECT_EQ(sums.to_vector(), (std::vector<int>{80, 3160}));
  const warpdiff::Finding race =
      only_error(h.run({1, 80}, TwoSums{sums.data(), false}), Kind::data_race);
  EXPECT_THAT(race.accesses, Contains(at_line_with("const int count")));
  EXPECT_THAT(race.accesses, Contains(at_line_with("const int total")));
  EXPECT_EQ(race.accesses.at(0).memory, "storage");
}

struct PrefixSums {
  const int* in;
  int* out;
  int loaded;
  __device__ void operator()() const {
    int items[4];
    fresh<cub::BlockLoad<int, block_size, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>>().Load(in, items,
                                                                                     loaded, 0);
    fresh<cub::BlockScan<int, block_size>>().InclusiveSum(items, items);
    fresh<cub::BlockStore<int, block_size, 4, cub::BLOCK_STORE_VECTORIZE>>().Store(out, items);
  }
};

TEST(Cub, LoadsAndStoresAreChecked) {
  warpdiff::Harness h;
  auto in = h.buffer("in", counting_up(200));
  auto out = h.buffer<int>("out", 256);
  EXPECT_TRUE(has_no_findings(h.run({1, block_size}, PrefixSums{in.data(), out.data(), 200})));
  EXPECT_EQ(out.to_vector().back(), 19900);
  const warpdiff::Report report = h.run({1, block_size}, PrefixSums{in.data(), out.data(), 201});
  EXPECT_THAT(only_error(report, Kind::out_of_bounds).accesses.at(0),
              cases::is_access("read in[200]", "Load("));
}

}  // namespace conformance
