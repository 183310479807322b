// The emulator's definitions of the functions that cuda/runtime_calls.hpp declares.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "emu/source/access.hpp"

namespace warpdiff::detail {
namespace {

/// This is about what a read costs on a GPU, so that a loop on the clock makes about as many reads.
constexpr std::uint64_t cycles_per_clock_read = 16;

[[noreturn, gnu::cold, gnu::noinline]] void refuse_outside_kernel(const char* what) {
  static_cast<void>(std::fprintf(stderr, "warpdiff: %s was reached outside a kernel\n", what));
  std::abort();
}

/// Gives the running thread. Aborts in host code, which g++ allows to call device functions.
Thread& device_thread(const char* what) {
  if (running_thread == nullptr) {
    refuse_outside_kernel(what);
  }
  return *running_thread;
}

[[gnu::noinline]] void* make_shared_variable(Thread& thread, CodeAddress site,
                                             const SharedDeclaration& declaration) {
  const MemoryObject* object = block_of(thread).shared().add(declaration);
  if (object == nullptr) {
    block_of(thread).fail(thread, site, fault::Unsupported{Feature::many_shared_variables});
  }
  return pointer_at(object->begin);
}

}  // namespace

void* shared_address(const SharedDeclaration* declaration) noexcept {
  Thread& thread = device_thread("a __shared__ variable");
  const MemoryObject* object = block_of(thread).shared().find(*declaration);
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
         running_block->shared().variable_near(address_of(address)) != nullptr;
}

bool is_local_address(const volatile void* address) noexcept {
  return running_thread != nullptr && running_thread->stack.contains(address_of(address));
}

void memory_fence(Scope scope) noexcept {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (Thread* thread = running_thread) {
    block_of(*thread).count_operation(*thread, WARPDIFF_CALL_SITE());
    block_of(*thread).worker().notify(&Observer::on_fence, *thread, scope, WARPDIFF_CALL_SITE());
  }
}

void yield_thread() noexcept {
  if (Thread* thread = running_thread) {
    block_of(*thread).spin(*thread, WARPDIFF_CALL_SITE());
  }
}

std::uint64_t read_clock() noexcept {
  Thread& thread = device_thread("clock64()");
  FiberWorker& worker = block_of(thread).worker();
  worker.behaviour.read_clock = true;
  ++worker.effects;
  thread.needs_full_reset = true;
  return thread.clock += cycles_per_clock_read;
}

void trap_thread(const char* reason) noexcept {
  Thread& thread = device_thread("__trap()");
  block_of(thread).fail(thread, WARPDIFF_CALL_SITE(), fault::Assertion{.reason = reason});
}

void reach_unsupported(const char* what) noexcept {
  Thread& thread = device_thread(what);
  block_of(thread).fail(thread, WARPDIFF_CALL_SITE(), fault::Unsupported{Feature::named, what});
}

// A GPU may write a copy's destination at any time between its start and the wait that finishes it.
// So the emulator checks a write at both points, and treats the bytes as unwritten in between.

void start_copy(void* destination, const void* source, std::size_t bytes,
                std::size_t source_bytes) noexcept {
  Thread& thread = *running_thread;
  PendingCopy copy{.destination = address_of(destination),
                   .bytes = std::min(bytes, sizeof(PendingCopy::value)),
                   .site = WARPDIFF_CALL_SITE()};
  if (source_bytes != 0) {
    check_access(copy.site, {address_of(source), source_bytes, Operation::read}, copy.bytes);
    std::memcpy(copy.value.data(), source, std::min(source_bytes, copy.bytes));
  }
  check_access(copy.site, {copy.destination, copy.bytes, Operation::write}, copy.bytes);
  const MemoryObject* object = block_of(thread).shared().variable_near(copy.destination);
  if (object != nullptr && object->defined != nullptr) {
    const UndefinedFill& fill = block_of(thread).worker().run.settings.fill;
    std::memset(destination, fill.byte_for(object->name), copy.bytes);
    std::memset(object->defined + (copy.destination - object->begin), 0, copy.bytes);
  }
  block_of(thread).copies_of(thread).push_back(copy);
}

void commit_copies() noexcept {
  for (PendingCopy& copy : running_block->copies_of(*running_thread)) {
    ++copy.commits;
  }
}

void finish_copies(unsigned most_pending) noexcept {
  std::vector<PendingCopy>& copies = running_block->copies_of(*running_thread);
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->commits > most_pending; ++copy) {
    check_access(copy->site, {copy->destination, copy->bytes, Operation::write}, copy->bytes);
    std::memcpy(pointer_at(copy->destination), copy->value.data(), copy->bytes);
  }
  copies.erase(copies.begin(), copy);
}

}  // namespace warpdiff::detail
