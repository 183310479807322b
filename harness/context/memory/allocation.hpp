#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <warpdiff/compare.hpp>
#include <warpdiff/detail/kernel.hpp>

#include "core/findings/facts/host.hpp"
#include "core/findings/facts/outputs.hpp"
#include "core/model/contents.hpp"
#include "core/model/layout.hpp"
#include "harness/context/memory/host_view.hpp"
#include "harness/order/history.hpp"

namespace warpdiff::detail::harness {

/// Identifies a harness. No value is used twice.
using HarnessId = std::uint64_t;

// These two stand for the owner of memory that belongs to no harness, and that every harness may
// use: the runtime API's allocations, and the device variables that host code has used.
inline constexpr HarnessId runtime_owner = UINT64_MAX;
inline constexpr HarnessId variables_owner = UINT64_MAX - 1;

/// The element type of memory that was allocated without a type.
inline constexpr ElementType raw_bytes{1, ElementType::Category::other, nullptr, nullptr};

/// Where a buffer's bytes lie, for the purpose of finding races between commands.
struct MemoryPlace {
  MemoryId memory = 0;
  /// Not 0 for a piece of a pool.
  std::uint64_t offset = 0;
};

/// A buffer of device memory, as it is stored between launches.
struct Allocation {
  /// Throws Error if the buffer is too large.
  Allocation(HarnessId harness, std::string buffer_name, std::size_t element_count,
             const ElementType& element_type);

  [[nodiscard]] bool belongs_to_process() const { return owner >= variables_owner; }
  [[nodiscard]] std::size_t element_bytes() const { return seen_as ? seen_as->size : type.size; }
  /// Whether neither the allocation nor any kernel has declared the type of its elements.
  [[nodiscard]] bool is_untyped() const {
    return seen_as ? !is_declared(*seen_as)
                   : type.size == 1 && type.category == ElementType::Category::other;
  }
  /// The index of the element at an address. The address may lie outside the buffer.
  [[nodiscard]] std::int64_t element_at(Address byte) const;

  /// A touch of the whole buffer.
  [[nodiscard]] Touch touch(emu::Use use) const {
    return {place.memory, place.offset, place.offset + bytes.size(), use};
  }

  // read, write and fill use the host view if there is one. `flags` has a `defined` flag per byte.
  void read(std::size_t offset, std::span<std::uint8_t> values,
            std::span<std::uint8_t> flags) const;
  void write(std::size_t offset, ByteView values, ByteView flags);
  void fill(std::size_t offset, std::size_t length, std::uint8_t value);

  const HarnessId owner;
  const std::string name;
  const std::size_t count;
  const ElementType type;
  /// For memory from the runtime API, the line that allocated it: "app.cu:12", or "app.cu:12#2" for
  /// a further one. It is the `name` too, if the pointer's own name is unknown.
  std::string line;
  /// AllocationTable::add sets the address and the serial number, which rises with each buffer.
  Address address = 0;
  std::uint64_t serial = 0;
  /// By default, the memory is the serial number.
  MemoryPlace place;
  /// For a piece of a pool: the pool's serial number, and the piece's address in it.
  std::optional<std::pair<std::uint64_t, Address>> piece_of;
  /// A library call that was left out may have written it, or memory that it was computed from.
  bool is_unknown = false;
  Contents bytes;
  /// One flag for each byte: 1 if the byte has been given a value, else 0.
  Contents defined;
  // What the test has set with Buffer::compare, reference, partial and reshape.
  Rule rule;
  HostReference reference;
  bool partial = false;
  std::vector<std::size_t> shape{count};
  /// The element type that the latest kernel used for the buffer. If set, it overrides `type`.
  std::optional<Layout> seen_as;
  /// Set if the launch that first wrote the buffer was one block short of filling it.
  std::optional<fact::GridTooSmall> short_grid;
  /// Set if host code may touch the buffer. Between launches the view then holds the buffer's
  /// contents, and `bytes` and `defined` are out of date.
  std::optional<HostView> view;
};

/// Gives each live Allocation a slot of the address space, and remembers what each free slot held.
class AllocationTable {
 public:
  AllocationTable();

  /// Takes the slot that has been free the longest, so that a dangling pointer stays recognisable.
  /// Throws Error if no slot is free.
  void add(Allocation& buffer);
  /// `freed_at` is the file and line of the call that freed the buffer, if a call did.
  void remove(const Allocation& buffer, fact::UnusableBuffer::Reason reason,
              const std::string& freed_at = {});
  /// Makes some of the program's own memory the buffer's host view.
  void set_view(Allocation& buffer, AddressRange memory, bool has_own_pages);

  /// A harness's oldest live buffers, up to `most` of them.
  [[nodiscard]] std::vector<Allocation*> owned_by(HarnessId owner, std::size_t most) const;
  /// The live buffer with this serial number, or null.
  [[nodiscard]] Allocation* with_serial(std::uint64_t serial) const;
  [[nodiscard]] std::vector<Allocation*> with_views() const;
  /// The buffer whose PageGuard may protect a host address, or null.
  [[nodiscard]] const Allocation* with_guarded_page(Address address) const;
  /// Whether a buffer that was given to set_view() has any of these bytes of host memory.
  [[nodiscard]] bool has_view_in(AddressRange memory) const;
  /// Whether any live buffer belongs to the process and not to a harness.
  [[nodiscard]] bool has_process_memory() const;
  /// The live buffer whose slot holds a device address, or null.
  [[nodiscard]] Allocation* in_slot_of(Address address) const;
  /// The live buffer whose own bytes a host or device pointer points to, or null.
  [[nodiscard]] Allocation* holding(const void* pointer) const;
  /// Translates an address in a view that set_view() made. Any other address is returned unchanged.
  [[nodiscard]] Address device_address(Address address) const;
  /// Explains a stray address in a launch of the harness `user`: the buffer there was freed, or was
  /// not given to the launch. Absent if the slot never held a buffer. This call is thread-safe.
  [[nodiscard]] std::optional<fact::UnusableBuffer> history(Address address,
                                                            HarnessId user = runtime_owner) const;

 private:
  struct Slot {
    /// Null once the buffer has been removed. `former` then describes that buffer.
    Allocation* buffer = nullptr;
    fact::UnusableBuffer former;
  };

  /// Null for a slot that has never been used, and for an address outside the address space.
  [[nodiscard]] const Slot* slot_at(Address address) const;
  std::deque<std::size_t>& free_list_of(std::size_t slot);

  std::deque<std::size_t> free_wide_;
  std::deque<std::size_t> free_narrow_;
  /// The small slots that have been freed, and how many have ever been used.
  std::deque<std::size_t> free_small_;
  std::size_t used_small_ = 0;
  std::map<std::size_t, Slot> slots_;
  std::uint64_t last_serial_ = 0;
  /// The key is a buffer's owner and its serial number.
  std::map<std::pair<HarnessId, std::uint64_t>, Allocation*> live_;
  std::map<std::uint64_t, Allocation*> by_serial_;
  /// The buffers that were given to set_view(), by the start of their views.
  std::map<Address, const Allocation*> views_;
};

}  // namespace warpdiff::detail::harness
