#pragma once

#include <set>
#include <vector>

#include "harness/context/memory/allocation.hpp"
#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail::harness {

class Context;
class DeviceVariable;
struct HarnessState;

/// A buffer that a launch was given.
struct LaunchBuffer {
  Allocation* allocation = nullptr;
  Layout element;
  /// An argument points into the buffer, and that pointer is not to const.
  bool passed_for_writing = false;
  /// What the launch's findings call the buffer.
  std::string name;
  /// It has pointers, or its type has. Set only where the snapshot has searched the buffer, as it
  /// does all of the runtime API's.
  bool holds_pointers = false;
};

/// The result of a launch whose effects have been applied to the Context.
struct AppliedLaunch : LaunchResult {
  std::vector<LaunchBuffer> buffers;
  /// One for each of the job's regions.
  std::vector<MemoryPlace> places;
  /// It waits for a flag that the host or another stream may set.
  bool may_be_released = false;
};

/// Copies the memory that a launch may use out of the Context, and stores the launch's result back.
/// A buffer that has a host view is read from the view, and the destructor writes the view again.
class Snapshot {
 public:
  Snapshot(Context& context, HarnessState& harness) : context_(context), harness_(harness) {}
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  /// Call this once. `kernel` is the request's kernel in `build`.
  /// The job also gets the buffers that hold the `hidden_pointers`.
  Setup take(const LaunchRequest& request, const Build& build, const Kernel& kernel,
             const std::set<Address>& hidden_pointers);
  /// Stores the memory and the variables that the launch left.
  void store(const LaunchResult& launch);
  [[nodiscard]] const std::vector<LaunchBuffer>& buffers() const { return buffers_; }
  [[nodiscard]] std::vector<MemoryPlace> places() const;
  [[nodiscard]] bool has_views() const { return !viewed_.empty(); }

 private:
  class Builder;

  /// Where one of the job's regions is stored between launches. One of the two members is null.
  struct RegionOwner {
    Allocation* buffer = nullptr;
    DeviceVariable* variable = nullptr;
  };

  Context& context_;
  HarnessState& harness_;
  std::vector<RegionOwner> owners_;
  std::vector<LaunchBuffer> buffers_;
  std::vector<Allocation*> viewed_;
};

}  // namespace warpdiff::detail::harness
