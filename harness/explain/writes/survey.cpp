#include "harness/explain/writes/survey.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace warpdiff::detail {
namespace {

constexpr std::uint64_t warp_threads = 32;

bool are_unordered(const Write& one, const Write& other, const WriteOrdering& ordering) {
  if (one.thread.block != other.thread.block) {
    return true;
  }
  const bool share_a_warp = one.thread.thread / warp_threads == other.thread.thread / warp_threads;
  return one.thread != other.thread && one.barriers && one.barriers == other.barriers &&
         !(share_a_warp && ordering.within_warps);
}

bool conflict_at(const Write& one, const Write& other, std::size_t byte) {
  if (one.form == WriteForm::store && other.form == WriteForm::store) {
    return one.value.at(byte - one.offset) != other.value.at(byte - other.offset);
  }
  return one.form == WriteForm::store || other.form == WriteForm::store;
}

/// The write conflicts in one memory, as its writes come in.
class WriteConflictFinder {
 public:
  /// If each write to a byte is ordered after the one before, then all are in order.
  void add(const Write& write, const WriteOrdering& ordering, Regions regions) {
    for (const WrittenScalar& scalar : scalars_of(write, regions)) {
      for (std::size_t byte = scalar.offset; byte < scalar.offset + scalar.type.size; ++byte) {
        const Write* earlier = std::exchange(latest_[byte], &write);
        if (earlier != nullptr && are_unordered(*earlier, write, ordering) &&
            conflict_at(*earlier, write, byte)) {
          note(scalar_write(*earlier, scalar.offset), scalar_write(write, scalar.offset), regions);
        }
      }
    }
  }

  [[nodiscard]] const std::optional<WriteConflict>& conflict() const { return conflict_; }

 private:
  void note(ScalarWrite one, ScalarWrite other, Regions regions) {
    if (other.thread < one.thread) {
      std::swap(one, other);
    }
    elements_.insert(element_of(one, regions));
    if (!conflict_ || one.offset < conflict_->first.offset) {
      conflict_ = WriteConflict{.first = one, .second = other};
    }
    conflict_->elements = elements_.size();
  }

  /// By byte.
  std::unordered_map<std::size_t, const Write*> latest_;
  std::unordered_set<std::size_t> elements_;
  std::optional<WriteConflict> conflict_;
};

}  // namespace

std::vector<SiteWrites> writers_of(std::span<const Write> writes, const WatchedByte& byte) {
  std::map<std::size_t, SiteWrites> by_site;
  for (const Write& write : writes) {
    if (write.covers({.index = byte.region}, byte.offset)) {
      const SiteWrites fresh{write.site, 0, write.thread, write.thread};
      SiteWrites& site = by_site.try_emplace(write.site, fresh).first->second;
      ++site.count;
      site.lowest = std::min(site.lowest, write.thread);
      site.highest = std::max(site.highest, write.thread);
    }
  }
  std::vector<SiteWrites> sites;
  sites.reserve(by_site.size());
  for (const auto& [number, site] : by_site) {
    sites.push_back(site);
  }
  return sites;
}

std::optional<OneSidedWrites> find_lone_writes(std::span<const Write> own,
                                               std::span<const Write> other,
                                               const RegionWindow& window, Regions regions) {
  std::unordered_set<std::size_t> touched;
  for (const Write& write : other) {
    for (const WrittenScalar& scalar : scalars_of(write, regions)) {
      touched.insert(element_of(scalar_write(write, scalar.offset), regions));
    }
  }
  std::unordered_set<std::size_t> lone;
  std::optional<ScalarWrite> first;
  for (const Write& write : own) {
    for (const WrittenScalar& scalar : scalars_of(write, regions)) {
      const ScalarWrite found = scalar_write(write, scalar.offset);
      const std::size_t element = element_of(found, regions);
      if (scalar.offset - window.offset >= window.size || touched.contains(element) ||
          restores(write, scalar, regions)) {
        continue;
      }
      lone.insert(element);
      if (!first ||
          std::pair(found.offset, found.thread) < std::pair(first->offset, first->thread)) {
        first = found;
      }
    }
  }
  return first ? std::optional(OneSidedWrites{lone.size(), *first}) : std::nullopt;
}

std::optional<WriteConflict> find_write_conflict(std::span<const Write> writes,
                                                 const WriteOrdering& ordering, Regions regions) {
  if (ordering.by_other_means) {
    return std::nullopt;
  }
  std::map<MemoryId, WriteConflictFinder> finders;
  for (const Write& write : writes) {
    finders[write.memory].add(write, ordering, regions);
  }
  for (const auto& [memory, finder] : finders) {
    if (finder.conflict()) {
      return finder.conflict();
    }
  }
  return std::nullopt;
}

}  // namespace warpdiff::detail
