#pragma once

#include <span>
#include <string>

#include "core/model/image.hpp"
#include "harness/context/memory/allocation.hpp"

namespace warpdiff::detail::harness {

/// A pointer into a buffer.
struct TypedPointer {
  Address address = 0;
  bool to_const = false;
  /// Null if the type that it points to is void or unknown.
  const Layout* pointee = nullptr;
};

/// Null if the build describes no element type of that name.
const ElementDescription* find_element(const Build& build, const std::string& name);

/// Looks up an element type in the source that made the buffer, and then in the kernel's source.
/// Returns null if neither source describes the type.
const ElementDescription* describe_element(const ElementType& type, const Build& build);

/// Chooses the element type that a buffer is compared as. That is the allocation's type, except for
/// the runtime API's memory, where the type of a kernel's pointer wins if it is more specific.
Layout choose_element(Allocation& buffer, std::span<const TypedPointer> pointers,
                      const Build& build);

}  // namespace warpdiff::detail::harness
