#include "emu/ptx/device_heap.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "core/findings/phrases.hpp"

namespace warpdiff::detail::emu {
namespace {

/// The addresses that allocations may take, with the gaps between them.
constexpr std::size_t heap_span = std::size_t{1} << 34;
/// The least gap between two allocations.
constexpr std::size_t heap_gap = 256;
constexpr std::string_view heap_name = "device heap";
/// All allocations share this MemoryObject::identity, which no address equals.
constexpr Address heap_identity = 3;

/// The first of the heap's addresses, or 0 until a kernel uses the heap.
std::atomic<Address> heap_start = 0;

/// Returns the whole pages of a range to the system.
void discard_pages(AddressRange range) {
  const Address first = (range.begin + page_bytes - 1) / page_bytes * page_bytes;
  if (const Address end = range.end() / page_bytes * page_bytes; end > first) {
    madvise(pointer_at(first), end - first, MADV_DONTNEED);
  }
}

}  // namespace

DeviceHeap::~DeviceHeap() {
  if (is_open()) {
    discard_pages({heap_start, end_ + page_bytes});
  }
}

bool DeviceHeap::contains(Address address) {
  const Address start = heap_start.load(std::memory_order_relaxed);
  return start != 0 && address - start < heap_span;
}

std::unique_lock<std::mutex> DeviceHeap::open() {
  std::unique_lock lock(mutex_);
  if (is_open()) {
    return lock;
  }
  if (heap_start == 0) {
    heap_start = reserve_addresses(heap_span).begin;
    make_accessible({heap_start, heap_span});
  }
  defined_ = Mapping(heap_span);
  cells_ = Mapping(heap_span / word_size * sizeof(std::uint64_t));
  if (const KernelHeap* earlier = job_.heap.get()) {
    const bool starts_over = earlier->blocks.empty() && earlier->end > heap_span / 2;
    earlier_end_ = starts_over ? 0 : earlier->end;
    end_ = earlier_end_;
    const std::uint8_t fill = fill_.byte_for(heap_name);
    for (const auto& [offset, block] : earlier->blocks) {
      const MemoryObject& object = add(offset, block.bytes.size());
      std::ranges::transform(block.bytes, block.defined, pointer_at(object.begin),
                             [&](std::uint8_t byte, bool is_set) { return is_set ? byte : fill; });
      std::ranges::copy(block.defined, object.defined);
    }
  }
  return lock;
}

const MemoryObject& DeviceHeap::add(std::size_t offset, std::size_t bytes) {
  live_bytes_ += bytes;
  const Address address = heap_start + offset;
  return allocations_[address].object = {
             .begin = address,
             .size = bytes,
             .defined = defined_.data() + offset,
             .cells = pointer_at<std::uint64_t>(cells_.range().begin) + offset / word_size,
             .granule_shift = word_shift,
             .filter_mode = has_race_filter_ ? FilterMode::all : FilterMode::none,
             .identity = heap_identity,
             .name = heap_name};
}

std::optional<Address> DeviceHeap::allocate(std::size_t bytes, std::size_t alignment) {
  const std::unique_lock lock = open();
  const std::size_t unit = std::bit_ceil(std::clamp(alignment, heap_gap, page_bytes));
  const std::size_t offset = (end_ + heap_gap + unit - 1) / unit * unit;
  // A GPU's heap also holds its own records, so it is full no later than this.
  if (bytes > job_.heap_bytes || live_bytes_ + bytes > job_.heap_bytes) {
    return 0;
  }
  if (offset + bytes + page_bytes > heap_span) {
    return std::nullopt;
  }
  end_ = offset + bytes;
  const Address address = add(offset, bytes).begin;
  std::memset(pointer_at(address), fill_.byte_for(heap_name), bytes);
  return address;
}

std::optional<Fault> DeviceHeap::release(Address address, const PtxInstruction& call) {
  if (address == 0) {
    return std::nullopt;
  }
  const std::unique_lock lock = open();
  fact::BadFree bad{.call = "free", .name = std::string(heap_name)};
  Allocation* near = find(address);
  if (const std::optional<fact::UnusableBuffer> former = history_of(address)) {
    bad.reason = fact::BadFree::already_freed;
    bad.former = *former;
  } else if (near == nullptr) {
    bad.reason = fact::BadFree::not_from_device_heap;
  } else if (address != near->object.begin) {
    bad.reason = fact::BadFree::not_the_start;
    bad.element = static_cast<std::int64_t>(address - near->object.begin);
  } else {
    const ptx::SourceLocation* at = call.location;
    near->freed_at = at == nullptr
                         ? "an unknown line"
                         : fmt::format("{}:{}", base_name(ptx::unescaped_path(at->file)), at->line);
    live_bytes_ -= near->object.size;
    const MemoryObject& object = near->object;
    discard_pages({object.begin, object.size});
    discard_pages({address_of(object.defined), object.size});
    discard_pages({address_of(object.cells), object.size / word_size * sizeof *object.cells});
    return std::nullopt;
  }
  return bad;
}

DeviceHeap::Allocation* DeviceHeap::find(Address address) {
  const auto after = allocations_.upper_bound(address + heap_gap / 2);
  if (after == allocations_.begin()) {
    return nullptr;
  }
  Allocation& before = std::prev(after)->second;
  // The next allocation, which may be gone, started at least a gap later.
  return address < before.object.begin + before.object.size + heap_gap ? &before : nullptr;
}

std::optional<fact::UnusableBuffer> DeviceHeap::history_of(Address address) {
  const Allocation* near = find(address);
  const bool is_gone = near == nullptr && address - heap_start < earlier_end_;
  if (!is_gone && (near == nullptr || near->freed_at.empty())) {
    return std::nullopt;
  }
  return fact::UnusableBuffer{std::string(heap_name), fact::UnusableBuffer::Reason::freed,
                              is_gone ? "an earlier launch" : near->freed_at};
}

const MemoryObject* DeviceHeap::allocation_near(Address address) {
  if (!contains(address)) {
    return nullptr;
  }
  const std::unique_lock lock = open();
  const Allocation* allocation = find(address);
  return allocation != nullptr && allocation->freed_at.empty() ? &allocation->object : nullptr;
}

std::optional<Fault> DeviceHeap::stray_fault(const Attempt& attempt) {
  if (!contains(attempt.address)) {
    return std::nullopt;
  }
  const std::unique_lock lock = open();
  using Is = fact::InvalidPointer::Is;
  const std::optional<fact::UnusableBuffer> former = history_of(attempt.address);
  return former ? fault::BadPointer{attempt, Is::unusable_buffer, *former}
                : fault::BadPointer{attempt, Is::never_allocated};
}

std::shared_ptr<const KernelHeap> DeviceHeap::result() const {
  if (!is_open()) {
    return nullptr;
  }
  KernelHeap heap{.end = end_};
  for (const auto& [address, allocation] : allocations_) {
    if (const MemoryObject& object = allocation.object; allocation.freed_at.empty()) {
      heap.blocks[address - heap_start] = {{pointer_at(address), pointer_at(address + object.size)},
                                           {object.defined, object.defined + object.size}};
    }
  }
  heap.has_held_blocks = !heap.blocks.empty() || (job_.heap && job_.heap->has_held_blocks);
  return std::make_shared<const KernelHeap>(std::move(heap));
}

}  // namespace warpdiff::detail::emu
