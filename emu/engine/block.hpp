#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "emu/engine/events.hpp"
#include "emu/engine/random.hpp"
#include "emu/engine/screen_cell.hpp"
#include "emu/engine/shared_memory.hpp"
#include "emu/engine/thread.hpp"
#include "emu/engine/warp.hpp"
#include "emu/engine/warp_screen.hpp"
#include "emu/engine/worker.hpp"

namespace warpdiff::detail {

/// An asynchronous copy that has not been waited for.
struct PendingCopy {
  Address destination = 0;
  std::size_t bytes = 0;
  CodeAddress site = 0;
  std::array<std::uint8_t, 16> value{};
  /// How many groups the thread has committed since, the copy's own included.
  unsigned commits = 0;
};

/// One resident block, whose threads are fibers. A thread runs until it waits or ends, and then
/// switches straight to the next. One that ends without waiting hands its stack on.
class Block {
 public:
  explicit Block(Worker& worker);

  // For the worker.
  void start(std::uint64_t id);
  /// Returns once every thread has ended or is waiting, or the run is halted.
  void run();
  [[nodiscard]] bool ended() const { return live_ == 0; }
  [[nodiscard]] bool has_spinning_thread() const { return !spinning_.empty(); }
  void release_stacks();

  // For the running thread. Those that wait return when it may go on.
  inline std::uint64_t barrier(Thread& thread, bool predicate, CodeAddress site);
  /// Does the operation in the thread's `request`.
  inline std::uint64_t warp_collective(Thread& thread, CodeAddress site);
  /// Waits until every other thread, in this block and the worker's others, has had a turn.
  void spin(Thread& thread, CodeAddress site);
  /// Call before anything that a waiting loop might be made of. Gives way once in a long while.
  void count_operation(Thread& thread, CodeAddress site) {
    if (++thread.operations == operations_per_spin) [[unlikely]] {
      thread.operations = 0;
      spin(thread, site);
    }
  }
  /// From now on, the worker's accesses need attend().
  void request_pre_access_work() {
    worker_.has_pre_access_work = true;
    worker_.update_fast_path_limit();
    released_ = 0;
  }
  /// Now and then, lets another thread run.
  void maybe_preempt(Thread& thread, CodeAddress site);
  [[noreturn]] void fail(Thread& thread, CodeAddress site, const Fault& fault);
  /// Ends a thread whose fault observers have already been told of.
  [[noreturn]] void end_early(Thread& thread);
  /// Leaves a thread of a halted run where it is.
  [[noreturn]] void abandon(Thread& thread, CodeAddress site);

  /// For a warp: lets a waiting thread go on.
  void wake(Thread& thread) {
    thread.state = Thread::State::ready;
    ready_[ready_back_++ & ready_wrap_] = &thread;
  }

  [[nodiscard]] Worker& worker() const { return worker_; }
  /// Copies of the run's, which every hook needs.
  [[nodiscard]] BufferTable buffers() const { return buffers_; }
  [[nodiscard]] AddressRange code() const { return code_; }
  [[nodiscard]] SharedMemory& shared() { return shared_; }
  [[nodiscard]] WarpFilter& warp_filter() { return warp_filter_; }
  /// A thread's, oldest first.
  std::vector<PendingCopy>& copies_of(const Thread& thread) {
    copies_.resize(threads_.size());
    return copies_[thread.rank];
  }
  /// Its place in the grid, counting x first.
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] uint3 index() const { return index_; }
  /// How many barriers it has passed.
  [[nodiscard]] std::uint32_t phase() const { return phase_; }
  [[nodiscard]] std::span<const Thread> threads() const { return threads_; }
  /// Who makes an access now, as the race screen's cells have it.
  [[nodiscard]] std::uint64_t owner(const Thread& thread) const {
    return owner_ | std::uint64_t{thread.rank} << race_filter::thread_shift;
  }
  /// What all its threads have in common of that.
  [[nodiscard]] std::uint64_t common_owner() const { return owner_; }
  /// The threads at a barrier, in the order in which they came.
  [[nodiscard]] std::span<Thread* const> at_barrier() const {
    return std::span(at_barrier_).first(arrived_);
  }
  /// Whether no thread has ended, and all came to the barrier at one site by one route.
  [[nodiscard]] bool is_all_at_one_place() const {
    return arrived_ == threads_.size() && place_bits_or_ == place_bits_and_;
  }

 private:
  static constexpr std::uint16_t operations_per_spin = 4096;

  [[noreturn]] static void run_threads();
  /// Starts the running thread or, if that has just ended, lets the next one run.
  static void take_turn();

  static void enter(Thread& thread) {
    running_thread = &thread;
    thread_index = thread.index;
    thread.state = Thread::State::ready;
  }

  [[nodiscard]] bool has_ready_thread() const { return ready_front_ != ready_back_; }
  /// Of what a thread that has been let go was waiting in.
  [[nodiscard]] std::uint64_t result_for(const Thread& thread) const {
    return thread.state == Thread::State::at_barrier ? barrier_result_ : thread.result;
  }
  Thread* next_thread();
  Thread* choose_thread();
  void stop(Thread& thread, Thread::State state, CodeAddress site);
  /// Runs other threads until this one's turn comes, and gives the result of what it waited in.
  std::uint64_t resume_later(Thread& thread);
  std::uint64_t switch_to(Thread* next, Context* save);
  /// The thread must have started.
  inline std::uint64_t resume(Thread& next, Context* save, std::uint64_t result);
  [[noreturn]] void leave_for_good(Thread& thread, Thread* next);
  void pause(const Thread& thread);
  void note_end(Thread& thread);
  /// Also lets go those that were waiting for it.
  void retire(Thread& thread);
  void end_in_full(Thread& thread);
  void hand_over(Thread& ended, Thread& next);
  inline void arrive(Thread& thread, bool predicate, CodeAddress site);
  std::uint64_t barrier_in_full(Thread& thread, bool predicate, CodeAddress site) noexcept;
  std::uint64_t warp_collective_in_full(Thread& thread, CodeAddress site) noexcept;
  void release_barrier();
  void start_phase(std::uint32_t phase);

  Worker& worker_;
  BufferTable buffers_;
  AddressRange code_;
  std::uint64_t owner_ = 0;
  SharedMemory shared_;
  std::uint64_t id_ = 0;
  std::uint32_t phase_ = 0;
  uint3 index_{};
  Schedule schedule_;
  Random random_;
  std::vector<Thread> threads_;
  std::vector<Warp> warps_;
  std::vector<std::vector<PendingCopy>> copies_;
  std::size_t live_ = 0;

  /// A ring of the threads that can run, with no null in it. Those that a barrier let go are still
  /// `at_barrier`.
  std::vector<Thread*> ready_;
  std::size_t ready_wrap_;
  std::size_t ready_front_ = 0;
  std::size_t ready_back_ = 0;
  /// Those before this in the ring were let go by the last barrier. 0 if the worker is watched.
  std::size_t released_ = 0;
  std::vector<Thread*> spinning_;
  /// As long as `ready_`, which it becomes when the barrier is full.
  std::vector<Thread*> at_barrier_;
  std::size_t arrived_ = 0;
  /// Bits of the digests of the places at which they came.
  std::uint64_t place_bits_or_ = 0;
  std::uint64_t place_bits_and_ = 0;
  std::uint32_t true_predicates_ = 0;
  std::uint64_t barrier_result_ = 0;
  WarpFilter warp_filter_;
};

inline void Block::arrive(Thread& thread, bool predicate, CodeAddress site) {
  thread.state = Thread::State::at_barrier;
  thread.site = site;
  at_barrier_[arrived_++] = &thread;
  place_bits_or_ |= site + thread.call_path;
  place_bits_and_ &= site + thread.call_path;
  true_predicates_ += predicate ? 1 : 0;
}

inline std::uint64_t Block::resume(Thread& next, Context* save, std::uint64_t result) {
  enter(next);
  return switch_context(save, next.context, result);
}

// Most waits go straight on to a thread that has been let go. They need no stack frame then, and
// so no return, which the processor would mispredict after a switch.

inline std::uint64_t Block::barrier(Thread& thread, bool predicate, CodeAddress site) {
  if (ready_front_ >= released_) [[unlikely]] {
    return barrier_in_full(thread, predicate, site);
  }
  Thread& next = *ready_[ready_front_++];
  arrive(thread, predicate, site);
  return resume(next, &thread.context, barrier_result_);
}

inline std::uint64_t Block::warp_collective(Thread& thread, CodeAddress site) {
  Thread& next = *ready_[ready_front_ & ready_wrap_];
  if (!has_ready_thread() || next.state != Thread::State::ready || worker_.needs_slow_path() ||
      !warps_[thread.warp()].arrive_early(thread)) [[unlikely]] {
    return warp_collective_in_full(thread, site);
  }
  ++ready_front_;
  thread.state = Thread::State::at_warp;
  thread.site = site;
  return resume(next, &thread.context, next.result);
}

}  // namespace warpdiff::detail
