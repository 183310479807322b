#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <warpdiff/compare.hpp>
#include <warpdiff/detail/kernel.hpp>

#include "core/findings/facts/kernel_memory.hpp"
#include "core/model/address_space.hpp"
#include "core/model/contents.hpp"
#include "core/model/layout.hpp"
#include "harness/context/memory/host_view.hpp"

namespace warpdiff::detail {

/// Tells harnesses apart, and is never used twice.
using HarnessId = std::uint64_t;

/// The owners of memory that belongs to no harness, and that all of them may use: what cudaMalloc
/// and its kin gave, and the device variables that host code has used.
inline constexpr HarnessId runtime_owner = UINT64_MAX;
inline constexpr HarnessId variables_owner = UINT64_MAX - 1;

/// The element type of memory that was allocated without one.
inline constexpr ElementType raw_bytes{1, ElementType::Category::other, nullptr, nullptr};

/// A buffer between launches. It holds a slot of the address space while it lives.
struct Allocation {
  /// Throws Error if the buffer is too large, or no slot is free.
  Allocation(HarnessId harness, std::string buffer_name, std::size_t element_count,
             const ElementType& element_type);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  [[nodiscard]] bool is_common() const { return owner >= variables_owner; }
  [[nodiscard]] std::size_t element_bytes() const { return seen_as ? seen_as->size : type.size; }
  /// The index of the element at an address, which may lie outside the buffer.
  [[nodiscard]] std::int64_t element_at(Address place) const;
  /// Makes memory of the program's the buffer's view.
  void show_at(AddressRange memory);

  /// These go to the view if there is one. `flags` is as Region::defined, and as long as `values`.
  void read(std::size_t offset, std::span<std::uint8_t> values,
            std::span<std::uint8_t> flags) const;
  void write(std::size_t offset, ByteView values, ByteView flags);
  void fill(std::size_t offset, std::size_t length, std::uint8_t value);

  const HarnessId owner;
  /// Rises with each buffer that the process makes.
  const std::uint64_t serial;
  const std::string name;
  const std::size_t count;
  const ElementType type;
  Contents bytes;
  /// As Region::defined.
  Contents defined;
  Address address = 0;
  Rule rule;
  /// Empty if the buffer has none.
  HostReference reference;
  bool partial = false;
  /// As Buffer::shape.
  std::vector<std::size_t> shape{count};
  /// What a dangling pointer is told of it.
  std::string fate = "has been released";
  /// The element type as the last kernel saw it, where that says more than `type`.
  std::optional<Layout> seen_as;
  /// For memory that host code may touch. Between launches it stands in for `bytes` and `defined`.
  std::optional<HostView> view;
};

/// The first of a harness's live buffers, in the order of their making.
std::vector<Allocation*> allocations_of(HarnessId owner, std::size_t most);
/// The live buffer whose slot holds an address, or null. It lives while device_turn() is held.
Allocation* allocation_at(Address address);
/// Whether any memory that belongs to no harness is alive.
bool has_common_allocations();
/// The buffer's own address for one in a view that lies elsewhere; any other stays as it is.
Address device_address(Address address);
/// As SlotHistory, in emu/checks/checks.hpp, for a launch of the harness `asker`.
std::string slot_history(Address address, HarnessId asker = runtime_owner);
std::optional<fact::UnusableBuffer> unusable_buffer_at(Address address, HarnessId asker);

}  // namespace warpdiff::detail
