#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/context/memory/snapshot.hpp"
#include "harness/order/history.hpp"

namespace warpdiff::detail::harness {

/// Keeps a launch so that it can run again. Finding the bytes that it touched takes such a run, so
/// that is put off until something could race with it.
class LaunchReplay {
 public:
  LaunchReplay(Context& context, const LaunchRequest& request, Options options,
               const AppliedLaunch& launch);

  /// Where each of the job's regions is stored.
  [[nodiscard]] const std::vector<MemoryPlace>& places() const { return places_; }
  [[nodiscard]] Touch touch_of(const emu::UsedBytes& bytes) const;
  /// About how much memory the launch's own copy of its inputs takes.
  [[nodiscard]] std::size_t held_bytes() const { return changes_.size() * Contents::chunk_bytes; }

  const emu::Footprint& footprint();
  /// A part of the footprint that takes no run: one changed byte from each chunk that changed.
  [[nodiscard]] const emu::Footprint& changes() const { return changes_; }
  [[nodiscard]] bool has_changed(MemoryId memory) const;

  struct Accessor {
    Access access;
    /// It is a load through the read-only cache, after the wait for the launch before.
    bool is_non_coherent = false;
  };

  /// The first thread that used the first byte of `touch` in that way.
  std::optional<Accessor> find_accessor(const Touch& touch, bool is_early);

 private:
  void run(const std::function<void(const emu::Emulator&)>& trace);

  Context& context_;
  Job job_;
  Invoker invoke_;
  Options options_;
  Target target_;
  bool is_dependent_;
  bool can_run_;
  /// Only a sample of blocks is traced, and changes() stands for the others.
  bool adds_changes_ = false;
  std::vector<MemoryPlace> places_;
  emu::Footprint changes_;
  /// Launches that repeat each other share this.
  std::shared_ptr<std::optional<emu::Footprint>> footprint_;
};

}  // namespace warpdiff::detail::harness
