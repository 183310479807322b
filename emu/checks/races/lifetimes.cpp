#include "emu/checks/races/lifetimes.hpp"

#include <algorithm>

#include "emu/checks/races/explainer.hpp"

namespace warpdiff::detail::emu {

using Form = fact::SharedLifetime::Form;

void SharedLifetimes::note_access(const MemoryAccess& access, const TracedAccess& traced) {
  if (!traced.location.shared) {
    return;
  }
  const Block& holder = access.thread.block->holder_of(access.object);
  const bool is_remote = &holder != access.thread.block;
  const bool is_bulk_copy =
      traced.instruction.is_in_async_proxy && access.async->gate.kind != Gate::Kind::products;
  if (!is_remote && !is_bulk_copy) {
    return;
  }
  const Epoch epoch = traced.completion.value_or(ordering_.now(traced.actor));
  const Use use{epoch,          std::nullopt,  &access.thread,
                &access.object, access.offset, access.operation};
  uses_[{epoch.actor.block, epoch.actor.thread, access.site, &holder}] = use;

  const Gate first_barrier{Gate::Kind::cluster_barrier, id_of(*holder.cluster().front())};
  if (is_remote && ordering_.order(epoch_of(first_barrier), traced.actor) == Order::none &&
      ordering_.order(Epoch{{id_of(holder)}}, traced.actor) == Order::none) {
    report(Form::before_start, access.site, use, holder);
  }
}

void SharedLifetimes::note_arrival(const Block& block, const GateVisit& visit) {
  const std::uint32_t first = visit.warp * warp_size;
  const auto end = uses_.lower_bound({id_of(block), first + warp_size, 0, nullptr});
  for (auto entry = uses_.lower_bound({id_of(block), first, 0, nullptr}); entry != end; ++entry) {
    Use& use = entry->second;
    auto& first_arrival =
        visit.gate.kind == Gate::Kind::cluster_barrier ? use.cluster_arrival : use.arrival;
    if ((visit.lanes >> use.thread->lane() & 1) != 0 && !first_arrival) {
      first_arrival = epoch_of(visit.gate);
    }
  }
}

void SharedLifetimes::end_block(const Block& block) {
  const auto precedes_end = [&](Epoch epoch) {
    return std::ranges::any_of(block.threads(), [&](const Thread& thread) {
      return ordering_.order(epoch, actor_of(thread)) != Order::none;
    });
  };
  std::erase_if(uses_, [&](const auto& entry) {
    const auto& [key, use] = entry;
    if (std::get<const Block*>(key) != &block) {
      return false;
    }
    if (!block.worker().behaviour.faulted && !precedes_end(use.epoch) &&
        !(use.arrival && precedes_end(*use.arrival)) &&
        !(use.cluster_arrival && precedes_end(*use.cluster_arrival))) {
      report(use.thread->block == &block ? Form::copy_after_end : Form::after_end,
             std::get<CodeAddress>(key), use, block);
    }
    return true;
  });
}

/// An H200 seems to keep a block until its own copies are done, so ending early is only a warning.
void SharedLifetimes::report(Form form, CodeAddress site, const Use& use, const Block& holder) {
  const FindingCollector::SiteKey key{
      Kind::data_race,
      2 + static_cast<int>(form),
      {site},
      use.object->identity,
      form == Form::copy_after_end ? Severity::warning : Severity::error};
  collector_.add(key, *use.thread, [&] {
    return Draft{fact::SharedLifetime{form, name_of(*use.object), holder.cluster_rank()},
                 {raw_access(*use.thread, site, use.operation, *use.object,
                             static_cast<std::int64_t>(use.offset))}};
  });
}

}  // namespace warpdiff::detail::emu
