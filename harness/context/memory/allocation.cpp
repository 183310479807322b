#include "harness/context/memory/allocation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include <warpdiff/error.hpp>

#include "emu/engine/memory_object.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The last few free wide slots are kept for buffers that are too large for a narrow slot.
constexpr std::size_t spare_wide_slots = 16;
/// Likewise for narrow slots, and buffers that are too large for a small one.
constexpr std::size_t spare_narrow_slots = 1024;

/// The small slots are first used in a scattered order, so that a far overrun seldom meets a
/// buffer.
std::size_t small_slot(std::size_t turn) {
  constexpr std::size_t count = address_space::slot_count - address_space::first_small_slot;
  constexpr std::size_t golden_stride = count * 618034 / 1000000 | 1;
  return address_space::first_small_slot + turn * golden_stride % count;
}

std::size_t checked_bytes(const std::string& name, std::size_t count, std::size_t element_bytes) {
  constexpr std::uint64_t most = address_space::capacity(0);
  if (count > most / element_bytes) {
    throw Error(fmt::format(
        "warpdiff: buffer `{}` is too large: {} elements of {} bytes are over the limit of {} GiB",
        name, count, element_bytes, most >> 30));
  }
  return count * element_bytes;
}

/// All the chunks that are filled entirely share one copy, so clearing a huge buffer is cheap.
void fill_contents(Contents& contents, std::size_t offset, std::size_t length, std::uint8_t value) {
  const Bytes values(std::min(length, Contents::chunk_bytes), value);
  std::optional<Contents::Chunk> whole;
  for (const std::size_t end = offset + length; offset < end;) {
    const std::size_t chunk = offset / Contents::chunk_bytes;
    const std::size_t piece = std::min(end, (chunk + 1) * Contents::chunk_bytes) - offset;
    if (piece == Contents::chunk_bytes) {
      whole = whole ? *whole : contents.chunk_for(chunk, values);
      contents.put_chunk(chunk, *whole);
    } else {
      contents.write(offset, {values.data(), piece});
    }
    offset += piece;
  }
}

}  // namespace

Allocation::Allocation(HarnessId harness, std::string buffer_name, std::size_t element_count,
                       const ElementType& element_type)
    : owner(harness),
      name(std::move(buffer_name)),
      count(element_count),
      type(element_type),
      bytes(checked_bytes(name, count, type.size), poison_byte),
      defined(bytes.size(), 0) {}

std::int64_t Allocation::element_at(Address byte) const {
  const emu::MemoryObject object{.element_bytes = element_bytes()};
  return object.element_at(static_cast<std::int64_t>(byte - address));
}

void Allocation::read(std::size_t offset, std::span<std::uint8_t> values,
                      std::span<std::uint8_t> flags) const {
  if (view) {
    view->read(offset, values, flags);
  } else {
    bytes.read(offset, values);
    defined.read(offset, flags);
  }
}

void Allocation::write(std::size_t offset, ByteView values, ByteView flags) {
  if (view) {
    view->write(offset, values, flags);
  } else {
    bytes.write(offset, values);
    defined.write(offset, flags);
  }
}

void Allocation::fill(std::size_t offset, std::size_t length, std::uint8_t value) {
  if (view) {
    view->guard().open({view->range().begin + offset, length});
    std::memset(pointer_at(view->range().begin + offset), value, length);
  } else {
    fill_contents(bytes, offset, length, value);
    fill_contents(defined, offset, length, 1);
  }
}

AllocationTable::AllocationTable() {
  for (std::size_t slot = 0; slot < address_space::first_small_slot; ++slot) {
    free_list_of(slot).push_back(slot);
  }
}

void AllocationTable::add(Allocation& buffer) {
  const bool fits_narrow =
      buffer.bytes.size() <= address_space::capacity(address_space::wide_slots);
  // A variable never gives its slot back, so it should not take a wide one.
  const bool avoids_wide = free_wide_.size() <= spare_wide_slots || buffer.owner == variables_owner;
  const bool takes_small =
      avoids_wide && free_narrow_.size() <= spare_narrow_slots &&
      buffer.bytes.size() <= address_space::capacity(address_space::first_small_slot);
  if (takes_small && address_space::first_small_slot + used_small_ != address_space::slot_count) {
    free_small_.push_front(small_slot(used_small_++));
  }
  std::deque<std::size_t>& usual = fits_narrow && avoids_wide ? free_narrow_ : free_wide_;
  std::deque<std::size_t>& free = takes_small && !free_small_.empty() ? free_small_ : usual;
  if (free.empty()) {
    throw Error(fmt::format("warpdiff: buffer `{}` cannot be made: too many {}buffers are alive",
                            buffer.name, fits_narrow ? "" : "large "));
  }
  buffer.address = address_space::buffer_address(free.front());
  buffer.place.memory = buffer.serial = ++last_serial_;
  by_serial_[buffer.serial] = &buffer;
  slots_[free.front()] = {&buffer};
  live_[{buffer.owner, buffer.serial}] = &buffer;
  free.pop_front();
}

void AllocationTable::remove(const Allocation& buffer, fact::UnusableBuffer::Reason reason,
                             const std::string& freed_at) {
  if (buffer.view) {
    buffer.view->guard().open(buffer.view->range());
    views_.erase(buffer.view->range().begin);
  }
  by_serial_.erase(buffer.serial);
  live_.erase({buffer.owner, buffer.serial});
  const std::size_t slot = address_space::slot_of(buffer.address);
  slots_[slot] = {.former = {buffer.name, reason, freed_at}};
  free_list_of(slot).push_back(slot);
}

void AllocationTable::set_view(Allocation& buffer, AddressRange memory, bool has_own_pages) {
  buffer.view.emplace(memory, has_own_pages);
  views_[memory.begin] = &buffer;
}

std::vector<Allocation*> AllocationTable::owned_by(HarnessId owner, std::size_t most) const {
  std::vector<Allocation*> owned;
  const auto end = live_.upper_bound({owner, UINT64_MAX});
  for (auto at = live_.lower_bound({owner, 0}); at != end && owned.size() < most; ++at) {
    owned.push_back(at->second);
  }
  return owned;
}

Allocation* AllocationTable::with_serial(std::uint64_t serial) const {
  const auto found = by_serial_.find(serial);
  return found != by_serial_.end() ? found->second : nullptr;
}

std::vector<Allocation*> AllocationTable::with_views() const {
  std::vector<Allocation*> viewed;
  for (const auto& [serial, buffer] : by_serial_) {
    if (buffer->view) {
      viewed.push_back(buffer);
    }
  }
  return viewed;
}

const Allocation* AllocationTable::with_guarded_page(Address address) const {
  const auto above = views_.upper_bound(address);
  const Allocation* buffer = in_slot_of(address);
  buffer = buffer != nullptr || above == views_.begin() ? buffer : std::prev(above)->second;
  return buffer != nullptr && buffer->view && buffer->view->guard().covers(address) ? buffer
                                                                                    : nullptr;
}

bool AllocationTable::has_view_in(AddressRange memory) const {
  const auto above = views_.lower_bound(memory.end());
  return above != views_.begin() && std::prev(above)->second->view->range().end() > memory.begin;
}

bool AllocationTable::has_process_memory() const {
  return !live_.empty() && live_.rbegin()->second->belongs_to_process();
}

Allocation* AllocationTable::in_slot_of(Address address) const {
  const Slot* slot = slot_at(address);
  return slot != nullptr ? slot->buffer : nullptr;
}

Allocation* AllocationTable::holding(const void* pointer) const {
  const Address address = device_address(address_of(pointer));
  Allocation* buffer = in_slot_of(address);
  return buffer != nullptr && address - buffer->address < buffer->bytes.size() ? buffer : nullptr;
}

Address AllocationTable::device_address(Address address) const {
  const auto above = views_.upper_bound(address);
  if (above == views_.begin()) {
    return address;
  }
  const auto& [begin, buffer] = *std::prev(above);
  return buffer->view->range().contains(address) ? buffer->address + (address - begin) : address;
}

std::optional<fact::UnusableBuffer> AllocationTable::history(Address address,
                                                             HarnessId user) const {
  using Reason = fact::UnusableBuffer::Reason;
  const Slot* slot = slot_at(address);
  if (slot == nullptr) {
    return std::nullopt;
  }
  if (slot->buffer == nullptr) {
    return slot->former;
  }
  const bool may_use = slot->buffer->belongs_to_process() || slot->buffer->owner == user;
  return fact::UnusableBuffer{slot->buffer->name,
                              may_use ? Reason::not_reachable : Reason::of_other_harness};
}

const AllocationTable::Slot* AllocationTable::slot_at(Address address) const {
  const auto found = address_space::contains(address) ? slots_.find(address_space::slot_of(address))
                                                      : slots_.end();
  return found != slots_.end() ? &found->second : nullptr;
}

std::deque<std::size_t>& AllocationTable::free_list_of(std::size_t slot) {
  if (slot >= address_space::first_small_slot) {
    return free_small_;
  }
  return slot < address_space::wide_slots ? free_wide_ : free_narrow_;
}

}  // namespace warpdiff::detail::harness
