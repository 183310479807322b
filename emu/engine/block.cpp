#include "emu/engine/block.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

namespace warpdiff::detail {
namespace {

/// Under pre-emption, one access in this many gives way to another thread, and one such switch in
/// this many to another block.
constexpr std::size_t accesses_per_preemption = 4;
constexpr std::size_t preemptions_per_block_switch = 64;

FilterMode shared_filter_mode(const Run& run) {
  if (!run.memory.has_race_filter()) {
    return FilterMode::none;
  }
  return run.job.kernel->syncs_warps ? FilterMode::by_warps : FilterMode::all;
}

}  // namespace

Block::Block(Worker& worker)
    : worker_(worker),
      buffers_(worker.run.memory.buffers()),
      code_(worker.run.image.code()),
      shared_(worker.run.job.shape.shared_bytes, worker.run.settings.fill,
              shared_filter_mode(worker.run), worker.arenas),
      schedule_(worker.run.settings.schedule),
      threads_(volume(worker.run.job.shape.block)),
      ready_(std::bit_ceil(threads_.size()), threads_.data()),
      ready_wrap_(ready_.size() - 1),
      at_barrier_(ready_),
      warp_filter_(threads_.size()) {
  for (std::uint32_t rank = 0; rank < threads_.size(); ++rank) {
    threads_[rank].block = this;
    threads_[rank].rank = rank;
    threads_[rank].index = index_at(rank, worker.run.job.shape.block);
  }
  for (std::size_t first = 0; first < threads_.size(); first += warp_size) {
    const std::size_t lanes = std::min<std::size_t>(warp_size, threads_.size() - first);
    warps_.emplace_back(std::span(threads_).subspan(first, lanes));
  }
}

void Block::start(std::uint64_t id) {
  id_ = id;
  index_ = index_at(id, worker_.run.job.shape.grid);
  worker_.run.prefetcher.fetch_for(index_);
  start_phase(0);
  live_ = threads_.size();
  random_ = Random(mix(worker_.run.settings.seed, id));
  shared_.start_block();
  warp_filter_.start_block();
  copies_.clear();
  for (Thread& thread : threads_) {
    thread.reset();
  }
  for (Warp& warp : warps_) {
    warp.start();
  }
  ready_front_ = 0;
  ready_back_ = threads_.size();
  released_ = 0;
  worker_.run.thread_order.arrange(threads_, random_, std::span(ready_).first(ready_back_));
}

void Block::start_phase(std::uint32_t phase) {
  phase_ = phase;
  owner_ = race_filter::owner_of(id_, phase, 0);
  arrived_ = 0;
  place_bits_or_ = 0;
  place_bits_and_ = ~std::uint64_t{0};
  true_predicates_ = 0;
}

void Block::release_stacks() {
  for (Thread& thread : threads_) {
    if (thread.stack.size != 0) {
      worker_.stacks->give_back(std::exchange(thread.stack, {}));
    }
  }
}

[[gnu::always_inline]] inline Thread* Block::next_thread() {
  if (!has_ready_thread() || worker_.has_pre_access_work || worker_.run.halted()) [[unlikely]] {
    return choose_thread();
  }
  return ready_[ready_front_++ & ready_wrap_];
}

[[gnu::noinline]] Thread* Block::choose_thread() {
  if (worker_.run.halted()) {
    return nullptr;
  }
  if (!has_ready_thread()) {
    for (Warp& warp : warps_) {
      warp.answer_active_mask();
    }
  }
  if (!has_ready_thread() && spinning_.empty()) {
    for (Warp& warp : warps_) {
      warp.release_stuck_lanes();
    }
  }
  if (!has_ready_thread()) {
    return nullptr;
  }
  if (schedule_ == Schedule::preemptive) {
    const std::size_t drawn = ready_front_ + random_.below(ready_back_ - ready_front_);
    std::swap(ready_[ready_front_ & ready_wrap_], ready_[drawn & ready_wrap_]);
  }
  return ready_[ready_front_++ & ready_wrap_];
}

[[gnu::always_inline]] inline void Block::pause(const Thread& thread) {
  if (worker_.needs_slow_path()) [[unlikely]] {
    for (Observer* watcher : worker_.watchers) {
      watcher->on_pause(thread);
    }
    worker_.row_overrun.reset();
  }
}

[[gnu::always_inline]] inline void Block::note_end(Thread& thread) {
  thread.state = Thread::State::ended;
  ++worker_.effects;
  --live_;
  warps_[thread.warp()].retire(thread);
}

void Block::retire(Thread& thread) {
  pause(thread);
  note_end(thread);
  warps_[thread.warp()].complete_what_can();
  if (arrived_ == live_ && live_ != 0) {
    release_barrier();
  }
}

// A kernel that overruns a local may overwrite the registers that it saved, so this keeps nothing
// in them.
void Block::run_threads() {
  for (;;) {
    take_turn();
  }
}

// Every way out of these is a jump. So a thread that is resumed, and ends, returns to where the
// processor expects it to.

[[gnu::always_inline]] inline void Block::hand_over(Thread& ended, Thread& next) {
  if (next.state != Thread::State::unstarted) {
    worker_.stacks->give_back(std::exchange(ended.stack, {}));
    resume(next, &ended.context, result_for(next));
    return;
  }
  next.stack = std::exchange(ended.stack, {});
  enter(next);
  worker_.run.call_kernel();
}

[[gnu::noinline]] void Block::end_in_full(Thread& thread) {
  retire(thread);
  Thread* next = next_thread();
  if (next == nullptr) {
    leave_for_good(thread, nullptr);
  }
  hand_over(thread, *next);
}

[[gnu::noipa]] void Block::take_turn() {
  Block& block = *running_block;
  Thread& thread = *running_thread;
  if (thread.state == Thread::State::unstarted) [[unlikely]] {
    enter(thread);
    block.worker_.run.call_kernel();
    return;
  }
  if (!block.has_ready_thread() || block.worker_.needs_slow_path() ||
      block.warps_[thread.warp()].has_waiting_lanes() || block.worker_.run.halted()) [[unlikely]] {
    block.end_in_full(thread);
    return;
  }
  block.note_end(thread);
  block.hand_over(thread, *block.ready_[block.ready_front_++ & block.ready_wrap_]);
}

/// A null `next` is the worker.
[[gnu::always_inline]] inline std::uint64_t Block::switch_to(Thread* next, Context* save) {
  if (next == nullptr) {
    running_thread = nullptr;
    return switch_context(save, worker_.context, 0);
  }
  if (next->state == Thread::State::unstarted) {
    next->stack = worker_.stacks->take();
    running_thread = next;
    return switch_context(save, make_context(next->stack, run_threads), 0);
  }
  return resume(*next, save, result_for(*next));
}

void Block::run() {
  for (Thread* thread : spinning_) {
    wake(*thread);
  }
  spinning_.clear();
  if (worker_.needs_slow_path()) {
    released_ = 0;
  }
  block_index = index_;
  running_block = this;
  if (Thread* first = next_thread()) {
    switch_to(first, &worker_.context);
  }
}

void Block::leave_for_good(Thread& thread, Thread* next) {
  // The stack is still in use here, so it must not be the one that `next` is about to take.
  const bool needs_stack = next != nullptr && next->state == Thread::State::unstarted;
  const AddressRange fresh = needs_stack ? worker_.stacks->take() : AddressRange{};
  worker_.stacks->give_back(std::exchange(thread.stack, {}));
  if (needs_stack) {
    worker_.stacks->give_back(fresh);
  }
  switch_to(next, &thread.context);
  std::abort();
}

[[gnu::always_inline]] inline void Block::stop(Thread& thread, Thread::State state,
                                               CodeAddress site) {
  pause(thread);
  thread.state = state;
  thread.site = site;
}

[[gnu::always_inline]] inline std::uint64_t Block::resume_later(Thread& thread) {
  Thread* next = next_thread();
  if (next != &thread) {
    return switch_to(next, &thread.context);
  }
  const std::uint64_t result = result_for(thread);
  thread.state = Thread::State::ready;
  return result;
}

[[gnu::noinline]] std::uint64_t Block::barrier_in_full(Thread& thread, bool predicate,
                                                       CodeAddress site) noexcept {
  // Blocks may wait for each other in a loop of barriers.
  if (arrived_ + 1 == live_ && (phase_ + 1) % operations_per_spin == 0) [[unlikely]] {
    spin(thread, site);
  }
  pause(thread);
  arrive(thread, predicate, site);
  if (arrived_ == live_) {
    release_barrier();
  }
  return resume_later(thread);
}

[[gnu::noinline]] void Block::release_barrier() {
  worker_.notify(&Observer::on_barrier, *this);
  warp_filter_.barrier();
  worker_.behaviour.synchronised = true;
  ++worker_.effects;
  barrier_result_ = std::uint64_t{live_} << 32 | true_predicates_;
  // Every live thread is here, so none is ready.
  ready_.swap(at_barrier_);
  ready_front_ = 0;
  ready_back_ = arrived_;
  released_ = worker_.needs_slow_path() ? 0 : arrived_;
  // The last to come are still in the cache.
  if (schedule_ == Schedule::random) {
    std::ranges::reverse(std::span(ready_).first(arrived_));
  }
  start_phase(phase_ + 1);
}

[[gnu::noinline]] std::uint64_t Block::warp_collective_in_full(Thread& thread,
                                                               CodeAddress site) noexcept {
  count_operation(thread, site);
  stop(thread, Thread::State::at_warp, site);
  warps_[thread.warp()].arrive(thread);
  return resume_later(thread);
}

void Block::spin(Thread& thread, CodeAddress site) {
  if (!has_hooks(*worker_.run.job.build)) {
    ++worker_.effects;  // It may have stored something unseen.
  }
  stop(thread, Thread::State::spinning, site);
  spinning_.push_back(&thread);
  resume_later(thread);
}

void Block::maybe_preempt(Thread& thread, CodeAddress site) {
  if (schedule_ != Schedule::preemptive || random_.below(accesses_per_preemption) != 0) {
    return;
  }
  stop(thread, Thread::State::ready, site);
  wake(thread);
  if (random_.below(preemptions_per_block_switch) == 0) {
    switch_to(nullptr, &thread.context);
  } else {
    resume_later(thread);
  }
}

void Block::fail(Thread& thread, CodeAddress site, const Fault& fault) {
  worker_.notify(&Observer::on_fault, thread, site, fault);
  if (std::holds_alternative<fault::Unsupported>(fault)) {
    // All that followed would rest on what this thread never did.
    worker_.run.halt(Halt::unsupported);
    abandon(thread, site);
  }
  end_early(thread);
}

void Block::end_early(Thread& thread) {
  thread.faulted = true;
  worker_.behaviour.faulted = true;
  retire(thread);
  leave_for_good(thread, next_thread());
}

void Block::abandon(Thread& thread, CodeAddress site) {
  stop(thread, Thread::State::ready, site);
  leave_for_good(thread, nullptr);
}

}  // namespace warpdiff::detail
