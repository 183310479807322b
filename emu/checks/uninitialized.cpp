// Reads of buffer and shared memory that nothing has written.

#include <fmt/core.h>

#include <cstring>
#include <unordered_map>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail {
namespace {

std::string message_for(const MemoryAccess& access, std::int64_t offset) {
  const MemoryObject& object = access.object;
  const bool is_partly_written =
      access.size <= object.element_bytes &&
      std::memchr(object.defined + access.offset, 1, access.size) != nullptr;
  if (!is_partly_written) {
    return fmt::format("{} is read before anything has written it", describe(object, offset));
  }
  return fmt::format("{} is read, though its byte {} has not been written{}",
                     describe(object, offset),
                     static_cast<std::size_t>(offset) % object.element_bytes,
                     object.value_mask == nullptr ? " (it may be only padding)" : "");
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
    bereft_.try_emplace(thread.block, false);
  }

  void on_barrier(const Block& block) override { note_meeting(block); }
  void on_warp_collective(const WarpCollective& meeting) override {
    note_meeting(*meeting.leader.block);
  }
  void on_block_end(const Block& block) override { bereft_.erase(&block); }

 private:
  void note_meeting(const Block& block) {
    if (!bereft_.empty() && bereft_.contains(&block)) {
      bereft_[&block] = true;
    }
  }

  /// Whether the thread may be reading what a thread that faulted would have written.
  [[nodiscard]] bool follows_a_fault(const Thread& thread) const {
    const Behaviour& behaviour = thread.block->worker().behaviour;
    const auto block = bereft_.find(thread.block);
    return (block != bereft_.end() && block->second) ||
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
    const FindingCollector::Key key{
        Kind::uninitialized_read, 0, {access.site}, object.identity, Severity::warning};
    collector_.add(key, access.thread, [&] {
      return Draft{
          {.fact = message_for(access, offset),
           .help = object.space == Space::shared
                       ? "shared memory starts with no value: write it, then __syncthreads()"
                       : "give the buffer its initial values, or have the kernel write it first"},
          {raw_access(access.thread, access.site, access.operation, object, offset)}};
    });
  }

  FindingCollector& collector_;
  /// Blocks that have lost a thread, and whether their threads have met since.
  std::unordered_map<const Block*, bool> bereft_;
};

}  // namespace

std::unique_ptr<Observer> check_uninitialized_reads(FindingCollector& collector) {
  return std::make_unique<UninitializedReadCheck>(collector);
}

}  // namespace warpdiff::detail
