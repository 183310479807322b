#include "emu/ptx/asynchronous/state.hpp"

#include <algorithm>

namespace warpdiff::detail::emu {

void WarpWork::clear() {
  std::ranges::for_each(copies, &CommitGroups::clear);
  std::ranges::for_each(bulk_stores, &CommitGroups::clear);
  pending_copies.clear();
  cluster_phases = {};
  at_cluster_barrier = 0;
  idle_tests = 0;
  products.clear();
  finished_products = 0;
  has_fenced_products = has_initialised_mbarrier = false;
  accumulators.clear();
}

fact::BarrierState Mbarrier::state() const {
  return {.of = fact::BarrierState::Of::mbarrier,
          .memory = {std::string(object->name), true},
          .number = address - object->begin,
          .phase = gate.phase - first_phase,
          .arrived = expected - std::min(pending, expected),
          .expected = expected,
          .awaited_bytes = awaited_bytes};
}

void BlockGates::clear() {
  mbarriers.clear();
  named.clear();
  groups.clear();
  cluster_phase = 0;
  cluster_arrivals = cluster_exits = 0;
}

}  // namespace warpdiff::detail::emu
