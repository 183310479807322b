#include "harness/context/memory/allocation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include <warpdiff/error.hpp>

#include "emu/engine/memory_object.hpp"
#include "harness/context/device_turn.hpp"

namespace warpdiff::detail {
namespace {

/// Wide slots are left to large buffers once only this many are free.
constexpr std::size_t spare_wide_slots = 16;

std::atomic<std::uint64_t> next_serial = 1;

/// Who has, or last had, each slot of the address space. The emulator's workers ask too.
class Slots {
 public:
  static Slots& instance() {
    static auto& slots = *new Slots;
    return slots;
  }

  /// Takes the slot that has been free the longest, so a dangling pointer dangles for long.
  std::size_t take(Allocation& allocation) {
    const std::scoped_lock lock(mutex_);
    const bool fits_narrow =
        allocation.bytes.size() <= address_space::capacity(address_space::wide_slots);
    // A variable never gives its slot back.
    const bool spares_wide =
        free_wide_.size() <= spare_wide_slots || allocation.owner == variables_owner;
    std::deque<std::size_t>& free = fits_narrow && spares_wide ? free_narrow_ : free_wide_;
    if (free.empty()) {
      throw Error(fmt::format("warpdiff: buffer `{}` cannot be made: too many {}buffers are alive",
                              allocation.name, fits_narrow ? "" : "large "));
    }
    const std::size_t slot = free.front();
    free.pop_front();
    tenants_[slot] = {&allocation};
    live_[{allocation.owner, allocation.serial}] = &allocation;
    return slot;
  }

  void release(std::size_t slot) {
    const std::scoped_lock lock(mutex_);
    const Allocation& allocation = *tenants_.at(slot).allocation;
    if (allocation.view) {
      views_.erase(allocation.view->range().begin);
    }
    live_.erase({allocation.owner, allocation.serial});
    tenants_[slot] = {.epitaph = fmt::format("`{}`, which {}", allocation.name, allocation.fate)};
    (slot < address_space::wide_slots ? free_wide_ : free_narrow_).push_back(slot);
  }

  std::vector<Allocation*> owned_by(HarnessId owner, std::size_t most) {
    const std::scoped_lock lock(mutex_);
    std::vector<Allocation*> owned;
    const auto end = live_.upper_bound({owner, UINT64_MAX});
    for (auto at = live_.lower_bound({owner, 0}); at != end && owned.size() < most; ++at) {
      owned.push_back(at->second);
    }
    return owned;
  }

  bool has_common() {
    const std::scoped_lock lock(mutex_);
    return !live_.empty() && live_.rbegin()->second->is_common();
  }

  void add_view(const Allocation& allocation) {
    const std::scoped_lock lock(mutex_);
    views_[allocation.view->range().begin] = &allocation;
  }

  Address device_address(Address address) {
    const std::scoped_lock lock(mutex_);
    const auto above = views_.upper_bound(address);
    if (above == views_.begin()) {
      return address;
    }
    const auto& [begin, allocation] = *std::prev(above);
    return allocation->view->range().contains(address) ? allocation->address + (address - begin)
                                                       : address;
  }

  struct Tenant {
    /// Null once it has been released.
    Allocation* allocation = nullptr;
    /// From then on, its name and its fate.
    std::string epitaph;
  };

  Tenant tenant_at(Address address) {
    if (!address_space::contains(address)) {
      return {};
    }
    const std::scoped_lock lock(mutex_);
    const auto found = tenants_.find(address_space::slot_of(address));
    return found == tenants_.end() ? Tenant{} : found->second;
  }

 private:
  Slots() {
    for (std::size_t slot = 0; slot < address_space::slot_count; ++slot) {
      (slot < address_space::wide_slots ? free_wide_ : free_narrow_).push_back(slot);
    }
  }

  std::mutex mutex_;
  std::deque<std::size_t> free_wide_;
  std::deque<std::size_t> free_narrow_;
  std::map<std::size_t, Tenant> tenants_;
  /// By owner, then serial.
  std::map<std::pair<HarnessId, std::uint64_t>, Allocation*> live_;
  /// Those that are shown in the program's own memory, by where that begins.
  std::map<Address, const Allocation*> views_;
};

std::size_t checked_bytes(const std::string& name, std::size_t count, std::size_t element_bytes) {
  constexpr std::uint64_t most = address_space::capacity(0);
  if (count > most / element_bytes) {
    throw Error(fmt::format(
        "warpdiff: buffer `{}` is too large: {} elements of {} bytes are over the limit of {} GiB",
        name, count, element_bytes, most >> 30));
  }
  return count * element_bytes;
}

/// The whole chunks share their storage, so that clearing a huge buffer takes no memory.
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
      serial(next_serial++),
      name(std::move(buffer_name)),
      count(element_count),
      type(element_type),
      bytes(checked_bytes(name, count, type.size), poison_byte),
      defined(bytes.size(), 0) {
  const auto turn = device_turn();
  address = address_space::buffer_address(Slots::instance().take(*this));
}

Allocation::~Allocation() {
  const auto turn = device_turn();
  Slots::instance().release(address_space::slot_of(address));
}

std::int64_t Allocation::element_at(Address place) const {
  const MemoryObject area{.element_bytes = element_bytes()};
  return area.element_at(static_cast<std::int64_t>(place - address));
}

void Allocation::show_at(AddressRange memory) {
  view.emplace(memory);
  Slots::instance().add_view(*this);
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
    std::memset(pointer_at(view->range().begin + offset), value, length);
  } else {
    fill_contents(bytes, offset, length, value);
    fill_contents(defined, offset, length, 1);
  }
}

std::vector<Allocation*> allocations_of(HarnessId owner, std::size_t most) {
  return Slots::instance().owned_by(owner, most);
}

Allocation* allocation_at(Address address) {
  return Slots::instance().tenant_at(address).allocation;
}

bool has_common_allocations() {
  return Slots::instance().has_common();
}

Address device_address(Address address) {
  return Slots::instance().device_address(address);
}

std::string slot_history(Address address, HarnessId asker) {
  const Slots::Tenant tenant = Slots::instance().tenant_at(address);
  const Allocation* const buffer = tenant.allocation;
  if (buffer == nullptr) {
    return tenant.epitaph;
  }
  return fmt::format("`{}`, which {}", buffer->name,
                     buffer->is_common() || buffer->owner == asker
                         ? "none of the kernel's pointers leads to"
                         : "belongs to another Harness");
}

// TRANSITIONAL: goes when slots keep typed data.
std::optional<fact::UnusableBuffer> unusable_buffer_at(Address address, HarnessId asker) {
  using enum fact::UnusableBuffer::Reason;
  const std::string text = slot_history(address, asker);
  for (const auto reason : {released, freed, freed_by_reset, not_reachable, of_other_harness}) {
    fact::UnusableBuffer buffer{text.substr(text.empty() ? 0 : 1, text.rfind("`, which") - 1),
                                reason};
    if (const std::string start = buffer.words().message; text.starts_with(start)) {
      buffer.freed_at = text.substr(start.size());
      return buffer;
    }
  }
  return std::nullopt;
}

}  // namespace warpdiff::detail
