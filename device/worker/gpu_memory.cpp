#include "device/worker/gpu_memory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::device {
namespace {

constexpr std::size_t least_guard_bytes = std::size_t{64} << 10;
constexpr std::size_t largest_idle_mapping = std::size_t{256} << 20;
constexpr std::size_t window_bytes = 64 * Contents::chunk_bytes;
/// The driver grants a requested address only for large, aligned ranges. Buffers in small slots
/// share one, and no other slot shares one with its neighbour.
constexpr std::uint64_t reservation_unit = std::uint64_t{1} << address_space::narrow_shift;

/// `addresses` are in rising order.
bool holds_any(AddressRange range, const std::vector<Address>& addresses) {
  const auto next = std::ranges::lower_bound(addresses, range.begin);
  return next != addresses.end() && range.contains(*next);
}

}  // namespace

BufferSpace::Reservation::Reservation(const Driver& driver, AddressRange range)
    : driver_(driver), range_(range) {
  CUdeviceptr granted = 0;
  driver.check(driver.cuMemAddressReserve(&granted, range.size, 0, range.begin, 0),
               "cuMemAddressReserve");
  if (granted != range.begin) {
    driver.cuMemAddressFree(granted, range.size);
    throw Error(fmt::format("cuMemAddressReserve gave the address {:#x} in place of {:#x}", granted,
                            range.begin));
  }
}

BufferSpace::BufferSpace(const Driver& driver, CUdevice device) : driver_(driver) {
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties_.location.id = device;
  driver.check(driver.cuMemGetAllocationGranularity(&granule_, &properties_,
                                                    CU_MEM_ALLOC_GRANULARITY_MINIMUM),
               "cuMemGetAllocationGranularity");
}

void BufferSpace::arrange(const Request& request) {
  const std::vector<Address>& resident = request.settings.residence.resident;
  std::map<AddressRange, std::string> wanted;
  for (std::size_t region = 0; region < request.placements.size(); ++region) {
    if (const Placement& placement = request.placements[region]; placement.address != 0) {
      const AddressRange range = guarded({placement.address, request.memory[region].size()});
      if (holds_any(range, resident) && !mappings_.contains(range)) {
        throw Error(fmt::format("the GPU no longer holds `{}`, since its worker was replaced",
                                placement.name));
      }
      wanted[range] = placement.name;
    }
  }
  std::multimap<std::size_t, std::shared_ptr<Backing>> freed;
  for (auto next = mappings_.begin(); next != mappings_.end();) {
    if (const auto own = next++; !wanted.contains(own->first) && !holds_any(own->first, resident)) {
      freed.emplace(own->first.size, own->second.backing);
      mappings_.erase(own);
    }
  }
  std::erase_if(reservations_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [range, name] : wanted) {
    if (const auto fitting = freed.find(range.size);
        fitting != freed.end() && !mappings_.contains(range)) {
      map(range, freed.extract(fitting).mapped(), name);
    }
  }
  // Release the unused memory before allocating more, in case both do not fit.
  freed.clear();
  for (const auto& [range, name] : wanted) {
    if (!mappings_.contains(range)) {
      map(range, create(range.size, name), name);
    }
  }
}

void BufferSpace::trim(const Residence& residence) {
  std::erase_if(mappings_, [&](const auto& mapping) {
    return mapping.first.size > largest_idle_mapping &&
           !holds_any(mapping.first, residence.resident) &&
           !holds_any(mapping.first, residence.staying);
  });
}

std::shared_ptr<BufferSpace::Reservation> BufferSpace::reserve(AddressRange range) {
  const Address start = range.begin / reservation_unit * reservation_unit;
  const std::uint64_t units = (range.end() - start + reservation_unit - 1) / reservation_unit;
  const AddressRange whole{start, units * reservation_unit};
  std::shared_ptr<Reservation> reservation = reservations_[whole].lock();
  if (!reservation) {
    reservations_[whole] = reservation = std::make_shared<Reservation>(driver_, whole);
  }
  return reservation;
}

AddressRange BufferSpace::guarded(AddressRange buffer) const {
  const Address start = (buffer.begin - least_guard_bytes) / granule_ * granule_;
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

void BufferSpace::map(AddressRange range, const std::shared_ptr<Backing>& backing,
                      const std::string& name) {
  const std::shared_ptr<Reservation> addresses = reserve(range);
  driver_.check(driver_.cuMemMap(range.begin, range.size, 0, backing->handle(), 0),
                fmt::format("cuMemMap for buffer `{}`", name));
  mappings_.try_emplace(range, driver_, range, backing, addresses);

  const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  driver_.check(driver_.cuMemSetAccess(range.begin, range.size, &access, 1),
                fmt::format("cuMemSetAccess for buffer `{}`", name));
}

Copier::Copier(const Driver& driver) : driver_(driver) {
  void* pinned = nullptr;
  driver.check(driver.cuMemAllocHost(&pinned, window_bytes), "cuMemAllocHost");
  window_ = {static_cast<std::uint8_t*>(pinned), window_bytes};
}

void Copier::upload(Address address, const Contents& contents, AddressRange whole,
                    const std::optional<Contents>& held) {
  if (held && held->size() == contents.size()) {
    if (const std::vector<std::size_t> changed = contents.differing_chunks(*held);
        changed.size() <= contents.chunks().size()) {
      upload_chunks(address, contents, changed);
      return;
    }
  }
  driver_.check(driver_.cuMemsetD8(whole.begin, poison_byte, whole.size), "cuMemsetD8");
  upload_chunks(address, contents,
                contents.differing_chunks(Contents(contents.size(), poison_byte)));
}

void Copier::upload_chunks(Address address, const Contents& contents,
                           const std::vector<std::size_t>& indices) {
  // Adjacent chunks are copied in one call.
  AddressRange waiting{address, 0};
  const auto flush = [&] {
    if (waiting.size > 0) {
      driver_.check(driver_.cuMemcpyHtoD(waiting.begin, window_.data(), waiting.size),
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
    const std::size_t size = std::min(after.size() - done, window_.size());
    driver_.check(driver_.cuMemcpyDtoH(window_.data(), address + done, size), "cuMemcpyDtoH");
    after.write(done, window_.first(size));
  }
  return after;
}

}  // namespace warpdiff::detail::device
