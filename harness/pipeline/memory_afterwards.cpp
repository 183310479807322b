#include "harness/pipeline/memory_afterwards.hpp"

#include <algorithm>
#include <cstring>

#include "harness/compare/element_window.hpp"

namespace warpdiff::detail {
namespace {

/// The order of atomics may have led the GPU to write elements that the emulator did not.
void define_changed_elements(const Region& region, const Contents& emulated, const Contents& on_gpu,
                             Contents& defined) {
  const std::size_t size = region.element.size;
  if (defined.fill() != 0) {
    return;
  }
  for (const std::size_t chunk : on_gpu.differing_chunks(emulated)) {
    const Bytes before = ElementWindow(region.bytes, chunk, size).bytes;
    const Bytes after = ElementWindow(on_gpu, chunk, size).bytes;
    ElementWindow flags(defined, chunk, size);
    for (std::size_t offset = 0; offset < flags.bytes.size(); offset += size) {
      const std::span own = std::span(flags.bytes).subspan(offset, size);
      if (std::ranges::count(own, 1) == 0 &&
          std::memcmp(&before[offset], &after[offset], size) != 0) {
        std::ranges::fill(own, 1);
      }
    }
    defined.write(flags.offset, flags.bytes);
  }
}

}  // namespace

MemoryResult memory_afterwards(const Job& job, const Emulation& emulation, const Memory* on_gpu) {
  if (on_gpu == nullptr) {
    return emulation.memory;
  }
  MemoryResult result{*on_gpu, emulation.memory.defined};
  result.defined.resize(job.regions.size());
  for (std::size_t index = 0; index < job.regions.size(); ++index) {
    const Region& region = job.regions[index];
    const Contents& bytes = result.bytes[index];
    if (!emulation.finished || emulation.behaviour.faulted) {
      // Which bytes the GPU wrote is not known, and a later launch must not cry wolf.
      result.defined[index] = bytes == region.bytes ? region.defined : Contents(bytes.size(), 1);
    } else {
      define_changed_elements(region, emulation.memory.bytes[index], bytes, result.defined[index]);
    }
  }
  return result;
}

}  // namespace warpdiff::detail
