// The workloads through a Harness. The time is that of the whole `run` call, on fresh buffers.
// A benchmark's argument multiplies its size.

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <chrono>
#include <cstdint>

#include <warpdiff/warpdiff.hpp>

#include "kernels.cuh"

namespace bench {
namespace {

using benchmark::State;
using warpdiff::Harness;
using warpdiff::Verdict;

/// Times one iteration, which is `launch`.
template <class Launch>
void measure(State& state, Launch launch, Verdict expected = Verdict::clean) {
  const auto start = std::chrono::steady_clock::now();
  const warpdiff::Report report = launch();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  state.SetIterationTime(taken.count());
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) / 1024;
  if (report.verdict() != expected) {
    state.SkipWithError(report.text().c_str());
  }
}

template <class T>
void require_sum(State& state, const warpdiff::Buffer<T>& output, double expected) {
  if (!sums_to(output.to_vector(), expected)) {
    state.SkipWithError("the output is wrong");
  }
}

unsigned scaled(const State& state, unsigned size) {
  return size * static_cast<unsigned>(state.range(0));
}

void run_saxpy(State& state, unsigned size) {
  const unsigned count = scaled(state, size);
  const std::vector<float> values = reals(count, 1);
  const std::vector<float> addends = reals(count, 2);
  const double expected = saxpy_factor * sum(values) + sum(addends);
  while (state.KeepRunning()) {
    Harness h;
    auto x = h.buffer("x", values);
    auto y = h.buffer("y", addends);
    measure(state, [&] {
      return h.run({count / block_threads, block_threads}, saxpy, x.data(), y.data(), saxpy_factor,
                   static_cast<int>(count));
    });
    require_sum(state, y, expected);
  }
}

void run_reduction(State& state, void (*kernel)(const float*, float*), unsigned terms) {
  const unsigned count = scaled(state, elements);
  const std::vector<float> values = reals(count, 1);
  const double expected = sum(values);
  while (state.KeepRunning()) {
    Harness h;
    auto in = h.buffer("in", values);
    auto sums = h.buffer<float>("sums", count / terms);
    measure(state, [&] {
      return h.run({count / block_threads, block_threads}, kernel, in.data(), sums.data());
    });
    require_sum(state, sums, expected);
  }
}

void run_matmul(State& state) {
  const unsigned rows = scaled(state, matrix_side);
  const std::vector<float> left = reals(std::size_t{rows} * matrix_side, 1);
  const std::vector<float> right = reals(std::size_t{matrix_side} * matrix_side, 2);
  while (state.KeepRunning()) {
    Harness h;
    auto a = h.buffer("a", left);
    auto b = h.buffer("b", right);
    auto product = h.buffer<float>("product", left.size());
    measure(state, [&] {
      return h.run({{matrix_side / tile_side, rows / tile_side}, {tile_side, tile_side}},
                   tiled_matmul<>, a.data(), b.data(), product.data());
    });
    require_sum(state, product, product_sum(left, right));
  }
}

void run_histogram(State& state) {
  const unsigned count = scaled(state, elements);
  const std::vector<unsigned> numbers = bin_numbers(count);
  while (state.KeepRunning()) {
    Harness h;
    auto values = h.buffer("values", numbers);
    auto counts = h.buffer("counts", std::vector<unsigned>(bins));
    measure(state, [&] {
      return h.run({count / bins / values_per_thread, bins}, histogram, values.data(),
                   counts.data());
    });
    require_sum(state, counts, count);
  }
}

void run_stencil(State& state) {
  const unsigned rows = scaled(state, image_side);
  const std::vector<float> values = reals(std::size_t{rows} * image_side, 1);
  const double expected = sum(values);
  while (state.KeepRunning()) {
    Harness h;
    auto in = h.buffer("in", values);
    auto out = h.buffer<float>("out", values.size());
    measure(state, [&] {
      return h.run({{image_side / tile_side, rows / tile_side}, {tile_side, tile_side}}, stencil,
                   in.data(), out.data(), rows);
    });
    require_sum(state, out, expected);
  }
}

template <bool HandsOver>
void run_scan(State& state) {
  const unsigned blocks = scaled(state, 10'000);
  while (state.KeepRunning()) {
    Harness h;
    auto in = h.buffer("in", std::vector<unsigned>(std::size_t{blocks} * block_threads, 1));
    auto out = h.buffer<unsigned>("out", in.size());
    auto words = h.buffer("words", std::vector<unsigned>(2 * std::size_t{blocks} + 1));
    measure(state, [&] {
      return h.run({blocks, block_threads}, look_back_scan<HandsOver>, in.data(), out.data(),
                   words.data(), words.data() + 1, words.data() + 1 + blocks);
    });
    if (out.to_vector().back() != (HandsOver ? in.size() : block_threads)) {
      state.SkipWithError("the output is wrong");
    }
  }
}

void run_faulty(State& state) {
  const unsigned count = scaled(state, elements / 16);
  while (state.KeepRunning()) {
    Harness h;
    auto values = h.buffer("values", std::vector<unsigned>(count));
    const auto launch = [&] {
      return h.run({count / block_threads, block_threads}, faulty, values.data(), count);
    };
    measure(state, launch, Verdict::bug);
  }
}

void run_launches(State& state) {
  const unsigned launches = scaled(state, 200);
  while (state.KeepRunning()) {
    Harness h;
    auto values = h.buffer("values", std::vector<unsigned>(block_threads));
    measure(state, [&] {
      warpdiff::Report report = h.run({1, block_threads}, increment<unsigned>, values.data());
      for (std::size_t launch = 1; launch < launches && report.clean(); ++launch) {
        report = h.run({1, block_threads}, increment<unsigned>, values.data());
      }
      return report;
    });
    require_sum(state, values, launches * block_threads);
  }
}

/// Reads and writes all of 64 MiB, which is not all one value.
template <class T>
void run_in_place(State& state) {
  constexpr unsigned count = (64U << 20) / sizeof(T);
  const auto rising = [] {
    std::vector<T> values(count);
    std::iota(values.begin(), values.end(), T{});
    return values;
  };
  while (state.KeepRunning()) {
    Harness h;
    auto values = h.buffer("values", rising());
    measure(state, [&] {
      return h.run({count / block_threads, block_threads}, increment<T>, values.data());
    });
  }
}

template <class... Arguments>
void add(const char* name, Arguments... arguments) {
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns it.
  benchmark::RegisterBenchmark(name, arguments...)
      ->Arg(1)
      ->Arg(10)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  using namespace bench;  // NOLINT(google-build-using-namespace)
  add("saxpy", run_saxpy, elements);
  add("tree_reduction", run_reduction, tree_reduction, block_threads);
  add("tiled_matmul", run_matmul);
  add("shuffle_reduction", run_reduction, shuffle_reduction, 32U);
  add("histogram", run_histogram);
  add("stencil", run_stencil);
  add("one_block", run_saxpy, block_threads);
  add("scan", run_scan<true>);
  add("scan_apart", run_scan<false>);
  add("faulty", run_faulty);
  add("launches", run_launches);
  add("bytes", run_in_place<std::uint8_t>);
  add("halves", run_in_place<std::uint16_t>);
  add("words", run_in_place<std::uint32_t>);
  benchmark::Initialize(&count, arguments);
  return benchmark::RunSpecifiedBenchmarks() == 0 ? 1 : 0;
}
