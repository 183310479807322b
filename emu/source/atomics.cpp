// The emulator's definition of atomic_operation, on which all of CUDA's atomics are built.

#include <atomic>

#include "emu/source/access.hpp"

namespace warpdiff::detail {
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

/// The fast form of record_access, less note_write. If it returns false, call record_access.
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
  worker.behaviour.blocks_may_communicate |= !IsShared;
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
