#pragma once

// How kernels and types are tied to the images that the compile step embeds in the program.
// The compile step reads a source three times, and defines one of these macros each time:
//   WARPDIFF_DETAIL_GPU_PASS    nvcc, device side only
//   WARPDIFF_DETAIL_IMAGE_PASS  the host compiler, for the instrumented emulator image
//   WARPDIFF_DETAIL_HOST_PASS   the host compiler, for the program itself
// If nvcc builds the source alone, it defines WARPDIFF_DETAIL_NVCC_BUILD, and on the host side
// WARPDIFF_DETAIL_HOST_PASS. WARPDIFF_DETAIL_IMAGE is always the name of the source's embedded
// image.

#include <cstddef>
#include <cstring>
#include <type_traits>
#include <typeinfo>
#include <utility>

#ifdef WARPDIFF_DETAIL_IMAGE
extern "C" const unsigned char WARPDIFF_DETAIL_IMAGE[];
#endif

namespace warpdiff::detail {

/// A kernel of any signature.
using KernelAddress = void (*)();
/// Calls a kernel with the arguments at the given addresses.
using Invoker = void (*)(KernelAddress, const void* const* arguments);

struct Argument {
  const void* value;
  std::size_t size;
};

/// A kernel and its arguments, with the types erased.
struct KernelCall {
  KernelAddress kernel;
  Invoker invoke;
  const Argument* arguments;
  std::size_t argument_count;
};

template <class T>
struct WithoutRestrict {
  using Type = T;
};

template <class T>
struct WithoutRestrict<T* __restrict__> {
  using Type = T*;
};

/// A parameter's type without __restrict__, which GCC would keep in deduction. Using it also keeps
/// the parameter out of template argument deduction.
template <class T>
using Plain = typename WithoutRestrict<T>::Type;

/// The x86-64 ABI passes a parameter that has a destructor by address. This stands in for such a
/// parameter, since a GPU thread gets a copy of its bytes and runs neither its copy constructor nor
/// its destructor.
template <class T>
struct alignas(T) ByteCopy {
  explicit ByteCopy(const void* value) { std::memcpy(bytes, value, sizeof bytes); }
  ByteCopy(const ByteCopy&) = delete;

  unsigned char bytes[sizeof(T)];
};

template <class T>
using Passed = std::conditional_t<std::is_trivially_destructible_v<T>, T, ByteCopy<T>>;

template <class T>
Passed<T> passed(const void* value) {
  if constexpr (std::is_trivially_destructible_v<T>) {
    return *static_cast<const T*>(value);
  } else {
    return ByteCopy<T>(value);
  }
}

template <class... Parameters, std::size_t... Index>
void invoke_indexed(KernelAddress kernel, [[maybe_unused]] const void* const* arguments,
                    std::index_sequence<Index...> /*indices*/) {
  reinterpret_cast<void (*)(Passed<Parameters>...)>(kernel)(
      passed<Parameters>(arguments[Index])...);
}

template <class... Parameters>
void invoke(KernelAddress kernel, const void* const* arguments) {
  invoke_indexed<Parameters...>(kernel, arguments, std::index_sequence_for<Parameters...>{});
}

/// Forces g++ to emit debug information for T, in both the host program and the emulator image. The
/// name of the local struct that it returns identifies this instance, in the same way as for
/// kernels.
template <class T>
#ifdef WARPDIFF_DETAIL_IMAGE_PASS
__attribute__((used, retain))
#elif defined(WARPDIFF_DETAIL_HOST_PASS)
__attribute__((used))
#endif
const std::type_info&
type_anchor(T* /*described*/) {
  struct WarpdiffSelf {};
  return typeid(WarpdiffSelf);
}

/// What is known of a buffer's element type where the buffer is made.
struct ElementType {
  enum class Category { other, signed_integer, unsigned_integer, floating_point, pointer };

  std::size_t size;
  Category category;
  const std::type_info* anchor;
  /// Null in a source that the compile step did not see.
  const unsigned char* image;
};

/// Static, because its result depends on the source file that calls it.
template <class T>
static ElementType element_type() {
  ElementType type{sizeof(T), ElementType::Category::other, &type_anchor<T>(nullptr), nullptr};
  if constexpr (std::is_floating_point_v<T>) {
    type.category = ElementType::Category::floating_point;
  } else if constexpr (std::is_integral_v<T>) {
    type.category = std::is_signed_v<T> ? ElementType::Category::signed_integer
                                        : ElementType::Category::unsigned_integer;
  } else if constexpr (std::is_pointer_v<T>) {
    type.category = ElementType::Category::pointer;
  }
#ifdef WARPDIFF_DETAIL_IMAGE
  type.image = WARPDIFF_DETAIL_IMAGE;
#endif
  return type;
}

}  // namespace warpdiff::detail
