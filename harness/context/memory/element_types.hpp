#pragma once

#include <span>

#include "core/model/image.hpp"
#include "harness/context/memory/allocation.hpp"

// What a buffer's elements are taken to be.

namespace warpdiff::detail {

/// A pointer into a buffer.
struct Reference {
  Address address = 0;
  bool to_const = false;
  /// The type that it points to. Null if that is void or unknown.
  const Layout* pointee = nullptr;
};

/// From the source that made the buffer, else from the kernel's. Null if neither describes it.
const ElementDescription* describe_element(const ElementType& type, const Build& build);

/// As Reference::pointee, for one of the fields of `holder`.
const Layout* describe_pointee(const Layout& holder, const Field& pointer, const Build& build);

/// The type that the buffer was allocated with. For the runtime API's memory, the type of a pointer
/// by which a kernel reaches it takes that one's place where it says more, and is remembered.
Layout choose_element(Allocation& buffer, std::span<const Reference> references,
                      const Build& build);

}  // namespace warpdiff::detail
