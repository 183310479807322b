#include "emu/checks/races/clocks.hpp"

#include <iterator>

namespace warpdiff::detail::emu {

ScopedClock ReleaseClocks::read(const TracedAccess& access, BlockPlace reader) const {
  const auto found = locations_.find(access.location.address);
  if (found == locations_.end() || !found->second.is_observed_by(access, reader)) {
    return {};
  }
  const auto clock_at = [](const auto& clocks, std::uint32_t key) {
    const auto own = clocks.find(key);
    return own == clocks.end() ? Clock() : own->second;
  };
  const Release& release = found->second;
  return {clock_at(release.to_block, reader.block), clock_at(release.to_cluster, reader.cluster),
          release.to_device};
}

void ReleaseClocks::write(const TracedAccess& access, BlockPlace writer,
                          const ScopedClock& released) {
  if (locations_.empty() && released.empty()) {
    return;
  }
  auto found = locations_.find(access.location.address);
  const bool carries_on = access.instruction.type == AccessType::atomic_update &&
                          found != locations_.end() && found->second.is_observed_by(access, writer);
  if (!carries_on) {
    erase_overlapping(access);
    if (released.empty()) {
      return;
    }
    found = locations_.try_emplace(access.location.address).first;
  }
  Release& release = found->second;
  release.instruction = access.instruction;
  release.writer = writer;
  if (!released.empty()) {
    release.to_block[writer.block].join(released.block);
    release.to_device.join(released.device);
  }
  if (!released.cluster.empty()) {
    release.to_cluster[writer.cluster].join(released.cluster);
  }
}

void ReleaseClocks::erase_overlapping(const TracedAccess& access) {
  const Address begin = access.location.address;
  auto after = locations_.lower_bound(begin + access.size);
  while (after != locations_.begin()) {
    const auto last = std::prev(after);
    if (last->first + last->second.instruction.bytes <= begin) {
      break;
    }
    after = locations_.erase(last);
  }
}

const Clock& GateClock::up_to(Time phase) {
  for (; !open_.empty() && open_.begin()->first <= phase; open_.erase(open_.begin())) {
    passed_.join(open_.begin()->second);
  }
  return passed_;
}

const Clock& GateClock::only(Time phase) {
  open_.erase(open_.begin(), open_.lower_bound(phase));
  return open_[phase];
}

}  // namespace warpdiff::detail::emu
