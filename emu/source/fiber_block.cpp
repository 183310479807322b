#include "emu/source/fiber_block.hpp"

#include <string_view>
#include <utility>
#include <variant>

namespace warpdiff::detail::emu {
namespace {

/// Under the pre-emptive schedule: how rarely an access yields to another thread, and how rarely
/// such a yield switches to another block.
constexpr std::size_t accesses_per_preemption = 4;
constexpr std::size_t preemptions_per_block_switch = 64;

}  // namespace

__thread uint3 thread_index __attribute__((tls_model("initial-exec")));
__thread uint3 block_index __attribute__((tls_model("initial-exec")));
__thread uint3 block_size __attribute__((tls_model("initial-exec")));
__thread uint3 grid_size __attribute__((tls_model("initial-exec")));
__thread Thread* running_thread __attribute__((tls_model("initial-exec")));
__thread FiberBlock* running_block __attribute__((tls_model("initial-exec")));

FiberWorker::FiberWorker(Run& common, const Observers& observers, const SourceRun& source_run)
    : Worker(common, observers),
      source(source_run),
      has_pre_access_work(common.settings.schedule == Schedule::preemptive) {
  update_fast_path_limit();
}

void FiberWorker::work() {
  block_size = run.job.shape.block;
  grid_size = run.job.shape.grid;
  stacks = &source.stacks.for_this_thread(source.stack_bytes, source.guards_locals);
  interrupts_.enable_during(*stacks, [this] { Worker::work(); });
  stacks->trim(!behaviour.faulted && !run.halted());
}

std::unique_ptr<Block> FiberWorker::make_block() {
  return std::make_unique<FiberBlock>(*this);
}

void FiberBlock::start(std::uint64_t id) {
  Block::start(id);
  copies_.clear();
  released_ = 0;
}

/// A suspended fiber's whole state is on its stack.
std::uint64_t FiberBlock::state_digest(const Thread& thread) const {
  const Address saved = address_of(thread.context);
  const std::string_view used(pointer_at<char>(saved),
                              thread.stack.begin + thread.stack.size - saved);
  return std::hash<std::string_view>()(used);
}

void FiberBlock::drop() {
  for (Thread& thread : threads_) {
    if (thread.stack.size != 0) {
      worker().stacks->give_back(std::exchange(thread.stack, {}));
    }
  }
}

[[gnu::always_inline]] inline Thread* FiberBlock::next_thread() {
  if (!has_ready_thread() || worker().has_pre_access_work || worker().run.halted()) [[unlikely]] {
    return choose_thread();
  }
  return &take_ready();
}

[[gnu::always_inline]] inline void FiberBlock::pause(const Thread& thread) {
  if (worker().needs_slow_path()) [[unlikely]] {
    for (Observer* watcher : worker().watchers) {
      watcher->on_pause(thread);
    }
    worker().row_overrun.reset();
  }
}

[[gnu::always_inline]] inline void FiberBlock::release_barrier_if_full() {
  if (awaited_at_barrier() == 0 && !ended()) {
    release_barrier();
    released_ = worker().needs_slow_path() ? 0 : ready_back_;
  }
}

void FiberBlock::retire(Thread& thread) {
  pause(thread);
  note_end(thread);
  warp_of(thread).complete_what_can();
  release_barrier_if_full();
}

// This loop keeps nothing in registers, since a kernel that overruns a local variable may overwrite
// the registers that it saved on the stack.
void FiberBlock::run_threads() {
  for (;;) {
    take_turn();
  }
}

// The next three functions leave only by tail calls. So when a resumed thread's kernel returns, it
// returns to run_threads, as the processor predicts.

[[gnu::always_inline]] inline void FiberBlock::hand_over(Thread& ended, Thread& next) {
  if (next.state != Thread::State::unstarted) {
    worker().stacks->give_back(std::exchange(ended.stack, {}));
    resume(next, &ended.context, result_for(next));
    return;
  }
  next.stack = std::exchange(ended.stack, {});
  enter(next);
  worker().source.call_kernel();
}

[[gnu::noinline]] void FiberBlock::end_slow(Thread& thread) {
  retire(thread);
  Thread* next = next_thread();
  if (next == nullptr) {
    exit_fiber(thread, nullptr);
  }
  hand_over(thread, *next);
}

[[gnu::noipa]] void FiberBlock::take_turn() {
  FiberBlock& block = *running_block;
  Thread& thread = *running_thread;
  if (thread.state == Thread::State::unstarted) [[unlikely]] {
    enter(thread);
    block.worker().source.call_kernel();
    return;
  }
  if (!block.has_ready_thread() || block.worker().needs_slow_path() ||
      block.warp_of(thread).has_waiting_lanes() || block.worker().run.halted()) [[unlikely]] {
    block.end_slow(thread);
    return;
  }
  block.note_end(thread);
  block.hand_over(thread, block.take_ready());
}

/// If `next` is null, switches back to the worker.
[[gnu::always_inline]] inline std::uint64_t FiberBlock::switch_to(Thread* next,
                                                                  FiberContext* save) {
  if (next == nullptr) {
    running_thread = nullptr;
    return switch_context(save, worker_context_, 0);
  }
  if (next->state == Thread::State::unstarted) {
    next->stack = worker().stacks->take();
    running_thread = next;
    return switch_context(save, make_context(next->stack, run_threads), 0);
  }
  return resume(*next, save, result_for(*next));
}

void FiberBlock::run() {
  wake_spinning_threads();
  if (worker().needs_slow_path()) {
    released_ = 0;
  }
  block_index = index();
  running_block = this;
  if (Thread* first = next_thread()) {
    switch_to(first, &worker_context_);
  }
}

void FiberBlock::exit_fiber(Thread& thread, Thread* next) {
  // This code still runs on the thread's stack, so `next` must be given a different stack.
  const bool needs_stack = next != nullptr && next->state == Thread::State::unstarted;
  const AddressRange fresh = needs_stack ? worker().stacks->take() : AddressRange{};
  worker().stacks->give_back(std::exchange(thread.stack, {}));
  if (needs_stack) {
    worker().stacks->give_back(fresh);
  }
  switch_to(next, &thread.context);
  std::abort();
}

[[gnu::always_inline]] inline void FiberBlock::stop(Thread& thread, Thread::State state,
                                                    CodeAddress site) {
  pause(thread);
  thread.state = state;
  thread.site = site;
}

[[gnu::always_inline]] inline std::uint64_t FiberBlock::resume_later(Thread& thread) {
  Thread* next = next_thread();
  if (next != &thread) {
    return switch_to(next, &thread.context);
  }
  const std::uint64_t result = result_for(thread);
  thread.state = Thread::State::ready;
  return result;
}

[[gnu::noinline]] std::uint64_t FiberBlock::barrier_slow(Thread& thread, bool predicate,
                                                         CodeAddress site) noexcept {
  // Blocks may wait for each other in a loop of barriers, so yield to other blocks now and then.
  if (awaited_at_barrier() == 1 && (phase() + 1) % operations_per_spin == 0) [[unlikely]] {
    spin(thread, site);
  }
  pause(thread);
  arrive(thread, predicate, site);
  release_barrier_if_full();
  return resume_later(thread);
}

[[gnu::noinline]] std::uint64_t FiberBlock::warp_collective_slow(Thread& thread,
                                                                 CodeAddress site) noexcept {
  count_operation(thread, site);
  stop(thread, Thread::State::at_warp, site);
  warp_of(thread).arrive(thread);
  return resume_later(thread);
}

void FiberBlock::spin(Thread& thread, CodeAddress site) {
  stop(thread, Thread::State::spinning, site);
  add_spinning_thread(thread);
  resume_later(thread);
}

void FiberBlock::maybe_preempt(Thread& thread, CodeAddress site) {
  if (worker().run.settings.schedule != Schedule::preemptive ||
      random_.below(accesses_per_preemption) != 0) {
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

void FiberBlock::fail(Thread& thread, CodeAddress site, const Fault& fault) {
  worker().notify(&Observer::on_fault, thread, site, fault);
  if (std::holds_alternative<fault::Unsupported>(fault)) {
    // Halt the whole run, since later results would lack this thread's work.
    worker().run.halt(Halt::unsupported);
    abandon(thread, site);
  }
  end_early(thread);
}

void FiberBlock::end_early(Thread& thread) {
  thread.faulted = true;
  worker().behaviour.faulted = true;
  retire(thread);
  exit_fiber(thread, next_thread());
}

void FiberBlock::abandon(Thread& thread, CodeAddress site) {
  thread.was_interrupted = true;
  stop(thread, Thread::State::ready, site);
  exit_fiber(thread, nullptr);
}

}  // namespace warpdiff::detail::emu
