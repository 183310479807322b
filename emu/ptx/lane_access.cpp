#include "emu/ptx/lane_access.hpp"

#include <emmintrin.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "emu/engine/memory_access.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using Is = fact::InvalidPointer::Is;

/// What is wrong with an access that lies in no object and not in the thread's own frames.
Fault stray_fault(const PtxWarp& warp, const PtxInstruction& instruction, const Thread& thread,
                  const Attempt& attempt) {
  const LocalMemory& local = warp.block().local();
  const bool is_local = local.contains(attempt.address);
  if (instruction.access.space == AccessForm::Space::local ||
      (is_local && local.is_beside(thread, attempt.address))) {
    return fault::OutsideLocal{attempt};
  }
  if (is_local) {
    return fault::BadPointer{attempt, Is::other_threads_local};
  }
  if (const PtxBlock& block = warp.block();
      (attempt.address - block.shared().window()) / block.rank_stride() == block.cluster().size() &&
      warp.worker().ptx.has_gates) {
    return fault::Misuse{Kind::invalid_pointer, fact::BadOperand{fact::BadOperand::Form::block_rank,
                                                                 std::ssize(block.cluster())}};
  }
  if (const std::optional<Fault> fault = warp.worker().ptx.heap.stray_fault(attempt)) {
    return *fault;
  }
  return stray_access_fault(warp.block(), attempt)
      .value_or(warp.worker().ptx.module.wild_pointer_fault(attempt));
}

/// Copies an aligned value in one access, so that another worker never sees half of it.
void copy_whole(void* to, const void* from, std::size_t size) {
  switch (size) {
    case 2:
      std::memcpy(to, from, 2);
      break;
    case 4:
      std::memcpy(to, from, 4);
      break;
    case 8:
      std::memcpy(to, from, 8);
      break;
    case 16:
      _mm_storeu_si128(static_cast<__m128i*>(to),
                       _mm_loadu_si128(static_cast<const __m128i*>(from)));
      break;
    default:
      std::memcpy(to, from, size);
  }
}

template <class Word>
std::pair<std::uint64_t, std::uint64_t> exchange_word(Address address, AtomicFunction function,
                                                      std::uint64_t first, std::uint64_t second,
                                                      bool is_shared) {
  const std::atomic_ref word(*pointer_at<Word>(address));
  for (Word old = word.load();;) {
    const auto fresh = static_cast<Word>(function(old, first, second, is_shared));
    if (is_shared) {
      word.store(fresh, std::memory_order_relaxed);
    }
    if (is_shared || fresh == old || word.compare_exchange_weak(old, fresh)) {
      return {old, fresh};
    }
  }
}

}  // namespace

const MemoryObject* find_object(const PtxWarp& warp, Address address) {
  if (const MemoryObject* object = object_near(warp.block(), address)) {
    return object;
  }
  if (warp.block().local().contains(address)) {
    return nullptr;
  }
  if (const PtxBlock* holder = warp.block().peer_at(address)) {
    return holder->shared().packed_variable_near(address);
  }
  const PtxWorker& worker = warp.worker();
  for (const MemoryObject* object :
       {&std::as_const(worker.ptx.parameters), &worker.run.memory.grid_workspace()}) {
    if (address - object->begin < object->size) {
      return object;
    }
  }
  const MemoryObject* object = worker.run.memory.variable_near(address);
  object = object != nullptr ? object : worker.ptx.module.literal_near(address);
  return object != nullptr ? object : worker.ptx.heap.allocation_near(address);
}

std::optional<LaneAccess> LaneAccess::check(PtxWarp& warp, const PtxInstruction& instruction,
                                            unsigned lane, const Attempt& attempt,
                                            std::size_t alignment, const AsyncOperation* async,
                                            const AccessForm* form) {
  form = form != nullptr ? form : &instruction.access;
  Thread& thread = warp.thread(lane);
  const auto fail = [&](const Fault& fault) {
    warp.fail(lane, instruction.site(), fault);
    return std::nullopt;
  };
  const std::uint64_t in_stack = attempt.address - warp.block().local().stack_of(thread);
  const std::size_t stack_bytes = warp.activation().frame_end();
  if (in_stack < stack_bytes && attempt.size <= stack_bytes - in_stack) {
    if (attempt.address % alignment != 0) {
      return fail(fault::Misaligned{attempt, &LocalMemory::object(), alignment});
    }
    if (attempt.operation == Operation::atomic && form->atomic.updates()) {
      return fail(fault::BadPointer{attempt, Is::local_for_atomic});
    }
    return LaneAccess(warp, instruction, thread, attempt, nullptr, async, *form);
  }
  const bool is_local = instruction.access.space == AccessForm::Space::local;
  const MemoryObject* object = is_local ? nullptr : find_object(warp, attempt.address);
  if (object == nullptr) {
    return fail(stray_fault(warp, instruction, thread, attempt));
  }
  if (!is_valid(attempt, *object, alignment)) {
    return fail(fault_in(*object, attempt, alignment));
  }
  const bool writes =
      attempt.operation == Operation::write || form->atomic.kind != AtomicKind::load;
  if (object->space == Space::constant && writes) {
    return fail(fault::BadPointer{attempt, Is::constant});
  }
  if (object->loader != nullptr) {
    object->loader->load(attempt.address - object->begin, attempt.size);
  }
  return LaneAccess(warp, instruction, thread, attempt, object, async, *form);
}

std::uint8_t* LaneAccess::defined() const {
  if (object_ == nullptr) {
    return warp_.block().local().defined(attempt_.address);
  }
  return object_->defined != nullptr ? object_->defined + (attempt_.address - object_->begin)
                                     : nullptr;
}

MemoryAccess LaneAccess::describe() const {
  return {
      .thread = thread_,
      .object = *object_,
      .offset = attempt_.address - object_->begin,
      .size = attempt_.size,
      .site = instruction_.site(),
      .operation = attempt_.operation,
      .is_volatile = form_.is_volatile,
      .async = async_,
      .is_non_coherent = form_.is_non_coherent,
      .form = form_.atomic,
      .stored = attempt_.operation == Operation::atomic && form_.atomic.kind == AtomicKind::store};
}

/// An atomic vector counts as one access for each part that the memory model keeps whole.
void LaneAccess::record() const {
  if (object_ == nullptr) {
    return;
  }
  MemoryAccess access = describe();
  const std::size_t end = access.offset + access.size;
  access.size = access.operation == Operation::atomic ? access.form.bytes : access.size;
  for (; access.offset < end; access.offset += access.size) {
    record_use(thread_, access);
  }
}

void LaneAccess::note_if_pending() const {
  if (object_ != nullptr && object_->space == Space::shared && object_->defined != nullptr &&
      std::ranges::any_of(std::span(defined(), attempt_.size),
                          [](std::uint8_t flag) { return flag >= pending_flag; })) {
    filter_access(describe(), /*is_suspect=*/true);
  }
}

void LaneAccess::note_poll(std::uint64_t value) const {
  Behaviour& behaviour = warp_.worker().behaviour;
  (attempt_.operation == Operation::atomic ? behaviour.used_atomics : behaviour.polled) = true;
  behaviour.blocks_may_communicate |= object_ != nullptr && object_->space != Space::shared;
  warp_.note_poll(attempt_.address, value);
}

bool LaneAccess::is_in_gap(Address unwritten) const {
  // Frames are aligned, and shadow memory has a flag for each byte of their gaps too.
  constexpr std::size_t unit = alignof(std::max_align_t);
  const Address start = unwritten / unit * unit;
  const std::size_t size =
      object_ != nullptr ? std::min(unit, object_->begin + object_->size - start) : unit;
  return (object_ == nullptr || start >= object_->begin) &&
         may_be_padding(start, {defined() + (start - attempt_.address), size}, unwritten - start);
}

UnsetBytes LaneAccess::load(std::uint8_t* to) const {
  note_if_pending();
  // Observers are told before a plain access, and after an atomic one.
  const bool is_atomic = attempt_.operation == Operation::atomic;
  if (!is_atomic) {
    record();
  }
  copy_whole(to, pointer_at(attempt_.address), attempt_.size);
  // A store marks its bytes before it writes them, so the flags are read after the bytes.
  std::atomic_thread_fence(std::memory_order_acquire);
  UnsetBytes unset;
  const std::uint8_t* flags = defined();
  for (std::size_t byte = 0; flags != nullptr && byte < attempt_.size; ++byte) {
    unset.bytes |= (flags[byte] & 1) == 0 ? 1U << byte : 0;
  }
  if (warp_.worker().run.settings.traced_loads.contains(instruction_.site())) {
    unset = {~0U >> (32 - attempt_.size),
             {.site = instruction_.site(), .object = &LocalMemory::object(), .rank = thread_.rank}};
  } else if (unset.bytes != 0) {
    const Address first = attempt_.address + std::countr_zero(unset.bytes);
    const UnsetOrigins& origins = warp_.block().unset_origins;
    const auto earlier = origins.find(first / word_size * word_size);
    unset.origin = earlier != origins.end()
                       ? earlier->second
                       : Unset{.may_be_padding = is_in_gap(first),
                               .site = instruction_.site(),
                               .object = object_ != nullptr ? object_ : &LocalMemory::object(),
                               .offset = object_ != nullptr ? first - object_->begin : 0,
                               .rank = thread_.rank};
  }
  if (object_ != nullptr && (form_.is_volatile || is_atomic)) {
    std::uint64_t value = 0;
    std::memcpy(&value, to, std::min(attempt_.size, sizeof value));
    note_poll(value);
  }
  if (is_atomic) {
    record();
  }
  return unset;
}

/// Whether storing unset bytes here counts as using them. A copy of partly set data does not, nor
/// does any copy into memory of unknown type, such as a library's scratch space.
bool LaneAccess::is_result(const UnsetBytes& unset) const {
  if (warp_.worker().is_tracing()) {
    return true;
  }
  if (object_ == nullptr || object_->space == Space::shared) {
    return false;
  }
  if (unset.origin.is_computed || unset.origin.object == nullptr) {
    return true;
  }
  if (unset.origin.may_be_padding && !object_->is_declared) {
    return false;
  }
  const std::size_t element = object_->element_bytes;
  const std::size_t offset = attempt_.address - object_->begin;
  const std::uint64_t whole = (std::uint64_t{1} << std::min(element, attempt_.size)) - 1;
  if (object_->defined != nullptr && (!object_->is_typed || element > attempt_.size)) {
    return false;
  }
  for (std::size_t first = 0; first < attempt_.size; first += element) {
    const bool is_padding =
        object_->value_mask != nullptr && object_->value_mask[(offset + first) % element] == 0;
    if ((unset.bytes >> first & whole) == whole && !is_padding) {
      return true;
    }
  }
  return false;
}

void LaneAccess::store(const std::uint8_t* from, const UnsetBytes& unset) const {
  PtxWorker& worker = warp_.worker();
  note_if_pending();
  std::uint8_t* flags = defined();
  if (flags != nullptr) {
    std::memset(flags, 1, attempt_.size);
  }
  std::atomic_thread_fence(std::memory_order_release);
  if (attempt_.operation == Operation::atomic) {
    copy_whole(pointer_at(attempt_.address), from, attempt_.size);
    worker.behaviour.used_atomics = true;
    worker.behaviour.note_global_atomic(form_.atomic);
    record();
  } else {
    record();
    copy_whole(pointer_at(attempt_.address), from, attempt_.size);
  }
  if (object_ != nullptr) {
    ++worker.effects;
    for (Observer* watcher : worker.watchers) {
      watcher->on_pause(thread_);
    }
  }
  if (unset.bytes != 0 && is_result(unset)) {
    report_use(warp_, unset.origin, /*is_only_copied=*/!unset.origin.is_computed);
  } else if (flags != nullptr) {
    for_each_lane(unset.bytes, [&](unsigned byte) {
      flags[byte] = 0;
      warp_.block().unset_origins[(attempt_.address + byte) / word_size * word_size] = unset.origin;
    });
  }
}

std::uint64_t LaneAccess::update(std::uint64_t first, std::uint64_t second) const {
  const bool is_shared = object_ != nullptr && object_->space == Space::shared;
  const auto exchange = [&]<class Word>(Word /*type*/) {
    first = static_cast<Word>(first);
    return exchange_word<Word>(attempt_.address, form_.update, first, static_cast<Word>(second),
                               is_shared);
  };
  const auto [old, fresh] = attempt_.size == 4   ? exchange(std::uint32_t{})
                            : attempt_.size == 8 ? exchange(std::uint64_t{})
                                                 : exchange(std::uint16_t{});
  warp_.worker().effects += fresh != old ? 1 : 0;
  note_poll(old + first);
  if (object_ != nullptr) {
    MemoryAccess access = describe();
    access.stored = form_.atomic.kind != AtomicKind::compare_exchange || old == first;
    access.operand = first;
    if (!is_shared) {
      warp_.worker().behaviour.note_global_atomic(form_.atomic);
    }
    record_access(thread_, access);
  }
  return old;
}

}  // namespace warpdiff::detail::emu
