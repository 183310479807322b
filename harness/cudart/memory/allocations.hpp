#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "harness/context/memory/allocation.hpp"
#include "harness/cudart/runtime_call.hpp"

// The memory that the runtime API has handed out. It belongs to the process, as in CUDA, so it may
// outlast the observation in which it was made. Hold device_turn().

namespace warpdiff::detail {

enum class Residence { device, managed, pinned, registered };

struct AllocationRequest {
  Residence residence = Residence::device;
  std::size_t bytes = 0;
  /// Of a pitched allocation's rows, else 0.
  std::size_t pitch = 0;
  /// For cudaHostGetFlags.
  unsigned flags = 0;
};

struct RuntimeMemory {
  AllocationRequest request;
  CallSite site;
  /// Null once that has ended.
  const Observation* made_in = nullptr;
  std::unique_ptr<Allocation> buffer;
};

/// Stores the new memory's address at `target`. For registered memory, that holds the host's.
cudaError_t allocate(const RuntimeCall& call, const AllocationRequest& request, void** target);
/// Managed memory is released as device memory is.
cudaError_t release(const RuntimeCall& call, Residence residence, const void* pointer);
/// As cudaDeviceReset does.
void reset_memory(const RuntimeCall& call);

/// Whose device variables a call uses. Null outside an observation.
HarnessState* harness_of(const RuntimeCall& call);

/// Null for a buffer that the runtime API did not make.
const RuntimeMemory* runtime_memory_of(const Allocation& buffer);
/// The live buffer that a pointer of the host's or the device's lies within, or null.
Allocation* buffer_holding(const void* pointer);
std::size_t device_bytes_in_use();

/// For an address of the device's that is in no live buffer's slot, a phrase such as "`app.cu:7`,
/// which was freed at app.cu:12".
std::string describe_dead(Address address);

/// Reports stores by host code just past the end of managed and pinned memory. Freeing does too.
void report_host_overruns(Observation& observation);
/// Reports what was allocated in an observation, and is still alive at its end.
void report_leaks(Observation& observation, Severity severity);
/// What it leaves alive is no later one's leak.
void disown_allocations(const Observation& observation);

}  // namespace warpdiff::detail
