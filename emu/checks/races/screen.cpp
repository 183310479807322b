#include "emu/checks/races/screen.hpp"

namespace warpdiff::detail {
namespace {

class CandidateCollector final : public Observer {
 public:
  explicit CandidateCollector(RaceCandidates& candidates) : candidates_(candidates) {}

  void on_race_candidate(const MemoryObject& object, std::size_t offset) override {
    candidates_.insert(object, offset);
  }

 private:
  RaceCandidates& candidates_;
};

}  // namespace

bool RaceCandidates::overlap(const MemoryObject& object, std::size_t offset,
                             std::size_t size) const {
  const auto own = stretches_.find(object.identity);
  if (own == stretches_.end()) {
    return false;
  }
  for (std::size_t stretch = offset / stretch_bytes; stretch * stretch_bytes < offset + size;
       ++stretch) {
    if (own->second.contains(stretch)) {
      return true;
    }
  }
  return false;
}

bool RaceCandidates::merge(const RaceCandidates& other) {
  bool has_grown = false;
  for (const auto& [identity, theirs] : other.stretches_) {
    IndexSet& own = stretches_[identity];
    const std::uint64_t before = own.size();
    own.merge(theirs);
    has_grown = has_grown || own.size() != before;
  }
  return has_grown;
}

std::unique_ptr<Observer> collect_race_candidates(RaceCandidates& candidates) {
  return std::make_unique<CandidateCollector>(candidates);
}

}  // namespace warpdiff::detail
