#pragma once
#pragma GCC system_header

// Tells warpdiff the element type of an allocation. The compile step inserts these calls.

#include <type_traits>

#include <warpdiff/detail/kernel.hpp>

namespace warpdiff::detail {

/// Gives the type of the allocation whose address this thread is about to store at `target`.
void expect_allocation(const void* target, const ElementType& type);

template <class T, class = void>
inline constexpr bool is_element = false;

template <class T>
inline constexpr bool is_element<T, std::enable_if_t<std::is_object_v<T> && sizeof(T) != 0>> = true;

/// Returns `target`. The function is static because element_type, which it calls, is static.
template <class Target>
static Target note_allocated_type(Target target) {
  using Pointer = std::remove_pointer_t<Target>;
  using Element = std::remove_cv_t<std::remove_all_extents_t<std::remove_pointer_t<Pointer>>>;
  if constexpr (std::is_pointer_v<Pointer> && is_element<Element>) {
    expect_allocation(target, element_type<Element>());
  }
  return target;
}

}  // namespace warpdiff::detail
