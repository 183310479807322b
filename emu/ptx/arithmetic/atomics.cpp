// What atom and red store.

#include <algorithm>

#include "emu/ptx/arithmetic/float_formats.hpp"
#include "emu/ptx/arithmetic/form.hpp"

namespace warpdiff::detail::emu {
namespace arithmetic::atomics {
namespace {

using std::uint64_t;

/// In the order of the modifiers in find_atomic_function.
enum class Update { add, min, max, inc, dec, bit_and, bit_or, bit_xor, exch, cas };

template <class T, Update Kind>
T updated_integer(T old, T value, T replacement) {
  switch (Kind) {
    case Update::add:
      return to_word(old) + to_word(value);
    case Update::min:
      return std::min(old, value);
    case Update::max:
      return std::max(old, value);
    case Update::inc:
      return old >= value ? 0 : old + 1;
    case Update::dec:
      return old == 0 || old > value ? value : to_word(old) - 1;
    case Update::bit_and:
      return old & value;
    case Update::bit_or:
      return old | value;
    case Update::bit_xor:
      return old ^ value;
    case Update::exch:
      return value;
    default:
      return old == value ? replacement : old;
  }
}

template <class T, Update Kind>
uint64_t update_integer(uint64_t old, uint64_t first, uint64_t second, bool /*is_shared*/) {
  return static_cast<std::make_unsigned_t<T>>(updated_integer<T, Kind>(old, first, second));
}

/// The hardware's adder for global memory flushes subnormals. The one for shared memory does not.
uint64_t add_float(uint64_t old, uint64_t first, uint64_t /*second*/, bool is_shared) {
  const auto read = [&](uint64_t word) { return flush_if(!is_shared, from_word<float>(word)); };
  return to_word(with_gpu_nan(flush_if(!is_shared, read(old) + read(first))));
}

/// The two adders also differ in which NaN they pass on, and in whether they make it quiet.
uint64_t add_double(uint64_t old, uint64_t first, uint64_t /*second*/, bool is_shared) {
  for (const uint64_t operand : {is_shared ? old : first, is_shared ? first : old}) {
    if (std::isnan(from_word<double>(operand))) {
      return is_shared ? operand | quiet_bit : operand;
    }
  }
  return to_word(from_word<double>(old) + from_word<double>(first));
}

template <Update Kind>
double updated_half(FloatMode /*mode*/, double old, double value) {
  return Kind == Update::add ? old + value : extreme<Kind == Update::max>(old, value);
}

template <Type Of, Update Kind>
uint64_t update_halves(uint64_t old, uint64_t first, uint64_t /*second*/, bool /*is_shared*/) {
  return on_elements<updated_half<Kind>>(FloatMode{.type = Of}, old, first);
}

template <class T>
AtomicFunction for_integers(unsigned update) {
  return [&]<std::size_t... Kinds>(std::index_sequence<Kinds...>) {
    return std::array{update_integer<T, static_cast<Update>(Kinds)>...}[update];
  }
  (std::make_index_sequence<static_cast<std::size_t>(Update::cas) + 1>());
}

template <Type Of>
AtomicFunction for_halves(unsigned update) {
  constexpr std::array functions{update_halves<Of, Update::add>, update_halves<Of, Update::min>,
                                 update_halves<Of, Update::max>};
  return update < functions.size() ? functions[update] : nullptr;
}

AtomicFunction find(Type type, unsigned update) {
  const bool adds = static_cast<Update>(update) == Update::add;
  switch (type) {
    case Type::u16:
      return for_integers<std::uint16_t>(update);
    case Type::u32:
      return for_integers<std::uint32_t>(update);
    case Type::s32:
      return for_integers<std::int32_t>(update);
    case Type::u64:
      return for_integers<uint64_t>(update);
    case Type::s64:
      return for_integers<std::int64_t>(update);
    case Type::f16:
      return for_halves<Type::f16>(update);
    case Type::f16x2:
      return for_halves<Type::f16x2>(update);
    case Type::bf16:
      return for_halves<Type::bf16>(update);
    case Type::bf16x2:
      return for_halves<Type::bf16x2>(update);
    case Type::f32:
      return adds ? add_float : nullptr;
    case Type::f64:
      return adds ? add_double : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace arithmetic::atomics

AtomicFunction find_atomic_function(const ptx::Statement& instruction) {
  if (!instruction.has_opcode("atom") && !instruction.has_opcode("red")) {
    return nullptr;
  }
  arithmetic::Form form(instruction);
  const std::optional update = form.take_one_of(
      {".add", ".min", ".max", ".inc", ".dec", ".and", ".or", ".xor", ".exch", ".cas"});
  return update ? arithmetic::atomics::find(form.take_type(), *update) : nullptr;
}

}  // namespace warpdiff::detail::emu
