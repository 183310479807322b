#include "emu/checks/races/screen.hpp"

namespace warpdiff::detail {
namespace {

class RaceScreen final : public Observer {
 public:
  explicit RaceScreen(Suspects& suspects) : suspects_(suspects) {}

  void on_suspect(const Area& area, std::size_t offset) override { suspects_.insert(area, offset); }

 private:
  Suspects& suspects_;
};

}  // namespace

bool Suspects::overlap(const Area& area, std::size_t offset, std::size_t size) const {
  const auto own = stretches_.find(area.identity);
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

bool Suspects::merge(const Suspects& other) {
  bool has_grown = false;
  for (const auto& [identity, theirs] : other.stretches_) {
    IndexSet& own = stretches_[identity];
    const std::uint64_t before = own.size();
    own.merge(theirs);
    has_grown = has_grown || own.size() != before;
  }
  return has_grown;
}

std::unique_ptr<Observer> screen_for_races(Suspects& suspects) {
  return std::make_unique<RaceScreen>(suspects);
}

}  // namespace warpdiff::detail
