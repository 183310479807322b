#include "emu/checks/races/detector.hpp"

namespace warpdiff::detail::emu {

void Detector::start_block(std::uint32_t block, std::size_t thread_count) {
  ordering_.start_block(block, thread_count);
  shared_.try_emplace(block, HistoryWindow{}, long_list_);
}

void Detector::end_block(std::uint32_t block) {
  ordering_.end_block(block);
  shared_.erase(block);
}

void Detector::barrier(std::uint32_t block) {
  ordering_.barrier(block);
  shared_.at(block).clear();
}

std::span<const Conflict> Detector::access(const TracedAccess& access) {
  conflicts_.clear();
  read_side(access);
  history_at(access.actor, access.location).record(ordering_, access, conflicts_);
  write_side(access);
  return conflicts_;
}

void Detector::read_side(const TracedAccess& access) {
  const AccessType type = access.instruction.type;
  if (is_strong(type) && is_read(type)) {
    ordering_.strong_read(access);
  }
}

void Detector::write_side(const TracedAccess& access) {
  if (is_write(access.instruction.type)) {
    ordering_.write(access);
  }
}

}  // namespace warpdiff::detail::emu
