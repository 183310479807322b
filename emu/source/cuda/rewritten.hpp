#pragma once
#pragma GCC system_header

// Declares what the compile step's rewritten code refers to. It is read after the prelude.

#include <type_traits>

#include "launches.hpp"
#include "ptx/accesses.hpp"
#include "ptx/arithmetic.hpp"
#include "ptx/asynchronous.hpp"
#include "runtime_calls.hpp"

namespace warpdiff::detail {

template <class T>
inline constexpr std::size_t static_shared_bytes = sizeof(T);

template <class T>
inline constexpr std::size_t static_shared_bytes<T[]> = 0;

/// Waits in a kernel until `is_over` holds. In host code it does nothing, and returns false.
template <class Test>
bool wait_without_clock(Test& is_over) {
  if (!is_local_address(__builtin_frame_address(0))) {
    return false;
  }
  while (!is_over()) {
    yield_thread();
  }
  return true;
}

/// Stands for a __shared__ variable of type T.
template <class T>
class SharedVariable {
 public:
  explicit constexpr SharedVariable(const char* name)
      : declaration_{name, static_shared_bytes<T>, sizeof(std::remove_all_extents_t<T>)} {}

  /// The running block's instance of the variable.
  __attribute__((always_inline)) T& get() const {
    return *static_cast<T*>(shared_address(&declaration_));
  }

 private:
  SharedDeclaration declaration_;
};

}  // namespace warpdiff::detail
