#pragma once
#pragma GCC system_header

// Atomic functions, each at device, block and system scope. All are relaxed, as in CUDA.

#include "runtime_calls.hpp"
#include "support.hpp"

namespace warpdiff::detail::atomics {

// Each of these computes the value that an atomic stores, from the old value and the operand.

template <class T>
WARPDIFF_DETAIL_INLINE T add(T old, T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(to_bits(old) + to_bits(value));
  } else {
    return with_gpu_nan(old + value);
  }
}

WARPDIFF_DETAIL_OPERATION(subtract(T old, T value), static_cast<T>(to_bits(old) - to_bits(value)))
WARPDIFF_DETAIL_OPERATION(exchange(T /*old*/, T value), value)
WARPDIFF_DETAIL_OPERATION(minimum(T old, T value), value < old ? value : old)
WARPDIFF_DETAIL_OPERATION(maximum(T old, T value), value > old ? value : old)
WARPDIFF_DETAIL_OPERATION(increment(T old, T limit), old >= limit ? 0 : old + 1)
WARPDIFF_DETAIL_OPERATION(decrement(T old, T limit), old == 0 || old > limit ? limit : old - 1)
WARPDIFF_DETAIL_OPERATION(bitwise_and(T old, T value), (old & value))
WARPDIFF_DETAIL_OPERATION(bitwise_or(T old, T value), old | value)
WARPDIFF_DETAIL_OPERATION(bitwise_xor(T old, T value), old ^ value)

WARPDIFF_DETAIL_INLINE float flush_subnormal(float value) {
  const std::uint32_t bits = to_bits(value);
  return (bits & 0x7f800000) == 0 ? from_bits<float>(bits & 0x80000000) : value;
}

WARPDIFF_DETAIL_INLINE float add_flushing(float old, float value) {
  return flush_subnormal(add(flush_subnormal(old), flush_subnormal(value)));
}

/// Wraps one of the operations above as an AtomicUpdate. `flatten` keeps its operands in registers.
template <class T, T (*Operation)(T, T)>
__attribute__((flatten)) std::uint64_t update_bits(std::uint64_t old, std::uint64_t value,
                                                   std::uint64_t /*unused*/) {
  return detail::to_bits(Operation(from_bits<T>(old), from_bits<T>(value)));
}

inline std::uint64_t swap_if_equal(std::uint64_t old, std::uint64_t expected, std::uint64_t value) {
  return old == expected ? value : old;
}

template <class T, T (*Operation)(T, T)>
WARPDIFF_DETAIL_INLINE T update(T* address, T value, Scope scope) {
  constexpr bool is_exchange = std::is_same_v<std::integral_constant<T (*)(T, T), Operation>,
                                              std::integral_constant<T (*)(T, T), exchange<T>>>;
  return from_bits<T>(atomic_operation(
      address, {AtomicKind::update, sizeof(T), scope, MemoryOrder::relaxed, is_exchange},
      &update_bits<T, Operation>, detail::to_bits(value), 0));
}

template <class T>
WARPDIFF_DETAIL_INLINE T compare_exchange(T* address, T expected, T value, Scope scope) {
  return from_bits<T>(atomic_operation(
      address, {AtomicKind::compare_exchange, sizeof(T), scope, MemoryOrder::relaxed},
      &swap_if_equal, to_bits(expected), to_bits(value)));
}

/// The hardware's adder for global memory flushes subnormals; the one for shared memory does not.
WARPDIFF_DETAIL_INLINE float add_floats(float* address, float value, Scope scope) {
  if (is_shared_address(address)) {
    return update<float, add<float>>(address, value, scope);
  }
  return update<float, add_flushing>(address, value, scope);
}

// An atomic on a vector is atomic only for each element.

WARPDIFF_DETAIL_INLINE float2 add_floats(float2* address, float2 value, Scope scope) {
  return {add_floats(&address->x, value.x, scope), add_floats(&address->y, value.y, scope)};
}

WARPDIFF_DETAIL_INLINE float4 add_floats(float4* address, float4 value, Scope scope) {
  return {add_floats(&address->x, value.x, scope), add_floats(&address->y, value.y, scope),
          add_floats(&address->z, value.z, scope), add_floats(&address->w, value.w, scope)};
}

}  // namespace warpdiff::detail::atomics

/// Expands DEFINE(function, scope, ...) for `name`, `name`_block and `name`_system.
#define WARPDIFF_DETAIL_AT_EACH_SCOPE(DEFINE, name, ...)            \
  DEFINE(name, warpdiff::detail::Scope::device, __VA_ARGS__)        \
  DEFINE(name##_block, warpdiff::detail::Scope::block, __VA_ARGS__) \
  DEFINE(name##_system, warpdiff::detail::Scope::system, __VA_ARGS__)

#define WARPDIFF_DETAIL_UPDATE(name, scope, T, operation)                    \
  WARPDIFF_DETAIL_INLINE T name(T* address, T value) {                       \
    namespace atomics = warpdiff::detail::atomics;                           \
    return atomics::update<T, atomics::operation<T>>(address, value, scope); \
  }

#define WARPDIFF_DETAIL_ADD_FLOATS(name, scope, T)                       \
  WARPDIFF_DETAIL_INLINE T name(T* address, T value) {                   \
    return warpdiff::detail::atomics::add_floats(address, value, scope); \
  }

#define WARPDIFF_DETAIL_COMPARE_EXCHANGE(name, scope, T)                                 \
  WARPDIFF_DETAIL_INLINE T name(T* address, T expected, T value) {                       \
    return warpdiff::detail::atomics::compare_exchange(address, expected, value, scope); \
  }

#define WARPDIFF_DETAIL_ATOMIC(name, T, operation) \
  WARPDIFF_DETAIL_AT_EACH_SCOPE(WARPDIFF_DETAIL_UPDATE, name, T, operation)

#define WARPDIFF_DETAIL_INTEGER_ATOMIC(name, operation) \
  WARPDIFF_DETAIL_ATOMIC(name, int, operation)          \
  WARPDIFF_DETAIL_ATOMIC(name, unsigned, operation)     \
  WARPDIFF_DETAIL_ATOMIC(name, long long, operation)    \
  WARPDIFF_DETAIL_ATOMIC(name, unsigned long long, operation)

WARPDIFF_DETAIL_ATOMIC(atomicAdd, int, add)
WARPDIFF_DETAIL_ATOMIC(atomicAdd, unsigned, add)
WARPDIFF_DETAIL_ATOMIC(atomicAdd, unsigned long long, add)
WARPDIFF_DETAIL_ATOMIC(atomicAdd, double, add)
WARPDIFF_DETAIL_AT_EACH_SCOPE(WARPDIFF_DETAIL_ADD_FLOATS, atomicAdd, float)
#if WARPDIFF_DETAIL_OFFERED_FROM(900)
WARPDIFF_DETAIL_AT_EACH_SCOPE(WARPDIFF_DETAIL_ADD_FLOATS, atomicAdd, float2)
WARPDIFF_DETAIL_AT_EACH_SCOPE(WARPDIFF_DETAIL_ADD_FLOATS, atomicAdd, float4)
#endif

WARPDIFF_DETAIL_ATOMIC(atomicSub, int, subtract)
WARPDIFF_DETAIL_ATOMIC(atomicSub, unsigned, subtract)
WARPDIFF_DETAIL_ATOMIC(atomicInc, unsigned, increment)
WARPDIFF_DETAIL_ATOMIC(atomicDec, unsigned, decrement)

WARPDIFF_DETAIL_ATOMIC(atomicExch, int, exchange)
WARPDIFF_DETAIL_ATOMIC(atomicExch, unsigned, exchange)
WARPDIFF_DETAIL_ATOMIC(atomicExch, unsigned long long, exchange)
WARPDIFF_DETAIL_ATOMIC(atomicExch, float, exchange)

WARPDIFF_DETAIL_INTEGER_ATOMIC(atomicMin, minimum)
WARPDIFF_DETAIL_INTEGER_ATOMIC(atomicMax, maximum)
WARPDIFF_DETAIL_INTEGER_ATOMIC(atomicAnd, bitwise_and)
WARPDIFF_DETAIL_INTEGER_ATOMIC(atomicOr, bitwise_or)
WARPDIFF_DETAIL_INTEGER_ATOMIC(atomicXor, bitwise_xor)

WARPDIFF_DETAIL_AT_EACH_SCOPE(WARPDIFF_DETAIL_COMPARE_EXCHANGE, atomicCAS, int)
WARPDIFF_DETAIL_AT_EACH_SCOPE(WARPDIFF_DETAIL_COMPARE_EXCHANGE, atomicCAS, unsigned)
WARPDIFF_DETAIL_AT_EACH_SCOPE(WARPDIFF_DETAIL_COMPARE_EXCHANGE, atomicCAS, unsigned long long)
WARPDIFF_DETAIL_COMPARE_EXCHANGE(atomicCAS, warpdiff::detail::Scope::device, unsigned short)
