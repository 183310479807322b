// The workloads in OpenCL, for PoCL and for Oclgrind. The time is that of the kernel alone: no
// building, and no copying.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <CL/opencl.hpp>

#include <chrono>
#include <cstdlib>
#include <iostream>

#include "core/os/files.hpp"
#include "tests/bench/speed/work.hpp"

namespace bench {
namespace {

using benchmark::State;

const cl::Program& program() {
  static const cl::Program built = [] {
    cl::Program made(warpdiff::detail::read_text(WARPDIFF_TWINS));
    made.build(fmt::format("-DBLOCK_THREADS={} -DMATRIX_SIDE={} -DIMAGE_SIDE={} -DTILE_SIDE={} "
                           "-DBINS={} -DVALUES_PER_THREAD={}",
                           block_threads, matrix_side, image_side, tile_side, bins,
                           values_per_thread)
                   .c_str());
    return made;
  }();
  return built;
}

template <class T>
cl::Buffer buffer_of(std::vector<T> values) {
  return {values.begin(), values.end(), false};
}

/// What a kernel writes to: its first values, and their sum afterwards.
template <class T>
struct Output {
  std::vector<T> start;
  double expected_sum;
  cl::Buffer buffer = buffer_of(start);
};

template <class T, class... Arguments>
void measure(State& state, const char* name, const cl::EnqueueArgs& shape, Output<T>& output,
             const Arguments&... arguments) {
  cl::KernelFunctor<Arguments...> kernel(program(), name);
  std::vector<T> result(output.start.size());
  // PoCL builds a kernel on its first launch. Oclgrind does not, and would take minutes more.
  if (cl::Platform::getDefault().getInfo<CL_PLATFORM_NAME>() != "Oclgrind") {
    kernel(shape, arguments...).wait();
  }
  while (state.KeepRunning()) {
    cl::copy(output.start.begin(), output.start.end(), output.buffer);
    cl::finish();
    const auto start = std::chrono::steady_clock::now();
    kernel(shape, arguments...).wait();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    state.SetIterationTime(taken.count());
    cl::copy(output.buffer, result.begin(), result.end());
    if (!sums_to(result, output.expected_sum)) {
      state.SkipWithError("the output is wrong");
    }
  }
}

cl::EnqueueArgs in_a_row(unsigned threads) {
  return {cl::NDRange(threads), cl::NDRange(block_threads)};
}

cl::EnqueueArgs in_tiles(unsigned side) {
  return {cl::NDRange(side, side), cl::NDRange(tile_side, tile_side)};
}

void saxpy(State& state) {
  const std::vector<float> x = reals(elements, 1);
  const std::vector<float> addends = reals(elements, 2);
  Output<float> y{addends, saxpy_factor * sum(x) + sum(addends)};
  measure(state, "saxpy", in_a_row(elements), y, buffer_of(x), y.buffer, saxpy_factor,
          int{elements});
}

void tree_reduction(State& state) {
  const std::vector<float> in = reals(elements, 1);
  Output<float> sums{std::vector<float>(elements / block_threads), sum(in)};
  measure(state, "tree_reduction", in_a_row(elements), sums, buffer_of(in), sums.buffer);
}

void tiled_matmul(State& state) {
  const std::vector<float> a = reals(std::size_t{matrix_side} * matrix_side, 1);
  const std::vector<float> b = reals(a.size(), 2);
  Output<float> product{std::vector<float>(a.size()), product_sum(a, b)};
  measure(state, "tiled_matmul", in_tiles(matrix_side), product, buffer_of(a), buffer_of(b),
          product.buffer);
}

void histogram(State& state) {
  Output<unsigned> counts{std::vector<unsigned>(bins), elements};
  measure(state, "histogram", in_a_row(elements / values_per_thread), counts,
          buffer_of(bin_numbers(elements)), counts.buffer);
}

void stencil(State& state) {
  const std::vector<float> in = reals(std::size_t{image_side} * image_side, 1);
  Output<float> out{std::vector<float>(in.size()), sum(in)};
  measure(state, "stencil", in_tiles(image_side), out, buffer_of(in), out.buffer, image_side);
}

void set_up(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(1)->UseManualTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK(saxpy)->Apply(set_up);
BENCHMARK(tree_reduction)->Apply(set_up);
BENCHMARK(tiled_matmul)->Apply(set_up);
BENCHMARK(histogram)->Apply(set_up);
BENCHMARK(stencil)->Apply(set_up);

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  benchmark::RunSpecifiedBenchmarks();
  // Oclgrind may abort in its own static destructors.
  std::cout.flush();
  std::_Exit(EXIT_SUCCESS);
}
