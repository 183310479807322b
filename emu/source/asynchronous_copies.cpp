// A GPU may write a copy's destination at any time from its start to the wait that finishes it. So
// it is written at both ends, and has no value in between.

#include <algorithm>
#include <cstring>

#include "emu/source/access.hpp"

namespace warpdiff::detail {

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
  const MemoryObject* object = thread.block->shared().variable_near(copy.destination);
  if (object != nullptr && object->defined != nullptr) {
    const UndefinedFill& fill = thread.block->worker().run.settings.fill;
    std::memset(destination, fill.byte_for(object->name), copy.bytes);
    std::memset(object->defined + (copy.destination - object->begin), 0, copy.bytes);
  }
  thread.block->copies_of(thread).push_back(copy);
}

void commit_copies() noexcept {
  for (PendingCopy& copy : running_thread->block->copies_of(*running_thread)) {
    ++copy.commits;
  }
}

void finish_copies(unsigned most_pending) noexcept {
  std::vector<PendingCopy>& copies = running_thread->block->copies_of(*running_thread);
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->commits > most_pending; ++copy) {
    check_access(copy->site, {copy->destination, copy->bytes, Operation::write}, copy->bytes);
    std::memcpy(pointer_at(copy->destination), copy->value.data(), copy->bytes);
  }
  copies.erase(copies.begin(), copy);
}

}  // namespace warpdiff::detail
