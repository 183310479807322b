#include "emu/engine/access.hpp"

#include <algorithm>
#include <utility>

#include "emu/engine/byte_screen.hpp"

namespace warpdiff::detail {
namespace {

/// A multiple of every short loop's length, so that such a loop is met at the same read twice.
constexpr std::uint64_t accesses_per_checkpoint = 5040;

std::int64_t offset_in(const Area& area, Address address) {
  return static_cast<std::int64_t>(address - area.begin);
}

/// Tells whether the use may race.
bool screen_granule(const Thread& thread, const Area& area, std::size_t granule, screen::Uses use) {
  Block& block = *thread.block;
  switch (area.screening) {
    case Screening::by_warps:
      return block.warp_screen().update(area.warp_cells[granule], thread.rank, use);
    case Screening::by_bytes:
      return area.byte_screen->update(granule, {block.id(), block.phase(), thread.rank}, use);
    default:
      return update_cell(area.cells[granule], area.space != Space::shared, block.owner(thread),
                         use);
  }
}

void screen_access(const MemoryAccess& access) {
  const Area& area = access.area;
  const bool is_unexpected = area.screening == Screening::writes;
  if (area.screening == Screening::none || (is_unexpected && access.operation == Operation::read)) {
    return;
  }
  const screen::Uses use = screen::use_of(access.operation, access.size, access.form.scope);
  const std::size_t last = (access.offset + access.size - 1) >> area.granule_shift;
  for (std::size_t granule = access.offset >> area.granule_shift; granule <= last; ++granule) {
    if (screen_granule(access.thread, area, granule, use) || is_unexpected) [[unlikely]] {
      access.thread.block->worker().tell(&Observer::on_suspect, area,
                                         granule << area.granule_shift);
    }
  }
}

}  // namespace

void announce(Thread& thread, const MemoryAccess& access) {
  const Worker& worker = thread.block->worker();
  if (access.reads() && !is_defined(access.area, access.offset, access.size)) [[unlikely]] {
    worker.tell(&Observer::on_undefined_read, access);
  }
  screen_access(access);
  for (Observer* watcher : worker.watchers) {
    watcher->on_access(access);
  }
  if (access.writes()) {
    note_write(thread, access.site, access.area, access.offset, access.size);
  }
}

void fault_at_address(Thread& thread, CodeAddress site, const Attempt& attempt) {
  using Into = fault::BadPointer::Into;
  Block& block = *thread.block;
  const Worker& worker = block.worker();
  const Address address = attempt.address;
  if (address_space::contains(address)) {
    if (const Area* area = block.buffers().near(address)) {
      block.fail(thread, site, fault::OutsideArea{attempt, area, offset_in(*area, address)});
    }
    block.fail(thread, site, fault::BadPointer{attempt, Into::unused_slot});
  }
  const SharedMemory::Stray stray = block.shared().trace(address);
  if (stray.area != nullptr) {
    block.fail(thread, site, fault::OutsideArea{attempt, stray.area, stray.offset});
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

const Area* find_other_area(Thread& thread, CodeAddress site, const Attempt& attempt) {
  const Run& run = thread.block->worker().run;
  const Area& workspace = run.memory.grid_workspace();
  if (AddressRange{workspace.begin, workspace.size}.contains(attempt.address)) {
    return &workspace;
  }
  if (run.settings.host_kernel != nullptr) {
    return nullptr;  // The host program's copy uses the host program's variables.
  }
  const bool reads = attempt.operation == Operation::read;
  if (run.image.contains(attempt.address)) {
    const Area* area = run.memory.variable_near(attempt.address);
    thread.block->worker().last_variable = area;
    if (reads || (area != nullptr && area->space != Space::constant)) {
      return area;
    }
  } else if (reads && is_built_in(attempt.address)) {
    return nullptr;
  }
  fault_at_address(thread, site, attempt);
}

void fault_in_area(Thread& thread, CodeAddress site, const Attempt& attempt, const Area& area,
                   std::size_t alignment) {
  const std::uint64_t offset = attempt.address - area.begin;
  if (offset < area.size && thread.misaligned.contains(attempt.address)) {
    const Attempt whole{thread.misaligned.begin, 0, attempt.operation};
    thread.block->fail(thread, site, fault::Misaligned{whole, &area, thread.misaligned.size});
  }
  if (offset < area.size && attempt.address % alignment != 0) {
    thread.block->fail(thread, site, fault::Misaligned{attempt, &area, alignment});
  }
  thread.block->fail(thread, site,
                     fault::OutsideArea{attempt, &area, offset_in(area, attempt.address)});
}

void attend(Thread& thread, const MemoryAccess& access) {
  Block& block = *thread.block;
  Worker& worker = block.worker();
  if (worker.row_overrun && access.area.space == Space::shared &&
      worker.row_overrun->name == access.area.name) {
    fault::OutsideArray overrun = *worker.row_overrun;
    overrun.access = &access;
    block.fail(thread, access.site, overrun);
  }
  const Attempt attempt{access.area.begin + access.offset, access.size, access.operation};
  if (thread.misaligned.contains(attempt.address)) {
    fault_in_area(thread, access.site, attempt, access.area, 1);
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
  worker.update_quick_limit();
  if (last.address == address && last.effects == worker.effects) {
    ++worker.effects;  // It may as well be an endless loop, which is no deadlock.
    thread.block->spin(thread, site);
  }
}

}  // namespace warpdiff::detail
