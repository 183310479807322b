#pragma once

#include <map>

#include "device/gpu.hpp"
#include "harness/context/memory/snapshot.hpp"

namespace warpdiff::detail::harness {

/// The buffers whose contents only the GPU has, so that launches which a budget leaves unchecked
/// need no copies between them. Such a buffer's own `bytes` mean nothing until it is fetched.
class ResidentBuffers {
 public:
  explicit ResidentBuffers(Context& context) : context_(context) {}

  [[nodiscard]] bool empty() const { return buffers_.empty(); }
  /// False if too many buffers are resident, or if a launch of these needs the pointers in one.
  bool may_stay(const std::vector<LaunchBuffer>& buffers);
  /// For a launch of these buffers that the GPU may run alone.
  device::Residence plan(const std::vector<LaunchBuffer>& buffers);
  /// Takes note that a job has completed, and has left its staying buffers on the GPU.
  void leave(const Job& job, const device::Residence& residence);

  /// Brings a buffer's contents back, if it is resident. Returns false if the GPU has lost them.
  /// All of its memory is then lost, which is reported and leaves a sticky error, as after a fault.
  bool fetch(Allocation& buffer);
  /// Returns whether any buffer was resident.
  bool fetch_all();

 private:
  /// What a buffer held when it left the host.
  struct Departure {
    std::uint64_t serial = 0;
    Contents bytes;
    Contents defined;
  };

  /// Forgets the buffers that have been freed, and lists the others.
  std::vector<Address> addresses();

  Context& context_;
  std::map<Address, Departure> buffers_;
  /// The kernel of the latest job, whose module the worker has already.
  Job carrier_;
};

}  // namespace warpdiff::detail::harness
