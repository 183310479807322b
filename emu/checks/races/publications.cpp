#include "emu/checks/races/publications.hpp"

#include <iterator>

namespace warpdiff::detail {

void ScopedClock::join(const ScopedClock& other) {
  block.join(other.block);
  device.join(other.device);
}

bool ReleaseClocks::Release::is_observed_by(const TracedAccess& access) const {
  return are_morally_strong(instruction, access.instruction, block == access.actor.block);
}

ScopedClock ReleaseClocks::read(const TracedAccess& access) const {
  const auto found = locations_.find(access.location.address);
  if (found == locations_.end() || !found->second.is_observed_by(access)) {
    return {};
  }
  const Release& release = found->second;
  const auto own = release.to_block.find(access.actor.block);
  return {own == release.to_block.end() ? VectorClock() : own->second, release.to_device};
}

void ReleaseClocks::write(const TracedAccess& access, const ScopedClock& released) {
  if (locations_.empty() && released.empty()) {
    return;
  }
  auto found = locations_.find(access.location.address);
  const bool carries_on = access.instruction.type == AccessType::atomic_update &&
                          found != locations_.end() && found->second.is_observed_by(access);
  if (!carries_on) {
    erase_overlapping(access);
    if (released.empty()) {
      return;
    }
    found = locations_.try_emplace(access.location.address).first;
  }
  Release& release = found->second;
  release.instruction = access.instruction;
  release.block = access.actor.block;
  if (!released.empty()) {
    release.to_block[access.actor.block].join(released.block);
    release.to_device.join(released.device);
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

}  // namespace warpdiff::detail
