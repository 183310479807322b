// Many small commands, for the cost of checking their order. Each stream works on its own slice of
// one buffer, and one command in ten is a launch. Also the cost of managed memory to small
// launches.

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstddef>
#include <vector>

#include <warpdiff/warpdiff.hpp>

#include "kernels.cuh"

namespace bench {
namespace {

void issue(std::size_t commands, std::size_t stream_count, bool waits_for_each) {
  constexpr std::size_t slice_bytes = block_threads * sizeof(unsigned);
  std::vector<cudaStream_t> streams(stream_count);
  for (cudaStream_t& stream : streams) {
    (void)cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  }
  cudaEvent_t idle = nullptr;
  (void)cudaEventCreate(&idle);
  unsigned* values = nullptr;
  unsigned* copies = nullptr;
  (void)cudaMalloc(&values, stream_count * slice_bytes);
  (void)cudaMalloc(&copies, stream_count * slice_bytes);
  for (std::size_t command = 0; command < commands; ++command) {
    cudaStream_t stream = streams[command % stream_count];
    const std::size_t first = command % stream_count * block_threads;
    const std::size_t step = command / stream_count;
    if (step % 10 == 9) {
      void* slice = values + first;
      void* arguments = static_cast<void*>(&slice);
      (void)cudaLaunchKernel(increment<unsigned>, 1, block_threads, &arguments, 0, stream);
    } else if (step % 2 == 0) {
      (void)cudaMemsetAsync(values + first, static_cast<int>(step % 101), slice_bytes, stream);
    } else {
      (void)cudaMemcpyAsync(copies + first, values + first, slice_bytes, cudaMemcpyDefault, stream);
    }
    // Both forms make as many calls. Nothing is ever recorded in the event.
    (void)(waits_for_each ? cudaStreamSynchronize(stream) : cudaEventSynchronize(idle));
  }
  (void)cudaDeviceReset();
}

/// Small launches on a large buffer, which the host waits for and never touches.
void run_small_launches(benchmark::State& state, bool is_managed) {
  constexpr std::size_t bytes = std::size_t{64} << 20;
  while (state.KeepRunning()) {
    const auto start = std::chrono::steady_clock::now();
    const warpdiff::Report report = warpdiff::Harness().observe([&] {
      unsigned* values = nullptr;
      (void)(is_managed ? cudaMallocManaged(&values, bytes) : cudaMalloc(&values, bytes));
      (void)cudaMemset(values, 3, bytes);
      void* arguments = static_cast<void*>(&values);
      for (int launch = 0; launch < 200; ++launch) {
        (void)cudaLaunchKernel(increment<unsigned>, 1, block_threads, &arguments, 0, nullptr);
        (void)cudaDeviceSynchronize();
      }
      (void)cudaFree(values);
    });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    state.SetIterationTime(taken.count());
    if (!report.clean()) {
      state.SkipWithError(report.text().c_str());
    }
  }
}

void run_commands(benchmark::State& state, std::size_t stream_count, bool waits_for_each) {
  while (state.KeepRunning()) {
    const auto start = std::chrono::steady_clock::now();
    const warpdiff::Report report = warpdiff::Harness().observe([&] {
      issue(10'000 * static_cast<std::size_t>(state.range(0)), stream_count, waits_for_each);
    });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    state.SetIterationTime(taken.count());
    if (!report.clean()) {
      state.SkipWithError(report.text().c_str());
    }
  }
}

// NOLINTBEGIN(cert-err58-cpp,cppcoreguidelines-owning-memory)
BENCHMARK_CAPTURE(run_commands, eight, 8, false)->Name("eight")->Arg(1)->Arg(10)->UseManualTime();
BENCHMARK_CAPTURE(run_commands, one, 1, false)->Name("one")->Arg(1)->UseManualTime();
BENCHMARK_CAPTURE(run_commands, awaited, 1, true)->Name("awaited")->Arg(1)->UseManualTime();
BENCHMARK_CAPTURE(run_small_launches, managed, true)->Name("managed")->Arg(1)->UseManualTime();
BENCHMARK_CAPTURE(run_small_launches, device, false)->Name("device")->Arg(1)->UseManualTime();
// NOLINTEND(cert-err58-cpp,cppcoreguidelines-owning-memory)

}  // namespace
}  // namespace bench

BENCHMARK_MAIN();
