#include "device/worker/gpu_memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::device {
namespace {

constexpr std::size_t least_guard_bytes = std::size_t{64} << 10;
constexpr std::size_t largest_idle_mapping = std::size_t{256} << 20;

constexpr std::size_t window_bytes = 64 * Contents::chunk_bytes;

bool is_all_poison(ByteView bytes) {
  return bytes.front() == poison_byte &&
         std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

void add_overwritten(Overwritten& found, Address start, ByteView bytes) {
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] != poison_byte) {
      found.first = found.count == 0 ? start + at : found.first;
      found.last = start + at;
      ++found.count;
    }
  }
}

}  // namespace

BufferSpace::BufferSpace(const Driver& driver, CUdevice device) : driver_(driver) {
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties_.location.id = device;
  driver.check(driver.cuMemGetAllocationGranularity(&granule_, &properties_,
                                                    CU_MEM_ALLOC_GRANULARITY_MINIMUM),
               "cuMemGetAllocationGranularity");
  CUdeviceptr granted = 0;
  driver.check(driver.cuMemAddressReserve(&granted, address_space::size, 0, address_space::base, 0),
               "cuMemAddressReserve");
  if (granted != address_space::base) {
    throw Error(fmt::format("cuMemAddressReserve gave the address {:#x} in place of {:#x}", granted,
                            address_space::base));
  }
}

void BufferSpace::arrange(const Request& request) {
  std::map<GpuExtent, std::string> wanted;
  for (std::size_t region = 0; region < request.placements.size(); ++region) {
    if (const Placement& placement = request.placements[region]; placement.address != 0) {
      wanted[guarded({placement.address, request.memory[region].size()})] = placement.name;
    }
  }
  std::multimap<std::size_t, std::shared_ptr<Backing>> freed;
  for (const auto& [extent, mapping] : mappings_) {
    if (!wanted.contains(extent)) {
      freed.emplace(extent.size, mapping.backing);
    }
  }
  std::erase_if(mappings_, [&](const auto& mapping) { return !wanted.contains(mapping.first); });
  for (const auto& [extent, name] : wanted) {
    if (const auto fitting = freed.find(extent.size);
        fitting != freed.end() && !mappings_.contains(extent)) {
      map(extent, freed.extract(fitting).mapped(), name);
    }
  }
  // Release the unused memory before allocating more, in case both do not fit.
  freed.clear();
  for (const auto& [extent, name] : wanted) {
    if (!mappings_.contains(extent)) {
      map(extent, create(extent.size, name), name);
    }
  }
}

void BufferSpace::trim() {
  std::erase_if(mappings_,
                [](const auto& mapping) { return mapping.first.size > largest_idle_mapping; });
}

GpuExtent BufferSpace::guarded(GpuExtent buffer) const {
  const Address start = (buffer.start - least_guard_bytes) / granule_ * granule_;
  const Address end = (buffer.end() + least_guard_bytes + granule_ - 1) / granule_ * granule_;
  return {start, end - start};
}

std::shared_ptr<BufferSpace::Backing> BufferSpace::create(std::size_t size,
                                                          const std::string& name) const {
  CUmemGenericAllocationHandle memory = 0;
  const CUresult created = driver_.cuMemCreate(&memory, size, &properties_, 0);
  if (created == CUDA_ERROR_OUT_OF_MEMORY) {
    std::size_t free = 0;
    std::size_t total = 0;
    driver_.check(driver_.cuMemGetInfo(&free, &total), "cuMemGetInfo");
    throw Error(fmt::format(
        "buffer `{}` is too large for the GPU: it needs {} MiB, and {} MiB of {} are free", name,
        size >> 20, free >> 20, total >> 20));
  }
  driver_.check(created, fmt::format("cuMemCreate for buffer `{}`", name));
  return std::make_shared<Backing>(driver_, memory);
}

void BufferSpace::map(GpuExtent extent, const std::shared_ptr<Backing>& backing,
                      const std::string& name) {
  driver_.check(driver_.cuMemMap(extent.start, extent.size, 0, backing->handle(), 0),
                fmt::format("cuMemMap for buffer `{}`", name));
  mappings_.try_emplace(extent, driver_, extent, backing);

  const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  driver_.check(driver_.cuMemSetAccess(extent.start, extent.size, &access, 1),
                fmt::format("cuMemSetAccess for buffer `{}`", name));
}

Copier::Copier(const Driver& driver) : driver_(driver) {
  void* pinned = nullptr;
  driver.check(driver.cuMemAllocHost(&pinned, window_bytes), "cuMemAllocHost");
  window_ = {static_cast<std::uint8_t*>(pinned), window_bytes};
}

void Copier::upload(Address address, const Contents& contents, GpuExtent whole,
                    const std::optional<Contents>& held) {
  if (held && held->size() == contents.size()) {
    if (const std::vector<std::size_t> changed = contents.differing_chunks(*held);
        changed.size() <= contents.chunks().size()) {
      upload_chunks(address, contents, changed);
      return;
    }
  }
  driver_.check(driver_.cuMemsetD8(whole.start, poison_byte, whole.size), "cuMemsetD8");
  upload_chunks(address, contents,
                contents.differing_chunks(Contents(contents.size(), poison_byte)));
}

void Copier::upload_chunks(Address address, const Contents& contents,
                           const std::vector<std::size_t>& indices) {
  // Adjacent chunks are copied in one call.
  GpuExtent waiting{address, 0};
  const auto flush = [&] {
    if (waiting.size > 0) {
      driver_.check(driver_.cuMemcpyHtoD(waiting.start, window_.data(), waiting.size),
                    "cuMemcpyHtoD");
    }
  };
  for (const std::size_t index : indices) {
    const Address start = address + index * Contents::chunk_bytes;
    if (start != waiting.end() || waiting.size == window_.size()) {
      flush();
      waiting = {start, 0};
    }
    const std::size_t size = contents.chunk_size(index);
    contents.read(index * Contents::chunk_bytes, window_.subspan(waiting.size, size));
    waiting.size += size;
  }
  flush();
}

Contents Copier::download(Address address, const Contents& before) {
  Contents after = before;
  for (std::size_t done = 0; done < after.size(); done += window_.size()) {
    after.write(done, fetch({address + done, after.size() - done}));
  }
  return after;
}

Overwritten Copier::find_writes(GpuExtent poisoned) {
  Overwritten found;
  for (Address start = poisoned.start; start < poisoned.end(); start += window_.size()) {
    if (const ByteView bytes = fetch({start, poisoned.end() - start}); !is_all_poison(bytes)) {
      add_overwritten(found, start, bytes);
    }
  }
  return found;
}

ByteView Copier::fetch(GpuExtent extent) {
  const std::size_t size = std::min(extent.size, window_.size());
  driver_.check(driver_.cuMemcpyDtoH(window_.data(), extent.start, size), "cuMemcpyDtoH");
  return window_.first(size);
}

}  // namespace warpdiff::detail::device
