#include "emu/source/access.hpp"

#include <algorithm>
#include <utility>

#include "emu/engine/byte_screen.hpp"

namespace warpdiff::detail {
namespace {

/// A multiple of every short loop's length, so that such a loop is met at the same read twice.
constexpr std::uint64_t accesses_per_checkpoint = 5040;

std::int64_t offset_in(const MemoryObject& object, Address address) {
  return static_cast<std::int64_t>(address - object.begin);
}

/// Tells whether the use may race.
bool filter_granule(const Thread& thread, const MemoryObject& object, std::size_t granule,
                    race_filter::Uses use) {
  Block& block = *thread.block;
  switch (object.filter_mode) {
    case FilterMode::by_warps:
      return block.warp_filter().update(object.warp_cells[granule], thread.rank, use);
    case FilterMode::by_bytes:
      return object.byte_filter->update(granule, {block.id(), block.phase(), thread.rank}, use);
    default:
      return update_cell(object.cells[granule], object.space != Space::shared, block.owner(thread),
                         use);
  }
}

void filter_access(const MemoryAccess& access) {
  const MemoryObject& object = access.object;
  const bool is_unexpected = object.filter_mode == FilterMode::writes;
  if (object.filter_mode == FilterMode::none ||
      (is_unexpected && access.operation == Operation::read)) {
    return;
  }
  const race_filter::Uses use =
      race_filter::use_of(access.operation, access.size, access.form.scope);
  const std::size_t last = (access.offset + access.size - 1) >> object.granule_shift;
  for (std::size_t granule = access.offset >> object.granule_shift; granule <= last; ++granule) {
    if (filter_granule(access.thread, object, granule, use) || is_unexpected) [[unlikely]] {
      access.thread.block->worker().notify(&Observer::on_race_candidate, object,
                                           granule << object.granule_shift);
    }
  }
}

}  // namespace

void record_access(Thread& thread, const MemoryAccess& access) {
  const Worker& worker = thread.block->worker();
  if (access.reads() && !is_defined(access.object, access.offset, access.size)) [[unlikely]] {
    worker.notify(&Observer::on_undefined_read, access);
  }
  filter_access(access);
  for (Observer* watcher : worker.watchers) {
    watcher->on_access(access);
  }
  if (access.writes()) {
    note_write(thread, access.site, access.object, access.offset, access.size);
  }
}

void fault_at_address(Thread& thread, CodeAddress site, const Attempt& attempt) {
  using Into = fault::BadPointer::Into;
  Block& block = *thread.block;
  const Worker& worker = block.worker();
  const Address address = attempt.address;
  if (address_space::contains(address)) {
    if (const MemoryObject* object = block.buffers().near(address)) {
      block.fail(thread, site, fault::OutsideObject{attempt, object, offset_in(*object, address)});
    }
    block.fail(thread, site, fault::BadPointer{attempt, Into::unused_slot});
  }
  const SharedMemory::Stray stray = block.shared().trace(address);
  if (stray.object != nullptr) {
    block.fail(thread, site, fault::OutsideObject{attempt, stray.object, stray.offset});
  }
  const AddressRange above_own_stack{thread.stack.begin + thread.stack.size, page_bytes};
  if (above_own_stack.contains(address)) {
    block.fail(thread, site, fault::OutsideLocal{attempt});
  }
  Into into = Into::nothing;
  if (stray.in_other_block) {
    into = Into::other_shared_memory;
  } else if (worker.stacks->contains(address)) {
    into = Into::other_stack;
  } else if (worker.run.image.contains(address)) {
    into = Into::constant;
  }
  block.fail(thread, site, fault::BadPointer{attempt, into});
}

const MemoryObject* find_other_object(Thread& thread, CodeAddress site, const Attempt& attempt) {
  const Run& run = thread.block->worker().run;
  const MemoryObject& workspace = run.memory.grid_workspace();
  if (AddressRange{workspace.begin, workspace.size}.contains(attempt.address)) {
    return &workspace;
  }
  if (run.settings.host_kernel != nullptr) {
    return nullptr;  // The host program's copy uses the host program's variables.
  }
  const bool reads = attempt.operation == Operation::read;
  if (run.image.contains(attempt.address)) {
    const MemoryObject* object = run.memory.variable_near(attempt.address);
    thread.block->worker().last_variable = object;
    if (reads || (object != nullptr && object->space != Space::constant)) {
      return object;
    }
  } else if (reads && is_built_in(attempt.address)) {
    return nullptr;
  }
  fault_at_address(thread, site, attempt);
}

void fault_in_object(Thread& thread, CodeAddress site, const Attempt& attempt,
                     const MemoryObject& object, std::size_t alignment) {
  const std::uint64_t offset = attempt.address - object.begin;
  if (offset < object.size && thread.misaligned.contains(attempt.address)) {
    const Attempt whole{thread.misaligned.begin, 0, attempt.operation};
    thread.block->fail(thread, site, fault::Misaligned{whole, &object, thread.misaligned.size});
  }
  if (offset < object.size && attempt.address % alignment != 0) {
    thread.block->fail(thread, site, fault::Misaligned{attempt, &object, alignment});
  }
  thread.block->fail(thread, site,
                     fault::OutsideObject{attempt, &object, offset_in(object, attempt.address)});
}

void do_pre_access_work(Thread& thread, const MemoryAccess& access) {
  Block& block = *thread.block;
  Worker& worker = block.worker();
  if (worker.row_overrun && access.object.space == Space::shared &&
      worker.row_overrun->name == access.object.name) {
    fault::OutsideArray overrun = *worker.row_overrun;
    overrun.access = &access;
    block.fail(thread, access.site, overrun);
  }
  const Attempt attempt{access.object.begin + access.offset, access.size, access.operation};
  if (thread.misaligned.contains(attempt.address)) {
    fault_in_object(thread, access.site, attempt, access.object, 1);
  }
  // A copy from memory to memory calls its write hook first, and stores after its read hook.
  const bool store_may_be_pending = worker.wrote_last && access.operation == Operation::read;
  if (!store_may_be_pending && !worker.row_overrun) {
    block.maybe_preempt(thread, access.site);
  }
  worker.wrote_last = access.operation == Operation::write;
}

void pass_checkpoint(Thread& thread, CodeAddress site, Address address) {
  Worker& worker = thread.block->worker();
  const Worker::Checkpoint last = std::exchange(
      worker.checkpoint, {worker.accesses + accesses_per_checkpoint, address, worker.effects});
  worker.update_fast_path_limit();
  if (last.address == address && last.effects == worker.effects) {
    ++worker.effects;  // It may as well be an endless loop, which is no deadlock.
    thread.block->spin(thread, site);
  }
}

}  // namespace warpdiff::detail
