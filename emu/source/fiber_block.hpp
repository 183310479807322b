#pragma once

// Runs a block's threads as fibers. A thread runs until it waits or ends, and then switches
// straight to the next thread. If that thread has not started, it takes over an ended one's stack.

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include <warpdiff/detail/kernel.hpp>

#include "emu/engine/block.hpp"
#include "emu/source/built_ins.hpp"
#include "emu/source/fiber.hpp"
#include "emu/source/interrupts.hpp"
#include "emu/source/loaded_image.hpp"

namespace warpdiff::detail::emu {

/// What the fibers of one run have in common.
struct SourceRun {
  void call_kernel() const { invoke(kernel, arguments); }

  Invoker invoke;
  KernelAddress kernel;
  const void* const* arguments;
  const LoadedImage& image;
  StackPools& stacks;
  /// `kernel` is the host program's copy, which has no hooks, and not the emulator image's.
  bool is_host_copy;
  /// The image is a BuildMode::locals build.
  bool guards_locals;
  /// The stack that one more call may need, including the hooks that it calls.
  std::size_t stack_headroom;
  std::size_t stack_bytes;
};

/// Adds the state that hooks keep for each system thread.
class FiberWorker final : public Worker {
 public:
  FiberWorker(Run& common, const Observers& observers, const SourceRun& source_run);

  void work() override;
  void interrupt() override { interrupts_.send(); }

  void update_fast_path_limit() {
    fast_path_limit = has_pre_access_work || !watchers.empty() ? 0 : checkpoint.due - 1;
  }
  /// Whether every access and every wait must take the slow path.
  [[nodiscard]] bool needs_slow_path() const { return fast_path_limit == 0; }

  const SourceRun& source;
  StackPool* stacks = nullptr;
  /// How many plain loads and stores the worker's threads have made.
  std::uint64_t accesses = 0;
  /// An access may take the fast path while `accesses` is below this.
  std::uint64_t fast_path_limit = 0;
  /// The count of accesses at which pass_checkpoint is next due, and what its last call saw.
  struct Checkpoint {
    std::uint64_t due = 2;
    Address address = 0;
    std::uint64_t effects = 0;
  } checkpoint;
  /// Set if the schedule is pre-emptive, or if a hook has left a fault for a later access to raise.
  bool has_pre_access_work = false;
  /// Whether the last access was a write. Only do_pre_access_work keeps this up to date.
  bool wrote_last = false;
  /// An index has overrun a row of a shared array, and the access that uses it is still to come.
  std::optional<fault::OutsideArray> row_overrun;
  /// The __device__ or __constant__ variable that was looked up last.
  const MemoryObject* last_variable = nullptr;

 private:
  std::unique_ptr<Block> make_block() override;

  Interrupts interrupts_;
};

/// An asynchronous copy that has not been waited for.
struct PendingCopy {
  Address destination = 0;
  std::size_t bytes = 0;
  CodeAddress site = 0;
  std::array<std::uint8_t, 16> value{};
  /// How many groups the thread has committed since the copy started, including the copy's own.
  unsigned commits = 0;
};

class FiberBlock final : public Block {
 public:
  explicit FiberBlock(FiberWorker& worker) : Block(worker), code_(worker.source.image.code()) {}

  void start(std::uint64_t id) override;
  void run() override;
  void drop() override;
  [[nodiscard]] std::uint64_t state_digest(const Thread& thread) const override;

  // The running thread calls these. Those that wait return when the thread may go on.

  inline std::uint64_t barrier(Thread& thread, bool predicate, CodeAddress site);
  /// Does the warp operation in the thread's `request`.
  inline std::uint64_t warp_collective(Thread& thread, CodeAddress site);
  /// Waits until every other thread of the worker's blocks has had a turn.
  void spin(Thread& thread, CodeAddress site);
  /// Call before any operation that could be part of a wait loop. It yields once in a long while.
  void count_operation(Thread& thread, CodeAddress site) {
    if (++thread.operations == operations_per_spin) [[unlikely]] {
      thread.operations = 0;
      spin(thread, site);
    }
  }
  /// Makes every later access on this worker call do_pre_access_work.
  void request_pre_access_work() {
    worker().has_pre_access_work = true;
    worker().update_fast_path_limit();
    released_ = 0;
  }
  /// Under the pre-emptive schedule, yields to another thread at random.
  void maybe_preempt(Thread& thread, CodeAddress site);
  /// Reports a fault, and ends the thread.
  [[noreturn]] void fail(Thread& thread, CodeAddress site, const Fault& fault);
  /// Ends a thread whose fault has already been reported.
  [[noreturn]] void end_early(Thread& thread);
  /// Leaves the running thread of a halted run, which is never resumed.
  [[noreturn]] void abandon(Thread& thread, CodeAddress site);

  [[nodiscard]] FiberWorker& worker() const { return static_cast<FiberWorker&>(Block::worker()); }
  /// The emulator image's code, copied here so that hooks reach it quickly.
  [[nodiscard]] AddressRange code() const { return code_; }
  /// A thread's asynchronous copies, oldest first.
  std::vector<PendingCopy>& copies_of(const Thread& thread) {
    copies_.resize(threads_.size());
    return copies_[thread.rank];
  }

 private:
  static constexpr std::uint16_t operations_per_spin = 4096;

  [[noreturn]] static void run_threads();
  /// Starts the running thread or, if that thread has just returned, switches to the next.
  static void take_turn();
  static void enter(Thread& thread) {
    running_thread = &thread;
    thread_index = thread.index;
    thread.state = Thread::State::ready;
  }

  /// The result of the barrier or warp operation from which a thread has been released.
  [[nodiscard]] std::uint64_t result_for(const Thread& thread) const {
    return thread.state == Thread::State::at_barrier ? barrier_result() : thread.result;
  }
  Thread* next_thread();
  void stop(Thread& thread, Thread::State state, CodeAddress site);
  /// Runs other threads until this thread's turn comes, and gives the result that it waited for.
  std::uint64_t resume_later(Thread& thread);
  std::uint64_t switch_to(Thread* next, FiberContext* save);
  /// Switches to a thread that has already started.
  inline std::uint64_t resume(Thread& next, FiberContext* save, std::uint64_t result);
  [[noreturn]] void exit_fiber(Thread& thread, Thread* next);
  void pause(const Thread& thread);
  /// Marks a thread as ended, and releases the threads that waited only for it.
  void retire(Thread& thread);
  void release_barrier_if_full();
  void end_slow(Thread& thread);
  void hand_over(Thread& ended, Thread& next);
  std::uint64_t barrier_slow(Thread& thread, bool predicate, CodeAddress site) noexcept;
  std::uint64_t warp_collective_slow(Thread& thread, CodeAddress site) noexcept;

  /// The entries of `ready_` before this index are threads that the last barrier released. A value
  /// of 0 turns off the barrier's fast path.
  std::size_t released_ = 0;
  AddressRange code_;
  /// Where run() resumes when none of the block's threads can go on.
  FiberContext worker_context_ = nullptr;
  std::vector<std::vector<PendingCopy>> copies_;
};

inline FiberBlock& block_of(const Thread& thread) {
  return static_cast<FiberBlock&>(*thread.block);
}

/// Reports a fault of the running thread, and ends that thread.
[[noreturn]] inline void fail(CodeAddress site, const Fault& fault) {
  block_of(*running_thread).fail(*running_thread, site, fault);
}

inline std::uint64_t FiberBlock::resume(Thread& next, FiberContext* save, std::uint64_t result) {
  enter(next);
  return switch_context(save, next.context, result);
}

// Most waits switch straight to a thread that has already been released. That path needs no stack
// frame, and so has no `ret`, which the processor would mispredict after a switch.

inline std::uint64_t FiberBlock::barrier(Thread& thread, bool predicate, CodeAddress site) {
  if (ready_front_ >= released_) [[unlikely]] {
    return barrier_slow(thread, predicate, site);
  }
  Thread& next = *ready_[ready_front_++];
  arrive(thread, predicate, site);
  return resume(next, &thread.context, barrier_result());
}

inline std::uint64_t FiberBlock::warp_collective(Thread& thread, CodeAddress site) {
  Thread& next = first_ready();
  if (!has_ready_thread() || next.state != Thread::State::ready || worker().needs_slow_path() ||
      !warp_of(thread).arrive_early(thread)) [[unlikely]] {
    return warp_collective_slow(thread, site);
  }
  ++ready_front_;
  thread.state = Thread::State::at_warp;
  thread.site = site;
  return resume(next, &thread.context, next.result);
}

}  // namespace warpdiff::detail::emu
