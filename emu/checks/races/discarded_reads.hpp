#pragma once

#include <set>

#include "emu/checks/collector.hpp"

namespace warpdiff::detail::emu {

/// Finds the threads that make a racing read and never use its value. nvcc turns
/// `if (first) x = total;` into a load by every thread and a select, where `total` is a variable
/// that is always safe to load. The other threads' loads are the compiler's, and are no race.
///
/// It observes a run of the PTX executor that has RunSettings::traced_loads.
class DiscardedReads final : public AccessObserver {
 public:
  DiscardedReads() = default;
  explicit DiscardedReads(std::set<CodeAddress> sites) : sites_(std::move(sites)) {}

  void on_access(const MemoryAccess& access) override {
    if (sites_.contains(access.site)) {
      readers_.insert(thread_number(access.thread));
    }
  }
  void on_unset_use(const MemoryAccess& read, bool /*is_only_copied*/) override {
    users_.insert(thread_number(read.thread));
  }

  /// Whether any thread discarded all that it read at the sites.
  [[nodiscard]] bool has_any() const {
    IndexSet all = users_;
    all.merge(readers_);
    return all.size() != users_.size();
  }
  [[nodiscard]] bool contains(const MemoryAccess& access) const {
    return sites_.contains(access.site) && !users_.contains(thread_number(access.thread));
  }

 private:
  std::set<CodeAddress> sites_;
  IndexSet readers_;
  IndexSet users_;
};

}  // namespace warpdiff::detail::emu
