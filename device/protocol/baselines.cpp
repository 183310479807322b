#include "device/protocol/baselines.hpp"

namespace warpdiff::detail {

Baselines::Baselines(const Request& request, const GpuAnswer& answer) {
  for (std::size_t region = 0; region < request.placements.size(); ++region) {
    const Placement& placement = request.placements[region];
    Memory& known = known_[{placement.address, placement.symbol}];
    known = {request.memory[region]};
    if (answer.outcome && !answer.outcome->results.empty()) {
      known.push_back(answer.outcome->results.front()[region]);
    }
  }
}

Memory Baselines::of(const Placement& placement, std::size_t size) const {
  Memory baselines{Contents(size, poison_byte)};
  const auto found = known_.find({placement.address, placement.symbol});
  if (found != known_.end() && found->second.front().size() == size) {
    baselines.insert(baselines.end(), found->second.begin(), found->second.end());
  }
  return baselines;
}

Memory Baselines::likely_result(const Request& request) const {
  Memory likely = request.memory;
  for (std::size_t region = 0; region < likely.size(); ++region) {
    const Placement& placement = request.placements[region];
    const auto found = known_.find({placement.address, placement.symbol});
    if (found != known_.end() && found->second.front() == likely[region]) {
      likely[region] = found->second.back();
    }
  }
  return likely;
}

}  // namespace warpdiff::detail
