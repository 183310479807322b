#pragma once
#pragma GCC system_header

// PTX's loads, stores, atomics and fences, with their scopes and orders.

#include "../atomics.hpp"
#include "registers.hpp"

namespace warpdiff::detail::instructions {

template <class F, bool IsExchange = false>
WARPDIFF_DETAIL_INLINE Register atomically(AtomicKind kind, Register address, AtomicUpdate update,
                                           Register first = 0, Register second = 0) {
  using Bits = Word<typename F::Type>;
  return to_register(typed<F>(atomic_operation(
      from_bits<void*>(address), {kind, sizeof(Bits), F::scope, F::order, IsExchange}, update,
      from_bits<Bits>(first), from_bits<Bits>(second))));
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_ld(Register& d, Register address) {
  if constexpr (F::is_strong) {
    d = atomically<F>(AtomicKind::load, address, nullptr);
  } else {
    d = to_register(*from_bits<const typename F::Type*>(address));
  }
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_st(Register address, Register a) {
  using T = typename F::Type;
  if constexpr (F::is_strong) {
    atomically<F>(AtomicKind::store, address, atomics::update_bits<T, atomics::exchange<T>>, a);
  } else {
    *from_bits<T*>(address) = typed<F>(a);
  }
}

/// A vector that is loaded or stored in one access.
template <class F, int Count>
struct alignas(Count * sizeof(typename F::Type)) Vector {
  WARPDIFF_DETAIL_INLINE static Vector& at(Register address) {
    if constexpr (F::is_strong) {
      reach_unsupported("an atomic access to a vector");
    }
    return *from_bits<Vector*>(address);
  }

  Word<typename F::Type> parts[Count];
};

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_ld_v2(Register& x, Register& y, Register address) {
  const auto vector = Vector<F, 2>::at(address);
  x = vector.parts[0];
  y = vector.parts[1];
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_ld_v4(Register& x, Register& y, Register& z, Register& w,
                                      Register address) {
  const auto vector = Vector<F, 4>::at(address);
  x = vector.parts[0];
  y = vector.parts[1];
  z = vector.parts[2];
  w = vector.parts[3];
}

template <class F, class Part = Word<typename F::Type>>
WARPDIFF_DETAIL_INLINE void ptx_st_v2(Register address, Register x, Register y) {
  const Vector<F, 2> vector{{Part(x), Part(y)}};
  Vector<F, 2>::at(address) = vector;
}

template <class F, class Part = Word<typename F::Type>>
WARPDIFF_DETAIL_INLINE void ptx_st_v4(Register address, Register x, Register y, Register z,
                                      Register w) {
  const Vector<F, 4> vector{{Part(x), Part(y), Part(z), Part(w)}};
  Vector<F, 4>::at(address) = vector;
}

/// Picks the addition that atomicAdd would use at this address.
template <class T>
WARPDIFF_DETAIL_INLINE AtomicUpdate adder_at(Register address) {
  if constexpr (std::is_same_v<T, float>) {
    if (!is_shared_address(from_bits<void*>(address))) {
      return atomics::update_bits<T, atomics::add_flushing>;
    }
  }
  return atomics::update_bits<T, atomics::add<T>>;
}

#define WARPDIFF_DETAIL_PTX_ATOMIC(name, ...)                                              \
  template <class F, class T = typename F::Type>                                           \
  WARPDIFF_DETAIL_INLINE void ptx_atom_##name(Register& d, Register address, Register b) { \
    d = atomically<F>(AtomicKind::update, address, __VA_ARGS__, b);                        \
  }                                                                                        \
  template <class F, class T = typename F::Type>                                           \
  WARPDIFF_DETAIL_INLINE void ptx_red_##name(Register address, Register b) {               \
    atomically<F>(AtomicKind::update, address, __VA_ARGS__, b);                            \
  }

WARPDIFF_DETAIL_PTX_ATOMIC(add, adder_at<T>(address))
WARPDIFF_DETAIL_PTX_ATOMIC(min, atomics::update_bits<T, atomics::minimum<T>>)
WARPDIFF_DETAIL_PTX_ATOMIC(max, atomics::update_bits<T, atomics::maximum<T>>)
WARPDIFF_DETAIL_PTX_ATOMIC(and, atomics::update_bits<T, atomics::bitwise_and<T>>)
WARPDIFF_DETAIL_PTX_ATOMIC(or, atomics::update_bits<T, atomics::bitwise_or<T>>)
WARPDIFF_DETAIL_PTX_ATOMIC(xor, atomics::update_bits<T, atomics::bitwise_xor<T>>)

template <class F, class T = typename F::Type>
WARPDIFF_DETAIL_INLINE void ptx_atom_exch(Register& d, Register address, Register b) {
  d = atomically<F, true>(AtomicKind::update, address,
                          atomics::update_bits<T, atomics::exchange<T>>, b);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_atom_cas(Register& d, Register address, Register expected,
                                         Register value) {
  d = atomically<F>(AtomicKind::compare_exchange, address, atomics::swap_if_equal, expected, value);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_fence() {
  memory_fence(F::scope);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_fence_sc() {
  memory_fence(F::scope);
}

}  // namespace warpdiff::detail::instructions
