#pragma once

// Observers that answer a question about a run, and check nothing.

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "emu/checks/evidence.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail {

/// Sums a digest of each access, so the order of the accesses does not show.
class FootprintProbe final : public Observer {
 public:
  [[nodiscard]] bool watches_accesses() const override { return true; }

  void on_access(const MemoryAccess& access) override {
    const Thread& thread = access.thread;
    footprint_ += mix(thread_number(thread.block->id(), thread.rank),
                      mix(access.area.identity) + access.offset * 2 + (access.writes() ? 1 : 0));
  }

  [[nodiscard]] std::uint64_t footprint() const { return footprint_; }

 private:
  std::uint64_t footprint_ = 0;
};

/// The same for the writes to each buffer, by its address, and to all variables, under 0.
class WriteFootprintProbe final : public Observer {
 public:
  [[nodiscard]] bool watches_accesses() const override { return true; }

  void on_access(const MemoryAccess& access) override {
    const Area& area = access.area;
    if (access.writes() && area.space != Space::shared) {
      footprints_[area.space == Space::buffer ? area.begin : 0] += mix(
          thread_number(access.thread.block->id(), access.thread.rank), area.begin + access.offset);
    }
  }

  [[nodiscard]] std::uint64_t footprint(Address address) const {
    const auto found = footprints_.find(address);
    return found != footprints_.end() ? found->second : 0;
  }

 private:
  std::map<Address, std::uint64_t> footprints_;
};

/// Keeps the last write to each of a few bytes.
class WriterProbe final : public Observer {
 public:
  explicit WriterProbe(std::vector<Address> bytes)
      : bytes_(std::move(bytes)), writers_(bytes_.size()) {}

  [[nodiscard]] bool watches_accesses() const override { return true; }

  void on_access(const MemoryAccess& access) override {
    const Area& area = access.area;
    const AddressRange touched{area.begin + access.offset, access.size};
    for (std::size_t index = 0; access.writes() && index < bytes_.size(); ++index) {
      if (touched.contains(bytes_[index])) {
        writers_[index] = sighting_of(access.thread, access.site, access.operation, area,
                                      static_cast<std::int64_t>(bytes_[index] - area.begin));
      }
    }
  }

  [[nodiscard]] const std::vector<std::optional<Sighting>>& writers() const { return writers_; }

 private:
  std::vector<Address> bytes_;
  std::vector<std::optional<Sighting>> writers_;
};

/// Gathers the threads that write any of some elements of one memory.
class CulpritProbe final : public Observer {
 public:
  CulpritProbe(const Area& area, const IndexSet& elements) : area_(area), elements_(elements) {}

  [[nodiscard]] bool watches_accesses() const override { return true; }

  void on_access(const MemoryAccess& access) override {
    if (!access.writes() || access.area.identity != area_.identity) {
      return;
    }
    for (std::size_t element = access.offset / area_.element_bytes;
         element * area_.element_bytes < access.offset + access.size; ++element) {
      if (elements_.contains(element)) {
        threads_.insert(thread_number(access.thread.block->id(), access.thread.rank));
      }
    }
  }

  [[nodiscard]] const IndexSet& threads() const { return threads_; }

 private:
  const Area& area_;
  const IndexSet& elements_;
  IndexSet threads_;
};

}  // namespace warpdiff::detail
