#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>

#include "harness/context/call_site.hpp"
#include "harness/context/commands.hpp"

namespace warpdiff::detail::harness {

class ReportSink;

/// The size of device memory. The runtime API reports this size, and refuses to allocate more.
inline constexpr std::size_t device_memory_bytes = std::size_t{80} << 30;

/// The memory that the runtime API has allocated. As in CUDA it belongs to the process, so an
/// allocation may outlast the observation that made it.
class Heap {
 public:
  struct Block {
    /// The `sink` of a block that a graph or a pool owns.
    static constexpr std::uint64_t no_sink = UINT64_MAX;

    MemoryKind kind{};
    unsigned flags = 0;
    CallSite site;
    /// The ReportSink::id of the sink that was current at the allocation.
    std::uint64_t sink = 0;
    std::unique_ptr<Allocation> buffer;
    bool is_pooled = false;
  };

  explicit Heap(AllocationTable& allocations) : allocations_(allocations) {}

  /// Returns the new buffer's address. Throws Error if the address space has no room.
  Address allocate(const RuntimeCall& call, const AllocateCommand& request);
  /// `address` must be the start of a live block.
  void release(const RuntimeCall& call, Address address, fact::UnusableBuffer::Reason reason);
  /// Frees every block but those of pools, for cudaDeviceReset.
  void reset(const RuntimeCall& call);

  /// Null for a buffer that the runtime API did not allocate.
  [[nodiscard]] const Block* block_of(const Allocation& buffer) const;
  [[nodiscard]] std::size_t free_device_bytes() const { return free_device_bytes_; }

  /// Reports the stores that host code has made just past the end of managed and pinned memory.
  void report_host_overruns(ReportSink& sink) const;
  /// Reports the blocks that were allocated under this sink and are still alive.
  void report_leaks(ReportSink& sink, Severity severity) const;

 private:
  /// Numbers the live allocations that would have the same name: `a`, `a#2` and so on.
  struct NameCounts {
    std::size_t alive = 0;
    std::size_t last_number = 0;
  };

  std::string take_name(const std::string& name);

  AllocationTable& allocations_;
  std::map<Address, Block> blocks_;
  std::map<std::string, NameCounts> names_;
  std::size_t free_device_bytes_ = device_memory_bytes;
};

/// The finding for host code's own load or store at an address in or near a live buffer.
Diagnostic bad_host_access(fact::BadHostAccess::Reason reason, bool is_write,
                           const Allocation& buffer, Address address, const CallSite& site);

}  // namespace warpdiff::detail::harness
