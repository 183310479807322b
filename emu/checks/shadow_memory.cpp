// Checks that read the shadow memory: reads of unwritten bytes, and writes that went unseen.

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "emu/checks/checks.hpp"
#include "emu/engine/parallel.hpp"
#include "emu/engine/race_filter.hpp"

namespace warpdiff::detail::emu {
namespace {

fact::UninitializedRead fact_for(const MemoryAccess& access, std::size_t offset) {
  const MemoryObject& object = access.object;
  fact::UninitializedRead read{name_of(object, static_cast<std::int64_t>(offset))};
  const bool is_partly_written =
      access.size <= object.element_bytes &&
      std::memchr(object.defined + access.offset, 1, access.size) != nullptr;
  if (is_partly_written) {
    read.unwritten_byte = offset % object.element_bytes;
    read.may_be_padding = object.value_mask == nullptr;
  }
  return read;
}

class UninitializedReadCheck final : public Observer {
 public:
  explicit UninitializedReadCheck(FindingCollector& collector) : collector_(collector) {}

  void on_undefined_read(const MemoryAccess& access) override {
    if (follows_a_fault(access.thread)) {
      return;
    }
    const MemoryObject& object = access.object;
    for (std::size_t offset = access.offset; offset < access.offset + access.size; ++offset) {
      const bool is_padding =
          object.value_mask != nullptr && object.value_mask[offset % object.element_bytes] == 0;
      if (object.defined[offset] == 0 && !is_padding) {
        collector_.add(
            {Kind::uninitialized_read, 0, {access.site}, object.identity, Severity::warning},
            access.thread, [&] {
              return Draft{fact_for(access, offset), {raw_access(access, offset)}};
            });
        return;
      }
    }
  }

  void on_unset_use(const MemoryAccess& read, bool is_only_copied) override {
    if (follows_a_fault(read.thread)) {
      return;
    }
    const FindingCollector::SiteKey key{Kind::uninitialized_read,
                                        0,
                                        {read.site},
                                        read.object.identity,
                                        is_only_copied ? Severity::warning : Severity::error};
    collector_.add(key, read.thread, [&] {
      if (read.object.begin == 0) {  // Only local memory has no address of its own.
        return Draft{fact::UnsetLocal{}, {raw_access(read.thread, read.site, Operation::read)}};
      }
      return Draft{
          fact::UninitializedRead{name_of(read.object, static_cast<std::int64_t>(read.offset))},
          {raw_access(read)}};
    });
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

  FindingCollector& collector_;
  /// For each block in which a thread has faulted: whether its threads have synchronised since.
  std::unordered_map<const Block*, bool> faulted_blocks_;
};

using Gap = fact::MemoryNotChecked::Gap;

bool has_seen(const MemoryObject& object, std::size_t offset) {
  return object.byte_filter != nullptr ? object.byte_filter->has_seen(offset)
                                       : object.cells[offset >> object.granule_shift] != 0;
}

/// A quick test that every granule of a range was accessed. It may wrongly give false.
bool has_seen_all(const MemoryObject& object, std::size_t start, std::size_t size) {
  if (object.byte_filter != nullptr) {
    return false;
  }
  const std::span cells(object.cells + (start >> object.granule_shift),
                        ((size - 1) >> object.granule_shift) + 1);
  return std::ranges::find(cells, 0) == cells.end();
}

std::optional<std::size_t> unseen_write_in(const MemoryObject& object, const Contents& before,
                                           std::size_t chunk) {
  const std::size_t start = chunk * Contents::chunk_bytes;
  const std::size_t size = before.chunk_size(chunk);
  if (has_seen_all(object, start, size)) {
    return std::nullopt;
  }
  Bytes old(size);
  before.read(start, old);
  const std::uint8_t* now = pointer_at(object.begin + start);
  for (std::size_t offset = 0; offset < size; ++offset) {
    if (now[offset] != old[offset] && !has_seen(object, start + offset)) {
      return start + offset;
    }
  }
  return std::nullopt;
}

std::optional<std::size_t> first_unseen_write(const MemoryObject& object, const Contents& before,
                                              const Contents& after, std::size_t workers) {
  const std::vector<std::size_t> chunks = after.differing_chunks(before);
  std::vector<std::optional<std::size_t>> offsets(chunks.size());
  for_each_chunk(chunks.size(), workers, [&](std::size_t position) {
    offsets[position] = unseen_write_in(object, before, chunks[position]);
  });
  std::erase(offsets, std::nullopt);
  return offsets.empty() ? std::nullopt : offsets.front();
}

}  // namespace

std::unique_ptr<Observer> check_uninitialized_reads(FindingCollector& collector) {
  return std::make_unique<UninitializedReadCheck>(collector);
}

void check_unseen_writes(const Job& job, const DeviceMemory& memory, const Memory& result,
                         FindingCollector& collector) {
  for (std::size_t region = 0; region < result.size(); ++region) {
    const MemoryObject& object = memory.object_of(region);
    const auto offset =
        first_unseen_write(object, job.regions[region].bytes, result[region], memory.workers());
    if (!offset) {
      continue;
    }
    const FindingCollector::SiteKey key{.kind = Kind::unsupported, .severity = Severity::warning};
    collector.add(key, {region}, {}, [&] {
      return Draft{
          .fact = fact::MemoryNotChecked{Gap::unseen_write,
                                         name_of(object, static_cast<std::int64_t>(*offset))},
          .memory = std::string(object.name)};
    });
  }
}

}  // namespace warpdiff::detail::emu
