#include "emu/ptx/arithmetic/lanes.hpp"

#include <vector>

namespace warpdiff::detail::emu::arithmetic {
namespace {

void retype(std::vector<ValueType>& operands, Type type) {
  for (ValueType& operand : operands) {
    if (operand.of != ValueType::Class::predicate) {
      operand = value_type(type);
    }
  }
}

}  // namespace

Computation describe(LaneFunction function, std::uint32_t mode,
                     std::initializer_list<ValueType> results,
                     std::initializer_list<ValueType> sources) {
  return {.function = function, .mode = mode, .results = results, .sources = sources};
}

Computation retyped(Computation computation, Type results, Type sources) {
  retype(computation.results, results);
  retype(computation.sources, sources);
  return computation;
}

bool has_avx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

}  // namespace warpdiff::detail::emu::arithmetic
