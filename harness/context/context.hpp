#pragma once

// The Context is the emulated device: its memory, variables, streams and settings, the real GPU
// that launches are compared with, and the sink that collects findings. A process has one Context.
//
// An entry point (a method of Harness or Buffer, or a function of CUDA's runtime API) makes a
// ContextLock to reach the Context, and passes the Context down. The entry point answers a query
// from the Context's members, and hands any work to execute() as a command. harness/order gives the
// command its place among the others, and runs it.

#include <driver_types.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "device/client/live_gpu.hpp"
#include "emu/checks/launch_limits.hpp"
#include "emu/source/fiber.hpp"
#include "harness/context/commands.hpp"
#include "harness/context/memory/device_variables.hpp"
#include "harness/context/memory/heap.hpp"
#include "harness/context/memory/pointer_names.hpp"
#include "harness/context/memory/resident_buffers.hpp"
#include "harness/context/report_sink.hpp"
#include "harness/order/graph.hpp"
#include "harness/order/queue.hpp"
#include "harness/order/races.hpp"

/// The type that a cudaMemPool_t points to. A pool only stores its settings.
struct CUmemPoolHandle_st {  // NOLINT(readability-identifier-naming)
  std::map<cudaMemPoolAttr, std::uint64_t> settings{{cudaMemPoolReuseFollowEventDependencies, 1},
                                                    {cudaMemPoolReuseAllowOpportunistic, 1},
                                                    {cudaMemPoolReuseAllowInternalDependencies, 1},
                                                    {cudaMemPoolAttrReleaseThreshold, 0}};
  /// The largest allocation, or 0 for any.
  std::size_t most_bytes = 0;
};

namespace warpdiff::detail::harness {

/// What a Harness keeps from one launch to the next.
struct HarnessState {
  HarnessId id = 0;
  Options options;
  std::vector<Suppression> suppressions;
  /// This harness's own values of the device variables that it has used.
  std::map<const DeviceVariable*, Contents> variables;
};

/// Throws Error for an option that is out of range, or a suppressions file that is not valid.
HarnessState new_state(Options options);

/// What cudaFuncSetAttribute has set for one kernel.
struct KernelSettings {
  /// Copied to Launch::max_shared_bytes for each launch.
  std::optional<std::size_t> max_shared_bytes;
  bool allows_large_clusters = false;
  int carveout = -1;
};

/// The settings that last until cudaDeviceReset.
struct DeviceSettings {
  KernelSettings& of(const emu::KernelIdentity& kernel) {
    return kernels[{kernel.image, kernel.name}];
  }

  std::map<std::pair<const Image*, std::string>, KernelSettings> kernels;
  std::map<cudaLimit, std::size_t> limits{
      {cudaLimitStackSize, default_stack_bytes},     {cudaLimitPrintfFifoSize, 8'650'752},
      {cudaLimitMallocHeapSize, default_heap_bytes}, {cudaLimitDevRuntimePendingLaunchCount, 2048},
      {cudaLimitMaxL2FetchGranularity, 64},          {cudaLimitPersistingL2CacheSize, 11'796'480}};
  unsigned flags = 0;
  cudaFuncCache cache = cudaFuncCachePreferNone;
};

class Context {
 public:
  /// Runs a command for the runtime API. Reports what is wrong with the command, and returns the
  /// status that CUDA would return. The stream is absent if the call takes none.
  cudaError_t execute(const RuntimeCall& call, const Command& command,
                      std::optional<cudaStream_t> handle = std::nullopt);
  /// Makes the host wait for every command.
  cudaError_t synchronise(const RuntimeCall& call);
  /// Checks one launch and applies its result: stores the memory, prints the kernel's output and
  /// writes the launch's files. Harness::run calls this directly, since its report needs no sink.
  AppliedLaunch execute(HarnessState& harness, const LaunchRequest& request,
                        LaunchMemo* memo = nullptr);

  /// The sink of Harness::observe while that runs, and otherwise the process's own sink.
  ReportSink& sink() { return observe_sink != nullptr ? *observe_sink : process_sink(); }
  ReportSink& process_sink();
  /// Removes the process's own sink, if it has been made. The next use makes a new one.
  std::unique_ptr<ReportSink> take_process_sink() { return std::move(process_sink_); }
  /// The GPU that the runtime API describes: Options::target, else the live GPU, else the default.
  Target target(const Options& options);
  /// Null if the memory has been freed, or is a variable that host code has never used.
  [[nodiscard]] Allocation* buffer_of(MemoryId memory) const;
  device::LiveGpu& live_gpu();

  AllocationTable allocations;
  Heap heap{allocations};
  ResidentBuffers residents{*this};
  /// Null until a kernel calls malloc or new.
  std::shared_ptr<const KernelHeap> kernel_heap;
  DeviceVariables variables{allocations};
  /// Scratch pages that let host code go on after it has dereferenced a device pointer.
  std::map<Address, emu::Mapping> stand_in_pages;
  PointerNames pointer_names;
  Streams streams;
  Queue queue{*this};
  Graphs graphs{*this};
  CommandRaces races{*this};
  emu::StackPools stacks;
  /// The first pool is the default one.
  std::deque<CUmemPoolHandle_st> pools{1};
  DeviceSettings settings;
  std::uint64_t last_sink_id = 0;
  /// Null outside Harness::observe.
  ReportSink* observe_sink = nullptr;
  /// Makes the process's own sink on first use. If null, that sink observes nothing.
  std::unique_ptr<ReportSink> (*make_process_sink)(Context&, HarnessState&) = nullptr;

 private:
  friend class ContextLock;
  friend class ReleasedContext;

  device::LiveGpu live_gpu_;
  std::optional<HarnessState> process_harness_;
  std::unique_ptr<ReportSink> process_sink_;
  std::mutex mutex_;
  /// The thread that has locked the mutex, if any.
  std::atomic<std::thread::id> owner_;
};

/// Gives a thread sole use of the process's Context. Each entry point makes one.
///
/// The user's code can run while the lock is held: a launch calls the test's references and
/// comparison functions, and those may use warpdiff again. A lock for a thread that already owns
/// the Context therefore borrows that ownership and does not wait.
class ContextLock {
 public:
  /// Name another thread only to work on its behalf while it waits in a signal handler.
  explicit ContextLock(std::thread::id thread = std::this_thread::get_id());
  ContextLock(const ContextLock&) = delete;
  ContextLock& operator=(const ContextLock&) = delete;
  ~ContextLock();

  [[nodiscard]] bool is_borrowed() const { return !lock_; }

  Context& context;

 private:
  std::unique_lock<std::mutex> lock_;
};

/// Lets a thread that holds the ContextLock wait on a condition variable, which releases the lock.
class ReleasedContext {
 public:
  explicit ReleasedContext(Context& context) : context_(context) {}

  void unlock() {
    owner_ = context_.owner_.exchange({});
    context_.mutex_.unlock();
  }
  void lock() {
    context_.mutex_.lock();
    context_.owner_ = owner_;
  }

 private:
  Context& context_;
  std::thread::id owner_;
};

/// Set by the entry of a call that was compiled with `--default-stream per-thread`.
extern "C" [[gnu::visibility("hidden"),
             gnu::tls_model("initial-exec")]] __thread bool warpdiff_is_per_thread;

/// One call of CUDA's runtime API, or one launch by host code. It holds the ContextLock.
struct RuntimeCall {
  explicit RuntimeCall(std::string call_name, const CallSite& call_site = CallSite::here())
      : name(std::move(call_name)), site(call_site) {
    sink.on_call();
  }

  /// The stream that a handle names in this call. Null if it is not live.
  [[nodiscard]] Stream* find_stream(cudaStream_t handle) const {
    return context.streams.find(handle == nullptr && is_per_thread ? cudaStreamPerThread : handle);
  }
  /// Adds a finding to the sink. A finding that has no access is placed at the line of the call.
  void report(Diagnostic finding) const;
  /// Reports that the call was skipped, which makes the verdict inconclusive. Returns cudaSuccess
  /// so that the program goes on, or cudaErrorNotSupported if nobody will read the report.
  [[nodiscard]] cudaError_t unsupported(fact::UnsupportedCall::Reason reason,
                                        const std::string& variable = {}) const;
  /// Reports that the call names a stream that is not live, and returns CUDA's error for that.
  [[nodiscard]] cudaError_t reject_stream() const;
  /// Reports a launch that cannot be made at all. `code` becomes the last error, and is returned.
  [[nodiscard]] cudaError_t reject_launch(cudaError_t code, fact::BadCall::Reason reason) const;
  /// Records that the program is being given a status, and returns the status.
  [[nodiscard]] cudaError_t deliver(cudaError_t status) const;
  /// The harness whose device variables the call uses. Null outside an observation.
  [[nodiscard]] HarnessState* harness() const {
    return sink.is_reported() ? &sink.harness : nullptr;
  }

  const std::string name;
  const CallSite site;
  const ContextLock lock;
  Context& context = lock.context;
  ReportSink& sink = context.sink();
  const bool is_per_thread = std::exchange(warpdiff_is_per_thread, false);
  /// What the command that the call is performing has done so far.
  mutable CommandEffects effects;
};

/// Prints to stderr why no GPU was compared, once in a process. Silent during an exploration, which
/// calls this again for its final report. Call it only for a launch that ran.
void say_once_that_no_gpu_was_compared(const GpuSummary& gpu);

}  // namespace warpdiff::detail::harness
