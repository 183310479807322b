#pragma once
#pragma GCC system_header

// Cooperative groups, CUB, libcu++ and cuRAND run as the toolkit wrote them, and this folder has
// the few PTX instructions that they are built on.
//
// The compile step turns `atom.add.acquire.gpu.u32 d, [a], b` in a system header into
// ptx_atom_add<Form<...>>(d, a, b), if a function of that name has the right number of parameters.
// So to support an instruction, write its function. ptx_register_x() reads the special register %x.

#include "../runtime_calls.hpp"
#include "../support.hpp"

namespace warpdiff::detail::instructions {

/// The bits of an operand of any type.
using Register = std::uint64_t;

/// An instruction's modifiers. An access is strong if it states a scope.
template <class T, MemoryOrder Order, Scope StatedScope, bool IsStrong>
struct Form {
  using Type = T;
  static constexpr MemoryOrder order = Order;
  static constexpr Scope scope = StatedScope;
  static constexpr bool is_strong = IsStrong;
  static constexpr unsigned bits = 8 * sizeof(T);
};

template <class T>
WARPDIFF_DETAIL_INLINE Register to_register(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Register>(value);
  } else {
    return detail::to_bits(value);
  }
}

template <class T>
WARPDIFF_DETAIL_INLINE void assign(T& variable, Register bits) {
  variable = from_bits<std::remove_cv_t<T>>(bits);
}

/// Converts an operand's bits to the instruction's type.
template <class F>
WARPDIFF_DETAIL_INLINE typename F::Type typed(Register bits) {
  return from_bits<typename F::Type>(bits);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mov(Register& d, Register a) {
  d = a;
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mov_pack(Register& d, Register low, Register high) {
  constexpr unsigned half = F::bits / 2;
  d = high << half | (low & ((Register{1} << half) - 1));
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mov_unpack(Register& low, Register& high, Register a) {
  low = a;
  high = a >> F::bits / 2;
}

WARPDIFF_DETAIL_INLINE Register ptx_register_laneid() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

WARPDIFF_DETAIL_INLINE Register ptx_register_lanemask_eq() {
  return Register{1} << ptx_register_laneid();
}

WARPDIFF_DETAIL_INLINE Register ptx_register_lanemask_lt() {
  return ptx_register_lanemask_eq() - 1;
}

WARPDIFF_DETAIL_INLINE Register ptx_register_lanemask_le() {
  return 2 * ptx_register_lanemask_eq() - 1;
}

WARPDIFF_DETAIL_INLINE Register ptx_register_lanemask_gt() {
  return ~ptx_register_lanemask_le();
}

WARPDIFF_DETAIL_INLINE Register ptx_register_lanemask_ge() {
  return ~ptx_register_lanemask_lt();
}

WARPDIFF_DETAIL_INLINE Register ptx_register_globaltimer() {
  return read_clock();
}

// The driver passes the address of a cooperative launch's workspace in these two registers.

WARPDIFF_DETAIL_INLINE Register ptx_register_envreg1() {
  return to_register(grid_workspace()) >> 32;
}

WARPDIFF_DETAIL_INLINE Register ptx_register_envreg2() {
  return to_register(grid_workspace());
}

}  // namespace warpdiff::detail::instructions
