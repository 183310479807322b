// A product of two 512 by 512 matrices, on the tensor cores and as the plain tiled kernel.
// Not for clang-tidy: only nvcc compiles it.

#include <benchmark/benchmark.h>

#include <chrono>

#include <warpdiff/warpdiff.hpp>

#include "examples/tensor_cores/pipelined_gemm.cuh"
#include "kernels.cuh"

namespace {

constexpr unsigned side = 512;

template <class T, class Run>
void measure_product(benchmark::State& state, Run run) {
  const std::vector<float> reals = bench::reals(side * side, 1);
  const std::vector<T> values(reals.begin(), reals.end());
  while (state.KeepRunning()) {
    warpdiff::Harness h;
    auto a = h.buffer("a", values);
    auto b = h.buffer("b", values);
    auto c = h.buffer<float>("c", values.size());
    const auto start = std::chrono::steady_clock::now();
    const warpdiff::Report report = run(h, a.data(), b.data(), c.data());
    state.SetIterationTime(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    if (!report.clean() || std::abs(bench::sum(c.to_vector()) / side / side / side - 0.25) > 0.01) {
      state.SkipWithError(report.text().c_str());
    }
  }
}

void plain(benchmark::State& state) {
  measure_product<float>(state, [](warpdiff::Harness& h, float* a, float* b, float* c) {
    constexpr unsigned tile = bench::tile_side;
    return h.run({{side / tile, side / tile}, {tile, tile}}, bench::tiled_matmul<side>, a, b, c);
  });
}

void tensor(benchmark::State& state) {
  measure_product<half>(state, [](warpdiff::Harness& h, half* a, half* b, float* c) {
    constexpr unsigned tiles = side / pipelined::side;
    return h.run({{tiles, tiles}, pipelined::threads}, pipelined::gemm, a, b, c, side, side);
  });
}

BENCHMARK(plain)->Arg(1)->UseManualTime()->Unit(benchmark::kMillisecond);
BENCHMARK(tensor)->Arg(1)->UseManualTime()->Unit(benchmark::kMillisecond);

}  // namespace

BENCHMARK_MAIN();
