// The emulator's definitions of the functions that cuda/runtime_calls.hpp declares.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "emu/source/access.hpp"

namespace warpdiff::detail {

using namespace emu;

namespace {

/// A clock read costs about this much on a GPU, so a timed loop makes about as many reads here.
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
    fail(site, fault::Unsupported{Feature::many_shared_variables});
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
  if (operation == WarpOperation::active_mask) {
    running_block->worker().behaviour.read_active_mask = true;
  }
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
    block_of(*thread).worker().notify(&Observer::on_fence, *thread, scope);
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
  device_thread("__trap()");
  fail(WARPDIFF_CALL_SITE(), fault::Assertion{.reason = reason});
}

void reach_unsupported(const char* what) noexcept {
  device_thread(what);
  fail(WARPDIFF_CALL_SITE(), fault::Unsupported{Feature::named, what});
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

// The rest implements atomic_operation, on which all of CUDA's atomics are built.

namespace {

struct AtomicRequest {
  Address address;
  AtomicForm form;
  AtomicUpdate update;
  std::uint64_t first;
  std::uint64_t second;
  CodeAddress site;
};

template <class Word>
struct Exchange {
  Word old;
  Word fresh;
};

/// Updates the word. `is_contended` says whether another system thread may be using it.
template <class Word>
[[gnu::always_inline]] inline Exchange<Word> apply(const AtomicRequest& request,
                                                   bool is_contended) {
  const std::atomic_ref word(*pointer_at<Word>(request.address));
  Word old = word.load();
  if (request.form.kind == AtomicKind::load) {
    return {old, old};
  }
  for (;;) {
    const auto fresh = static_cast<Word>(request.update(old, request.first, request.second));
    if (!is_contended) {
      word.store(fresh, std::memory_order_relaxed);
      return {old, fresh};
    }
    if (fresh == old || word.compare_exchange_weak(old, fresh)) {
      return {old, fresh};
    }
  }
}

/// A fast form of record_access that leaves out note_write. If it fails, call record_access.
template <std::size_t Size, bool IsShared>
[[gnu::always_inline]] inline bool atomic_passes_fast_path(const Thread& thread,
                                                           const MemoryObject& object,
                                                           const AtomicRequest& request) {
  const std::size_t offset = request.address - object.begin;
  return is_defined(object, offset, Size) &&
         passes_filter<Size, IsShared>(
             object, offset, block_of(thread).owner(thread),
             race_filter::use_of(Operation::atomic, Size, request.form.scope));
}

MemoryAccess access_of(const Thread& thread, const MemoryObject& object,
                       const AtomicRequest& request) {
  return {.thread = thread,
          .object = object,
          .offset = request.address - object.begin,
          .size = request.form.bytes,
          .site = request.site,
          .operation = Operation::atomic,
          .form = request.form,
          .operand = request.first};
}

[[gnu::noinline]] void prepare_watched(Thread& thread, const MemoryObject& object,
                                       AtomicRequest request) {
  const FiberWorker& worker = block_of(thread).worker();
  if (worker.has_pre_access_work) {
    do_pre_access_work(thread, access_of(thread, object, request));
  }
  for (Observer* watcher : worker.watchers) {
    watcher->on_pause(thread);
  }
}

[[gnu::noinline]] void record_atomic(Thread& thread, const MemoryObject& object,
                                     AtomicRequest request, bool stored) {
  MemoryAccess access = access_of(thread, object, request);
  access.stored = stored;
  record_access(thread, access);
}

template <class Word>
[[gnu::always_inline]] inline void poll_word(Thread& thread, const AtomicRequest& request) {
  const Word seen = std::atomic_ref(*pointer_at<Word>(request.address)).load();
  poll(thread, request.site, request.address + request.first, seen);
}

/// The word must lie within the object, and its chunk must be loaded.
template <class Word, bool IsShared>
[[gnu::always_inline]] inline std::uint64_t operate_in(Thread& thread, const MemoryObject& object,
                                                       const AtomicRequest& request) {
  FiberWorker& worker = block_of(thread).worker();
  if (!IsShared && request.form.kind == AtomicKind::update) {
    prefetch_to_write(request.address);
  }
  poll_word<Word>(thread, request);
  if (worker.needs_slow_path()) [[unlikely]] {
    prepare_watched(thread, object, request);
  }
  const Exchange<Word> exchange = apply<Word>(request, !IsShared);
  const bool stored = request.form.kind == AtomicKind::compare_exchange
                          ? exchange.old == request.first
                          : request.form.kind != AtomicKind::load;
  worker.effects += exchange.fresh != exchange.old ? 1 : 0;
  worker.behaviour.used_atomics = true;
  if (!IsShared) {
    worker.behaviour.blocks_may_communicate = true;
    worker.behaviour.note_global_atomic(request.form);
  }
  if (worker.needs_slow_path() ||
      !atomic_passes_fast_path<sizeof(Word), IsShared>(thread, object, request)) [[unlikely]] {
    record_atomic(thread, object, request, stored);
  } else if (stored) {
    note_write(thread, request.site, object, request.address - object.begin, sizeof(Word));
  }
  return exchange.old;
}

template <class Word>
[[gnu::noinline]] std::uint64_t operate(const AtomicRequest& request) {
  if (running_thread == nullptr) {
    return apply<Word>(request, true).old;
  }
  Thread& thread = *running_thread;
  const MemoryObject* object = locate(
      thread, request.site, {request.address, sizeof(Word), Operation::atomic}, sizeof(Word));
  if (object == nullptr) {
    if (request.form.updates() && thread.stack.contains(request.address) &&
        !block_of(thread).worker().source.is_host_copy) {
      fail(request.site, fault::BadPointer{{request.address, sizeof(Word), Operation::atomic},
                                           fact::InvalidPointer::Is::local_for_atomic});
    }
    poll_word<Word>(thread, request);
    return apply<Word>(request, true).old;
  }
  return object->space == Space::shared ? operate_in<Word, true>(thread, *object, request)
                                        : operate_in<Word, false>(thread, *object, request);
}

[[gnu::noinline]] std::uint64_t operate_anywhere(const AtomicRequest& request) {
  switch (request.form.bytes) {
    case 1:
      return operate<std::uint8_t>(request);
    case 2:
      return operate<std::uint16_t>(request);
    case 4:
      return operate<std::uint32_t>(request);
    default:
      return operate<std::uint64_t>(request);
  }
}

}  // namespace

std::uint64_t atomic_operation(const volatile void* address, AtomicForm form, AtomicUpdate update,
                               std::uint64_t first, std::uint64_t second) noexcept {
  const Address place = address_of(address);
  const CodeAddress site = WARPDIFF_CALL_SITE();
  // A 4-byte update in shared memory is the commonest atomic, so it gets specialised code.
  if (form.kind == AtomicKind::update && form.bytes == word_size && running_thread != nullptr &&
      running_block->shared().has_variable_near(place)) [[likely]] {
    const MemoryObject& variable = *running_block->shared().variable_near(place);
    if (holds<word_size>(variable, place - variable.begin)) [[likely]] {
      const AtomicForm known{AtomicKind::update, word_size, form.scope, form.order};
      return operate_in<std::uint32_t, true>(*running_thread, variable,
                                             {place, known, update, first, second, site});
    }
  }
  return operate_anywhere({place, form, update, first, second, site});
}

}  // namespace warpdiff::detail
