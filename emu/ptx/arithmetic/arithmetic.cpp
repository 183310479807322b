#include "emu/ptx/arithmetic/arithmetic.hpp"

#include "emu/ptx/arithmetic/form.hpp"

namespace warpdiff::detail::emu {

std::optional<Computation> find_computation(const ptx::Statement& instruction) {
  using namespace arithmetic;
  if (instruction.opcode == nullptr) {
    return std::nullopt;
  }
  const Form whole(instruction);
  for (const auto find :
       {find_move, find_integer_arithmetic, find_comparison, find_conversion, find_bit_operation,
        find_float_arithmetic, find_approximation, find_video_operation}) {
    Form form = whole;
    Computation found = find(form);
    if (found.function != nullptr && !form.has_modifiers_left() &&
        found.results.size() == form.result_count() &&
        found.sources.size() == form.source_count()) {
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace warpdiff::detail::emu
