// Correct programs, each of whose waits is needed. Each wait is left out in turn.

#include <algorithm>
#include <array>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "support.hpp"

namespace order {
namespace {

/// cudaGraphAddDependencies, whose parameters differ between CUDA 12 and 13.
cudaError_t add_edge(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to) {
#if CUDART_VERSION >= 13000
  return cudaGraphAddDependencies(graph, &from, &to, nullptr, 1);
#else
  return cudaGraphAddDependencies(graph, &from, &to, 1);
#endif
}

constexpr int size = 32;

/// Notes the lines that have a wait, and leaves out the wait on one of them.
class Waits {
 public:
  explicit Waits(int left_out = 0) : left_out_(left_out) {}

  bool keeps(int line) {
    const std::scoped_lock lock(mutex_);
    lines_.insert(line);
    return line != left_out_;
  }
  [[nodiscard]] const std::set<int>& lines() const { return lines_; }

 private:
  int left_out_;
  std::mutex mutex_;
  std::set<int> lines_;
};

#define WAIT(call) EXPECT_CUDA(waits.keeps(__LINE__) ? (call) : cudaSuccess)

int chunked_pipeline(Waits& waits, const Resources& make) {
  constexpr int chunks = 3;
  int* host = make.pinned(std::size_t{chunks} * size);
  int* data = make.device(std::size_t{chunks} * size);
  cudaStream_t upload = make.stream();
  cudaStream_t compute = make.stream();
  cudaStream_t download = make.stream();
  cudaEvent_t done = make.event();
  for (int first = 0; first < chunks * size; first += size) {
    std::fill_n(host + first, size, 1);
    copy(data + first, host + first, size, upload);
    EXPECT_CUDA(cudaEventRecord(done, upload));
    WAIT(cudaStreamWaitEvent(compute, done));
    add(data + first, data + first, size, 1, compute);
    EXPECT_CUDA(cudaEventRecord(done, compute));
    WAIT(cudaStreamWaitEvent(download, done));
    copy(host + first, data + first, size, download);
  }
  WAIT(cudaStreamSynchronize(download));
  return sum_of(host, std::size_t{chunks} * size) - 2 * chunks * size;
}

int double_buffering(Waits& waits, const Resources& make) {
  struct Slot {
    int* staging = nullptr;
    int* data = nullptr;
    cudaEvent_t filled = nullptr;
    cudaEvent_t used = nullptr;
  };
  std::array<Slot, 2> slots;
  for (Slot& slot : slots) {
    slot = {make.pinned(size), make.device(size), make.event(), make.event()};
  }
  int* results = make.device(std::size_t{4} * size);
  cudaStream_t upload = make.stream();
  cudaStream_t compute = make.stream();
  for (std::size_t step = 0; step < 4; ++step) {
    const Slot& slot = slots.at(step % 2);
    WAIT(cudaEventSynchronize(slot.filled));
    std::fill_n(slot.staging, size, step);
    WAIT(cudaStreamWaitEvent(upload, slot.used));
    copy(slot.data, slot.staging, size, upload);
    EXPECT_CUDA(cudaEventRecord(slot.filled, upload));
    WAIT(cudaStreamWaitEvent(compute, slot.filled));
    add(slot.data, results + step * size, size, 1, compute);
    EXPECT_CUDA(cudaEventRecord(slot.used, compute));
  }
  WAIT(cudaStreamSynchronize(compute));
  return sum_of(runtime::fetch(results, std::size_t{4} * size).data(), std::size_t{4} * size) -
         10 * size;
}

int captured_fork_and_join(Waits& waits, const Resources& make) {
  int* source = make.device(size);
  int* left = make.device(size);
  int* right = make.device(size);
  int* host = make.pinned(size);
  cudaStream_t main = make.stream();
  cudaStream_t side = make.stream();
  cudaEvent_t mark = make.event();
  EXPECT_CUDA(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
  EXPECT_CUDA(cudaEventRecord(mark, main));
  EXPECT_CUDA(cudaStreamWaitEvent(side, mark));
  add(source, source, size, 1, main);
  EXPECT_CUDA(cudaEventRecord(mark, main));
  WAIT(cudaStreamWaitEvent(side, mark));
  add(source, left, size, 1, main);
  add(source, right, size, 2, side);
  EXPECT_CUDA(cudaEventRecord(mark, side));
  WAIT(cudaStreamWaitEvent(main, mark));
  copy(host, right, size, main);
  EXPECT_CUDA(cudaStreamWaitEvent(main, mark));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  EXPECT_CUDA(cudaStreamEndCapture(main, &graph));
  EXPECT_CUDA(cudaGraphInstantiate(&executable, graph));
  EXPECT_CUDA(cudaGraphLaunch(executable, main));
  EXPECT_CUDA(cudaGraphLaunch(executable, main));
  WAIT(cudaStreamSynchronize(main));
  return sum_of(host, size) - 4 * size;
}

int graph_of_nodes(Waits& waits, const Resources& make) {
  int* data = make.device(size);
  int* host = make.pinned(size);
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t set = nullptr;
  cudaGraphNode_t kernel = nullptr;
  cudaGraphNode_t back = nullptr;
  int amount = 1;
  std::array<void*, 3> arguments{static_cast<void*>(&data), static_cast<void*>(&data), &amount};
  const cudaMemsetParams fill{data, 0, 5, sizeof(int), size, 1};
  const cudaKernelNodeParams launch{add_kernel(), 1, size, 0, arguments.data(), nullptr};
  EXPECT_CUDA(cudaGraphCreate(&graph, 0));
  EXPECT_CUDA(cudaGraphAddMemsetNode(&set, graph, nullptr, 0, &fill));
  EXPECT_CUDA(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  EXPECT_CUDA(cudaGraphAddMemcpyNode1D(&back, graph, nullptr, 0, host, data, size * sizeof(int),
                                       cudaMemcpyDeviceToHost));
  WAIT(add_edge(graph, set, kernel));
  WAIT(add_edge(graph, kernel, back));
  cudaGraphExec_t executable = nullptr;
  EXPECT_CUDA(cudaGraphInstantiate(&executable, graph));
  amount = 2;
  EXPECT_CUDA(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  EXPECT_CUDA(cudaGraphLaunch(executable, nullptr));
  WAIT(cudaDeviceSynchronize());
  return sum_of(host, size) - 7 * size;
}

int host_threads(Waits& waits, const Resources& make) {
  int* data = make.device(size);
  int* host = make.pinned(size);
  cudaEvent_t produced = make.event();
  std::thread([&] {
    add(data, data, size, 1, cudaStreamPerThread);
    EXPECT_CUDA(cudaEventRecord(produced, cudaStreamPerThread));
    std::thread([&] {
      WAIT(cudaStreamWaitEvent(cudaStreamPerThread, produced));
      copy(host, data, size, cudaStreamPerThread);
      WAIT(cudaStreamSynchronize(cudaStreamPerThread));
    }).join();
  }).join();
  return sum_of(host, size) - size;
}

int threads_in_turn(Waits& waits, const Resources& make) {
  int* data = make.device(size);
  for (int turn = 0; turn < 2; ++turn) {
    std::thread([&] {
      add(data, data, size, 1, cudaStreamPerThread);
      WAIT(cudaStreamSynchronize(cudaStreamPerThread));
    }).join();
  }
  return sum_of(runtime::fetch(data, size).data(), size) - 2 * size;
}

int managed_halves(Waits& waits, const Resources& make) {
  int* data = make.managed(std::size_t{2} * size);
  cudaStream_t stream = make.stream();
  add(data, data, size, 1, stream);
  std::fill_n(data + size, size, 3);  // These are other bytes of the same page.
  WAIT(cudaStreamSynchronize(stream));
  const int first = sum_of(data, size);
  add(data + size, data + size, size, 1, stream);
  WAIT(cudaStreamQuery(stream));
  return first + sum_of(data + size, size) - 5 * size;
}

int stream_ordered_scratch(Waits& waits, const Resources& make) {
  int* result = make.device(size);
  cudaStream_t owner = make.stream();
  cudaStream_t user = make.stream();
  cudaEvent_t mark = make.event();
  int* scratch = nullptr;
  EXPECT_CUDA(cudaMallocAsync(&scratch, size * sizeof(int), owner));
  EXPECT_CUDA(cudaMemsetAsync(scratch, 0, size * sizeof(int), owner));
  EXPECT_CUDA(cudaEventRecord(mark, owner));
  WAIT(cudaStreamWaitEvent(user, mark));
  add(scratch, result, size, 1, user);
  EXPECT_CUDA(cudaEventRecord(mark, user));
  WAIT(cudaStreamWaitEvent(owner, mark));
  EXPECT_CUDA(cudaFreeAsync(scratch, owner));
  WAIT(cudaStreamSynchronize(user));
  return sum_of(runtime::fetch(result, size).data(), size) - size;
}

int counters_and_a_host_function(Waits& waits, const Resources& make) {
  int* total = make.device(1);
  int* host = make.pinned(1);
  cudaStream_t first = make.stream();
  cudaStream_t second = make.stream();
  cudaEvent_t mark = make.event();
  count_up(total, size, first);
  count_up(total, size, second);
  EXPECT_CUDA(cudaEventRecord(mark, second));
  WAIT(cudaStreamWaitEvent(first, mark));
  copy(host, total, 1, first);
  EXPECT_CUDA(cudaEventRecord(mark, first));
  WAIT(cudaStreamWaitEvent(second, mark));
  EXPECT_CUDA(cudaLaunchHostFunc(
      second, [](void* sum) { *static_cast<int*>(sum) += 1; }, host));
  EXPECT_CUDA(cudaEventRecord(mark, second));
  WAIT(cudaStreamWaitEvent(first, mark));
  copy(total, host, 1, first);
  WAIT(cudaStreamSynchronize(first));
  return runtime::fetch(total, 1).front() - 2 * size - 1;
}

int default_stream_and_others(Waits& waits, const Resources& make) {
  int* data = make.device(size);
  cudaStream_t blocking = make.stream(cudaStreamDefault);
  cudaStream_t apart = make.stream();
  add(data, data, size, 1, blocking);
  add(data, data, size, 1, nullptr);
  add(data, data, size, 1, blocking);
  WAIT(cudaStreamSynchronize(nullptr));
  add(data, data, size, 1, apart);
  WAIT(cudaDeviceSynchronize());
  return sum_of(runtime::fetch(data, size).data(), size) - 4 * size;
}

int dependent_launch(Waits& waits, const Resources& make) {
  int* data = make.device(size);
  int* result = make.device(size);
  add(data, data, size, 1, nullptr);
  add_dependent(data, result, size, waits.keeps(__LINE__), nullptr);
  return sum_of(runtime::fetch(result, size).data(), size) - 2 * size;
}

struct CorrectProgram {
  const char* name = nullptr;
  /// Returns how far its result is from the right one.
  int (*run)(Waits&, const Resources&) = nullptr;
};

class Programs : public testing::TestWithParam<CorrectProgram> {};

TEST_P(Programs, IsCleanAndRight) {
  Waits waits;
  EXPECT_TRUE(cases::has_no_findings(
      warpdiff::Harness().observe([&] { EXPECT_EQ(GetParam().run(waits, Resources()), 0); })));
}

TEST_P(Programs, RacesWithoutAnyOneWait) {
  const auto races_in = [](Waits& waits) {
    return runtime::all_of(
        runtime::emulator_alone().observe([&] { GetParam().run(waits, Resources()); }),
        warpdiff::Kind::data_race);
  };
  Waits all;
  ASSERT_THAT(races_in(all), testing::IsEmpty());
  ASSERT_THAT(all.lines(), testing::Not(testing::IsEmpty()));
  for (const int line : all.lines()) {
    Waits others(line);
    EXPECT_THAT(races_in(others), testing::Contains(testing::Field(&warpdiff::Finding::severity,
                                                                   warpdiff::Severity::error)))
        << "without the wait at line " << line;
  }
}

#define PROGRAM(function) \
  CorrectProgram {        \
#function, function   \
  }

INSTANTIATE_TEST_SUITE_P(Order, Programs,
                         testing::Values(PROGRAM(chunked_pipeline), PROGRAM(double_buffering),
                                         PROGRAM(captured_fork_and_join), PROGRAM(graph_of_nodes),
                                         PROGRAM(host_threads), PROGRAM(threads_in_turn),
                                         PROGRAM(managed_halves), PROGRAM(stream_ordered_scratch),
                                         PROGRAM(counters_and_a_host_function),
                                         PROGRAM(default_stream_and_others),
                                         PROGRAM(dependent_launch)),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace order
