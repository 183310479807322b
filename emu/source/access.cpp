#include "emu/source/access.hpp"

#include <optional>
#include <utility>

#include "emu/engine/race_filter.hpp"

namespace warpdiff::detail {
namespace {

/// A multiple of every short loop's length, so that such a loop is met at the same read twice.
constexpr std::uint64_t accesses_per_checkpoint = 5040;

}  // namespace

void fault_at_address(Thread& thread, CodeAddress site, const Attempt& attempt) {
  using Into = fault::BadPointer::Into;
  FiberBlock& block = block_of(thread);
  if (const std::optional<Fault> fault = stray_access_fault(block, attempt)) {
    block.fail(thread, site, *fault);
  }
  const AddressRange above_own_stack{thread.stack.begin + thread.stack.size, page_bytes};
  if (above_own_stack.contains(attempt.address)) {
    block.fail(thread, site, fault::OutsideLocal{attempt});
  }
  Into into = Into::nothing;
  if (block.worker().stacks->contains(attempt.address)) {
    into = Into::other_stack;
  } else if (block.worker().source.image.contains(attempt.address)) {
    into = Into::constant;
  }
  block.fail(thread, site, fault::BadPointer{attempt, into});
}

void fault_in_object(Thread& thread, CodeAddress site, const Attempt& attempt,
                     const MemoryObject& object, std::size_t alignment) {
  if (attempt.address - object.begin < object.size && thread.misaligned.contains(attempt.address)) {
    const Attempt whole{thread.misaligned.begin, 0, attempt.operation};
    block_of(thread).fail(thread, site, fault::Misaligned{whole, &object, thread.misaligned.size});
  }
  block_of(thread).fail(thread, site, fault_in(object, attempt, alignment));
}

const MemoryObject* find_other_object(Thread& thread, CodeAddress site, const Attempt& attempt) {
  FiberWorker& worker = block_of(thread).worker();
  const MemoryObject& workspace = worker.run.memory.grid_workspace();
  if (AddressRange{workspace.begin, workspace.size}.contains(attempt.address)) {
    return &workspace;
  }
  if (worker.source.is_host_copy) {
    return nullptr;  // The host program's copy uses the host program's variables.
  }
  const bool reads = attempt.operation == Operation::read;
  if (worker.source.image.contains(attempt.address)) {
    const MemoryObject* object = worker.run.memory.variable_near(attempt.address);
    worker.last_variable = object;
    if (reads || (object != nullptr && object->space != Space::constant)) {
      return object;
    }
  } else if (reads && is_built_in(attempt.address)) {
    return nullptr;
  }
  fault_at_address(thread, site, attempt);
}

void do_pre_access_work(Thread& thread, const MemoryAccess& access) {
  FiberBlock& block = block_of(thread);
  FiberWorker& worker = block.worker();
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
  FiberWorker& worker = block_of(thread).worker();
  const FiberWorker::Checkpoint last = std::exchange(
      worker.checkpoint, {worker.accesses + accesses_per_checkpoint, address, worker.effects});
  worker.update_fast_path_limit();
  if (last.address == address && last.effects == worker.effects) {
    ++worker.effects;  // It may as well be an endless loop, which is no deadlock.
    block_of(thread).spin(thread, site);
  }
}

}  // namespace warpdiff::detail
