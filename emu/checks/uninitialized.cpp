// Reads of buffer and shared memory that nothing has written.

#include <cstring>
#include <memory>
#include <unordered_map>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail {
namespace {

fact::UninitializedRead fact_for(const MemoryAccess& access, std::int64_t offset) {
  const MemoryObject& object = access.object;
  fact::UninitializedRead read{name_of(object, offset)};
  const bool is_partly_written =
      access.size <= object.element_bytes &&
      std::memchr(object.defined + access.offset, 1, access.size) != nullptr;
  if (is_partly_written) {
    read.unwritten_byte = static_cast<std::size_t>(offset) % object.element_bytes;
    read.may_be_padding = object.value_mask == nullptr;
  }
  return read;
}

class UninitializedReadCheck final : public Observer {
 public:
  explicit UninitializedReadCheck(FindingCollector& collector) : collector_(collector) {}

  void on_undefined_read(const MemoryAccess& access) override {
    if (!follows_a_fault(access.thread)) {
      report_unless_padding(access);
    }
  }

  void on_fault(const Thread& thread, CodeAddress /*site*/, const Fault& /*fault*/) override {
    faulted_blocks_.try_emplace(thread.block, false);
  }

  void on_barrier(const Block& block) override { note_sync(block); }
  void on_warp_collective(const WarpCollective& collective) override {
    note_sync(*collective.leader.block);
  }
  void on_block_end(const Block& block) override { faulted_blocks_.erase(&block); }

 private:
  void note_sync(const Block& block) {
    if (!faulted_blocks_.empty() && faulted_blocks_.contains(&block)) {
      faulted_blocks_[&block] = true;
    }
  }

  /// Whether the thread may be reading what a thread that faulted would have written.
  [[nodiscard]] bool follows_a_fault(const Thread& thread) const {
    const Behaviour& behaviour = thread.block->worker().behaviour;
    const auto block = faulted_blocks_.find(thread.block);
    return (block != faulted_blocks_.end() && block->second) ||
           (behaviour.faulted && behaviour.used_atomics);
  }

  void report_unless_padding(const MemoryAccess& access) {
    const MemoryObject& object = access.object;
    for (std::size_t offset = access.offset; offset < access.offset + access.size; ++offset) {
      const bool is_padding =
          object.value_mask != nullptr && object.value_mask[offset % object.element_bytes] == 0;
      if (object.defined[offset] == 0 && !is_padding) {
        report(access, static_cast<std::int64_t>(offset));
        return;
      }
    }
  }

  void report(const MemoryAccess& access, std::int64_t offset) {
    const MemoryObject& object = access.object;
    const FindingCollector::SiteKey key{
        Kind::uninitialized_read, 0, {access.site}, object.identity, Severity::warning};
    collector_.add(key, access.thread, [&] {
      return Draft{fact_for(access, offset),
                   {raw_access(access.thread, access.site, access.operation, object, offset)}};
    });
  }

  FindingCollector& collector_;
  /// Blocks that have lost a thread, and whether their threads have met since.
  std::unordered_map<const Block*, bool> faulted_blocks_;
};

}  // namespace

std::unique_ptr<Observer> check_uninitialized_reads(FindingCollector& collector) {
  return std::make_unique<UninitializedReadCheck>(collector);
}

}  // namespace warpdiff::detail
