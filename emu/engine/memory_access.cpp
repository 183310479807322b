#include "emu/engine/memory_access.hpp"

namespace warpdiff::detail::emu {
namespace {

/// Adds a use to the race filter's cell for a granule, and returns whether it may race.
bool filter_granule(const Thread& thread, const MemoryObject& object, std::size_t granule,
                    race_filter::Uses use) {
  Block& block = *thread.block;
  switch (object.filter_mode) {
    case FilterMode::by_warps:
      return block.warp_filter().update(object.warp_cells[granule], thread.rank, use);
    case FilterMode::by_bytes:
      return object.byte_filter->update(granule, {block.id(), block.phase(), thread.rank}, use);
    default:
      return race_filter::update_cell(object.cells[granule], object.space != Space::shared,
                                      block.owner(thread), use);
  }
}

}  // namespace

void filter_access(const MemoryAccess& access, bool is_suspect) {
  const MemoryObject& object = access.object;
  const bool is_unexpected = object.filter_mode == FilterMode::writes;
  if (object.filter_mode == FilterMode::none ||
      (is_unexpected && access.operation == Operation::read)) {
    return;
  }
  const race_filter::Uses use =
      race_filter::use_of(access.operation, access.size, access.form.scope);
  // The filter leaves clusters, and all asynchronous work but cp.async, to the exact detector.
  const Block& block = *access.thread.block;
  const bool is_candidate =
      is_suspect || is_unexpected ||
      (access.async != nullptr && access.async->gate.kind != Gate::Kind::copies) ||
      (object.space == Space::shared && !block.shared().holds(object));
  const std::size_t last = (access.offset + access.size - 1) >> object.granule_shift;
  for (std::size_t granule = access.offset >> object.granule_shift; granule <= last; ++granule) {
    if (filter_granule(access.thread, object, granule, use) || is_candidate) [[unlikely]] {
      block.worker().notify(&Observer::on_race_candidate, object, granule << object.granule_shift);
    }
  }
}

Fault fault_in(const MemoryObject& object, const Attempt& attempt, std::size_t alignment) {
  if (attempt.address - object.begin < object.size && attempt.address % alignment != 0) {
    return fault::Misaligned{attempt, &object, alignment};
  }
  return fault::OutsideObject{attempt, &object};
}

std::optional<Fault> stray_access_fault(const Block& block, const Attempt& attempt) {
  if (!address_space::contains(attempt.address)) {
    return block.shared().stray_access_fault(attempt);
  }
  if (const MemoryObject* object = block.buffer_near(attempt.address)) {
    return fault::OutsideObject{attempt, object};
  }
  return fault::BadPointer{attempt, fact::InvalidPointer::Is::in_unused_slot};
}

void record_access(Thread& thread, const MemoryAccess& access) {
  if (access.reads() && !is_defined(access.object, access.offset, access.size)) [[unlikely]] {
    thread.block->worker().notify(&Observer::on_undefined_read, access);
  }
  record_use(thread, access);
}

void record_use(Thread& thread, const MemoryAccess& access) {
  filter_access(access);
  for (Observer* watcher : thread.block->worker().watchers) {
    watcher->on_access(access);
  }
  if (access.writes()) {
    note_write(thread, access.site, access.object, access.offset, access.size);
  }
}

}  // namespace warpdiff::detail::emu
