#pragma once

#include <memory>
#include <span>
#include <vector>

#include "emu/engine/race_filter.hpp"
#include "emu/engine/random.hpp"
#include "emu/engine/shared_memory.hpp"
#include "emu/engine/thread.hpp"
#include "emu/engine/worker.hpp"

namespace warpdiff::detail::emu {

/// Makes a warp's lanes wait for each other at warp operations. They are otherwise independent.
class Warp {
 public:
  explicit Warp(std::span<Thread> lanes) : lanes_(lanes) {}

  void start();
  /// Makes a thread wait with its `request`. It is woken when its `result` is ready.
  void arrive(Thread& thread);
  /// A fast form of arrive. Returns false unless the request is valid and awaits more lanes.
  bool arrive_early(const Thread& thread) {
    const unsigned own = 1U << thread.lane();
    const unsigned awaited = thread.request.mask & live_ & ~waiting_;
    if ((awaited & own) == 0 || awaited == own) {
      return false;
    }
    waiting_ |= own;
    return true;
  }
  void retire(const Thread& thread) { live_ &= ~(1U << thread.lane()); }
  [[nodiscard]] bool has_waiting_lanes() const { return waiting_ != 0; }
  /// Call when a lane has ended. Completes the operations that waited only for that lane.
  void complete_what_can();
  /// Call when no thread can run. The lanes waiting at one __activemask() then count as converged.
  void answer_active_mask();
  /// Call when no thread will ever be ready. Completes operations without their missing lanes.
  void release_stuck_lanes();

 private:
  /// The waiting lanes that are in the same operation as `thread`.
  [[nodiscard]] unsigned partners_of(const Thread& thread) const;
  void complete_if_all_arrived(const Thread& thread);
  void complete(unsigned arrived);

  std::span<Thread> lanes_;
  unsigned existing_ = 0;
  unsigned live_ = 0;
  unsigned waiting_ = 0;
};

/// One resident block: its threads, its shared memory, its barrier, and the queue of the threads
/// that can run. An executor derives a class that runs those threads.
class Block {
 public:
  explicit Block(Worker& worker);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  virtual ~Block() = default;

  // The worker calls these.

  void join_cluster(std::span<const std::unique_ptr<Block>> blocks, unsigned rank);
  /// Begins the block with this linear index. A worker reuses one object for many blocks.
  virtual void start(std::uint64_t id);
  /// Runs threads until all have ended or are waiting, or the run is halted.
  virtual void run() = 0;
  /// Brings each live thread's `state` and `site` up to date, when the run has been halted.
  virtual void prepare_for_halt() {}
  /// Releases what the live threads hold, when a halted run gives up the block.
  virtual void drop() = 0;
  /// A hash of everything that decides what a spinning thread does next, apart from memory.
  [[nodiscard]] virtual std::uint64_t state_digest(const Thread& thread) const = 0;
  /// The mbarriers and other gates at which threads wait.
  [[nodiscard]] virtual std::vector<fact::BarrierState> awaited_barriers() const { return {}; }
  [[nodiscard]] bool ended() const { return live_ == 0; }
  [[nodiscard]] bool has_spinning_thread() const { return !spinning_.empty(); }

  /// Puts a waiting thread at the back of the ready queue.
  void wake(Thread& thread) {
    thread.state = Thread::State::ready;
    ready_[ready_back_++ & ready_wrap_] = &thread;
  }

  [[nodiscard]] Worker& worker() const { return worker_; }
  /// The buffer whose slot holds an address, or null. The address must be a device address.
  [[nodiscard]] const MemoryObject* buffer_near(Address address) const {
    return buffers_[address_space::slot_of(address)];
  }
  [[nodiscard]] SharedMemory& shared() { return shared_; }
  [[nodiscard]] const SharedMemory& shared() const { return shared_; }
  [[nodiscard]] WarpFilter& warp_filter() { return warp_filter_; }
  /// The block's linear index in the grid, with x varying fastest.
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] const uint3& index() const { return index_; }
  /// The blocks of its cluster, by rank. A block that is in no larger cluster is one by itself.
  [[nodiscard]] std::span<Block* const> cluster() const { return cluster_; }
  [[nodiscard]] unsigned cluster_rank() const { return cluster_rank_; }
  /// The block of the cluster whose shared memory has the object. For any other object, this one.
  [[nodiscard]] const Block& holder_of(const MemoryObject& object) const;
  /// How many barriers the block has passed.
  [[nodiscard]] std::uint32_t phase() const { return phase_; }
  [[nodiscard]] std::span<const Thread> threads() const { return threads_; }
  /// The block, the phase and the thread, packed as in a cell of the race filter.
  [[nodiscard]] std::uint64_t owner(const Thread& thread) const {
    return owner_ | std::uint64_t{thread.rank} << race_filter::thread_shift;
  }
  /// The bits of owner() that all of the block's threads share.
  [[nodiscard]] std::uint64_t common_owner() const { return owner_; }
  /// The threads that wait at the barrier, in order of arrival.
  [[nodiscard]] std::span<Thread* const> at_barrier() const {
    return std::span(at_barrier_).first(arrived_);
  }
  /// Whether every thread of the block waits at the same barrier site, with the same call path.
  [[nodiscard]] bool is_all_at_one_place() const {
    return arrived_ == threads_.size() && place_bits_or_ == place_bits_and_;
  }

 protected:
  // The executor's class calls these as it runs the threads.

  [[nodiscard]] bool has_ready_thread() const { return ready_front_ != ready_back_; }
  /// The thread at the front of the ready queue. It is arbitrary, but valid, if the queue is empty.
  [[nodiscard]] Thread& first_ready() const { return *ready_[ready_front_ & ready_wrap_]; }
  Thread& take_ready() { return *ready_[ready_front_++ & ready_wrap_]; }
  /// Takes the next thread that the schedule wants. If no thread is ready, it first releases lanes
  /// whose warp operation can never complete. Gives null if none can run, or the run is halted.
  Thread* choose_thread();
  /// Sets a thread aside until wake_spinning_threads is called.
  void add_spinning_thread(Thread& thread) { spinning_.push_back(&thread); }
  void wake_spinning_threads();
  Warp& warp_of(const Thread& thread) { return warps_[thread.warp()]; }

  /// Makes a thread wait at the barrier.
  inline void arrive(Thread& thread, bool predicate, CodeAddress site);
  /// How many live threads have yet to arrive at the barrier.
  [[nodiscard]] std::size_t awaited_at_barrier() const { return live_ - arrived_; }
  /// Makes the waiting threads the ready queue, from index 0. Every live thread must have arrived.
  void release_barrier();
  /// The result of the last barrier: how many threads arrived, in the high half, and how many of
  /// them had a true predicate, in the low half.
  [[nodiscard]] std::uint64_t barrier_result() const { return barrier_result_; }

  /// Marks a thread as ended. The caller must then release any threads that waited only for it.
  void note_end(Thread& thread) {
    thread.state = Thread::State::ended;
    ++worker_.effects;
    worker_.ended_threads.store(worker_.ended_threads.load(std::memory_order_relaxed) + 1,
                                std::memory_order_relaxed);
    --live_;
    warp_of(thread).retire(thread);
  }

  /// The ready queue is a ring that never holds a null. Threads that a barrier has released keep
  /// the state `at_barrier` until they run.
  std::vector<Thread*> ready_;
  std::size_t ready_front_ = 0;
  std::size_t ready_back_ = 0;
  Random random_;
  std::vector<Thread> threads_;

 private:
  void start_phase(std::uint32_t phase);

  Worker& worker_;
  const MemoryObject* const* buffers_;
  std::uint64_t owner_ = 0;
  SharedMemory shared_;
  std::uint64_t id_ = 0;
  std::uint32_t phase_ = 0;
  uint3 index_{};
  std::vector<Block*> cluster_{this};
  unsigned cluster_rank_ = 0;
  std::vector<Warp> warps_;
  std::size_t live_ = 0;
  std::size_t ready_wrap_;
  std::vector<Thread*> spinning_;

  /// This vector has the size of `ready_`, since release_barrier swaps the two.
  std::vector<Thread*> at_barrier_;
  std::size_t arrived_ = 0;
  /// The OR and the AND of each arrival's `site + call_path`. They are equal if all arrivals agree.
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

}  // namespace warpdiff::detail::emu
