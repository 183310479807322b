#include "emu/ptx/device_heap.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "emu/engine/block.hpp"

namespace warpdiff::detail::emu {
namespace {

/// The addresses that one run's allocations may take, with the gaps between them.
constexpr std::size_t heap_bytes = std::size_t{1} << 34;
/// The least gap between two allocations.
constexpr std::size_t heap_gap = 256;
constexpr std::string_view heap_name = "device heap";
/// All allocations share this MemoryObject::identity, which no address equals.
constexpr Address heap_identity = 3;

}  // namespace

Address DeviceHeap::allocate(std::size_t bytes, std::size_t alignment, const Thread& thread,
                             const PtxInstruction& call) {
  const std::scoped_lock lock(mutex_);
  if (allocations_.empty()) {
    bytes_ = Mapping(heap_bytes);
    defined_ = Mapping(heap_bytes);
    cells_ = Mapping(heap_bytes / word_size * sizeof(std::uint64_t));
  }
  const std::size_t unit = std::bit_ceil(std::clamp(alignment, heap_gap, page_bytes));
  const std::size_t offset = (used_bytes_ + heap_gap + unit - 1) / unit * unit;
  if (bytes > heap_bytes / 16 || offset + bytes + heap_gap > heap_bytes) {
    return 0;
  }
  used_bytes_ = offset + bytes;
  const Address address = bytes_.range().begin + offset;
  std::memset(pointer_at(address), fill_.byte_for(heap_name), bytes);
  allocations_[address] = {
      .object = {.begin = address,
                 .size = bytes,
                 .defined = defined_.data() + offset,
                 .cells = pointer_at<std::uint64_t>(cells_.range().begin) + offset / word_size,
                 .granule_shift = word_shift,
                 .filter_mode = has_race_filter_ ? FilterMode::all : FilterMode::none,
                 .identity = heap_identity,
                 .name = heap_name},
      .maker = &thread,
      .site = call.site()};
  return address;
}

std::optional<Fault> DeviceHeap::release(Address address, const PtxInstruction& call) {
  if (address == 0) {
    return std::nullopt;
  }
  const std::scoped_lock lock(mutex_);
  const auto exact = allocations_.find(address);
  fact::BadFree bad{.call = "free", .name = std::string(heap_name)};
  if (exact == allocations_.end()) {
    const Allocation* near = find(address);
    bad.reason =
        near != nullptr ? fact::BadFree::not_the_start : fact::BadFree::not_from_device_heap;
    bad.element = near != nullptr ? static_cast<std::int64_t>(address - near->object.begin) : 0;
    return bad;
  }
  if (exact->second.freed) {
    bad.former = *exact->second.freed;
    return bad;
  }
  const ptx::SourceLocation* at = call.location;
  exact->second.freed = {bad.name, fact::UnusableBuffer::Reason::freed,
                         at == nullptr
                             ? "an unknown line"
                             : fmt::format("{}:{}", ptx::unescaped_path(at->file), at->line)};
  return std::nullopt;
}

const DeviceHeap::Allocation* DeviceHeap::find(Address address) const {
  if (!bytes_.range().contains(address)) {
    return nullptr;
  }
  const auto after = allocations_.upper_bound(address + heap_gap / 2);
  return after != allocations_.begin() ? &std::prev(after)->second : nullptr;
}

const MemoryObject* DeviceHeap::allocation_near(Address address) const {
  const std::scoped_lock lock(mutex_);
  const Allocation* allocation = find(address);
  return allocation != nullptr && !allocation->freed ? &allocation->object : nullptr;
}

std::optional<Fault> DeviceHeap::stray_fault(const Attempt& attempt) const {
  const std::scoped_lock lock(mutex_);
  const Allocation* allocation = find(attempt.address);
  if (allocation == nullptr || !allocation->freed) {
    return std::nullopt;
  }
  return fault::BadPointer{attempt, fact::InvalidPointer::Is::unusable_buffer, *allocation->freed};
}

Halt DeviceHeap::report_survivors() const {
  for (const auto& [address, allocation] : allocations_) {
    if (!allocation.freed) {
      allocation.maker->block->worker().notify(&Observer::on_fault, *allocation.maker,
                                               allocation.site,
                                               Fault(fault::Unsupported{Feature::lasting_heap}));
      return Halt::unsupported;
    }
  }
  return Halt::none;
}

}  // namespace warpdiff::detail::emu
