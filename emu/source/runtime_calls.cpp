// The engine's side of emu/source/cuda/runtime_calls.hpp.

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "emu/source/access.hpp"

namespace warpdiff::detail {
namespace {

/// About as many cycles as a call takes, so that a wait on the clock lasts about as long as it
/// does on a GPU.
constexpr std::uint64_t cycles_per_clock_read = 16;

[[noreturn, gnu::cold, gnu::noinline]] void refuse_outside_kernel(const char* what) {
  static_cast<void>(std::fprintf(stderr, "warpdiff: %s was reached outside a kernel\n", what));
  std::abort();
}

/// Host code can name these calls, which an ordinary nvcc build would not let it.
Thread& device_thread(const char* what) {
  if (running_thread == nullptr) {
    refuse_outside_kernel(what);
  }
  return *running_thread;
}

[[gnu::noinline]] void* make_shared_variable(Thread& thread, CodeAddress site,
                                             const SharedDeclaration& declaration) {
  const MemoryObject* object = thread.block->shared().add(declaration);
  if (object == nullptr) {
    thread.block->fail(thread, site,
                       fault::Unsupported{"more __shared__ variables than the emulator holds"});
  }
  return pointer_at(object->begin);
}

}  // namespace

void* shared_address(const SharedDeclaration* declaration) noexcept {
  Thread& thread = device_thread("a __shared__ variable");
  const MemoryObject* object = thread.block->shared().find(*declaration);
  return object != nullptr ? pointer_at(object->begin)
                           : make_shared_variable(thread, WARPDIFF_CALL_SITE(), *declaration);
}

std::uint64_t block_barrier(bool predicate) noexcept {
  Thread& thread = device_thread("__syncthreads()");
  return running_block->barrier(thread, predicate, WARPDIFF_CALL_SITE());
}

std::uint64_t warp_collective(WarpOperation operation, unsigned mask, std::uint64_t value, int lane,
                              int width) noexcept {
  Thread& thread = device_thread("a warp operation");
  thread.request = {operation, mask, value, lane, width};
  return running_block->warp_collective(thread, WARPDIFF_CALL_SITE());
}

void* grid_workspace() noexcept {
  const Run& run = device_thread("this_grid()").block->worker().run;
  return run.job.cooperative ? pointer_at(run.memory.grid_workspace().begin) : nullptr;
}

bool is_shared_address(const volatile void* address) noexcept {
  return running_thread != nullptr &&
         running_thread->block->shared().variable_near(address_of(address)) != nullptr;
}

bool is_local_address(const volatile void* address) noexcept {
  return running_thread != nullptr && running_thread->stack.contains(address_of(address));
}

void memory_fence(Scope scope) noexcept {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (Thread* thread = running_thread) {
    thread->block->count_operation(*thread, WARPDIFF_CALL_SITE());
    thread->block->worker().notify(&Observer::on_fence, *thread, scope, WARPDIFF_CALL_SITE());
  }
}

void yield_thread() noexcept {
  if (Thread* thread = running_thread) {
    thread->block->spin(*thread, WARPDIFF_CALL_SITE());
  }
}

std::uint64_t read_clock() noexcept {
  Thread& thread = device_thread("clock64()");
  Worker& worker = thread.block->worker();
  worker.behaviour.read_clock = true;
  ++worker.effects;
  thread.needs_full_reset = true;
  return thread.clock += cycles_per_clock_read;
}

void trap_thread(const char* reason) noexcept {
  Thread& thread = device_thread("__trap()");
  thread.block->fail(thread, WARPDIFF_CALL_SITE(), fault::Assertion{.reason = reason});
}

void reach_unsupported(const char* what) noexcept {
  Thread& thread = device_thread(what);
  thread.block->fail(thread, WARPDIFF_CALL_SITE(), fault::Unsupported{what});
}

}  // namespace warpdiff::detail
