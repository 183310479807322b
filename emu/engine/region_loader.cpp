#include "emu/engine/region_loader.hpp"

#include <sys/mman.h>

#include <cstring>
#include <thread>

#include "emu/engine/mapping.hpp"

namespace warpdiff::detail {
namespace {

/// Takes all of a range's page faults in one. Linux before 5.14 refuses, which costs only time.
void populate(AddressRange range) {
  constexpr int populate_write = 23;
  madvise(pointer_at(range.begin), range.size, populate_write);
}

void fill_undefined(std::span<std::uint8_t> bytes, const std::uint8_t* defined, std::uint8_t fill) {
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    if (defined[index] == 0) {
      bytes[index] = fill;
    }
  }
}

}  // namespace

RegionLoader::RegionLoader(const Region& region, const MemoryObject& object, std::uint8_t fill,
                           bool clears_cells)
    : region_(region),
      object_(object),
      fill_(fill),
      clears_cells_(clears_cells),
      states_(region.bytes.chunk_count()) {}

void RegionLoader::load(std::size_t offset, std::size_t size) {
  const std::size_t last = (offset + size - 1) / Contents::chunk_bytes;
  for (std::size_t chunk = offset / Contents::chunk_bytes; chunk <= last; ++chunk) {
    std::atomic<State>& state = states_[chunk];
    State seen = state.load();
    if (seen == State::absent && state.compare_exchange_strong(seen, State::loading)) {
      copy_in(chunk);
      state = State::loaded;
    }
    while (state != State::loaded) {
      std::this_thread::yield();
    }
  }
}

void RegionLoader::copy_in(std::size_t chunk) const {
  const std::size_t offset = chunk * Contents::chunk_bytes;
  const std::span bytes(pointer_at(object_.begin + offset), region_.bytes.chunk_size(chunk));
  if (object_.loader != nullptr) {
    populate({address_of(bytes.data()), bytes.size()});
  }
  region_.bytes.read(offset, bytes);
  if (clears_cells_) {
    const std::size_t cells = ((bytes.size() - 1) >> object_.granule_shift) + 1;
    std::memset(object_.cells + (offset >> object_.granule_shift), 0,
                cells * sizeof *object_.cells);
  }
  if (object_.defined != nullptr) {
    region_.defined.read(offset, {object_.defined + offset, bytes.size()});
    if (fill_ != poison_byte) {
      fill_undefined(bytes, object_.defined + offset, fill_);
    }
  }
}

std::vector<std::size_t> RegionLoader::loaded_chunks() const {
  std::vector<std::size_t> chunks;
  for (std::size_t chunk = 0; chunk < states_.size(); ++chunk) {
    if (states_[chunk] == State::loaded) {
      chunks.push_back(chunk);
    }
  }
  return chunks;
}

RegionLoader::Chunk RegionLoader::collect(std::size_t chunk) const {
  const std::size_t offset = chunk * Contents::chunk_bytes;
  const std::span now(pointer_at(object_.begin + offset), region_.bytes.chunk_size(chunk));
  Chunk collected;
  if (object_.defined != nullptr) {
    collected.defined = region_.defined.chunk_for(chunk, {object_.defined + offset, now.size()});
    if (fill_ != poison_byte) {
      fill_undefined(now, object_.defined + offset, poison_byte);
    }
  }
  collected.bytes = region_.bytes.chunk_for(chunk, now);
  return collected;
}

}  // namespace warpdiff::detail
