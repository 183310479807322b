// Finds writes that a run could not check, so that the launch is not called clean.

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "emu/checks/checks.hpp"
#include "emu/engine/parallel.hpp"
#include "emu/engine/race_filter.hpp"

namespace warpdiff::detail {
namespace {

using Gap = fact::MemoryNotChecked::Gap;

bool has_seen(const MemoryObject& object, std::size_t offset) {
  return object.byte_filter != nullptr ? object.byte_filter->has_seen(offset)
                                       : object.cells[offset >> object.granule_shift] != 0;
}

/// A quick test, which may miss that it has.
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

void check_address_variables(const Build& build, const Executor& executor,
                             FindingCollector& collector) {
  for (const Variable& variable : build.variables) {
    if (!variable.writable || !variable.holds_addresses) {
      continue;
    }
    const Address address = executor.address_of(variable);
    const ByteView now(pointer_at(address), variable.size);
    if (!std::ranges::equal(now, executor.initial_bytes(variable).to_bytes())) {
      collector.add({Kind::unsupported, 0, {}, address, Severity::warning}, {address}, {}, [&] {
        return Draft{.fact = fact::MemoryNotChecked{Gap::variable_holds_address, {variable.name}},
                     .memory = variable.name};
      });
    }
  }
}

}  // namespace warpdiff::detail
