#pragma once

#include <map>
#include <memory>

#include "core/model/index_set.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail {

/// The stretches of memory in which there may be a race. For shared memory that holds for every
/// block.
class Suspects {
 public:
  void insert(const Area& area, std::size_t offset) {
    stretches_[area.identity].insert(offset / stretch_bytes);
  }

  [[nodiscard]] bool overlap(const Area& area, std::size_t offset, std::size_t size) const;
  [[nodiscard]] bool empty() const { return stretches_.empty(); }
  /// True if that added any.
  bool merge(const Suspects& other);

 private:
  static constexpr std::size_t stretch_bytes = 64;

  /// By Area::identity.
  std::map<Address, IndexSet> stretches_;
};

/// The quick half of race detection, which any number of workers run at once. It finds all memory
/// where two threads' accesses conflict with no sync between them. Most kernels have none, and
/// so are proven free of races; the rest go on to check_races.
std::unique_ptr<Observer> screen_for_races(Suspects& suspects);

}  // namespace warpdiff::detail
