// The video instructions, on one word or on its two halves or four bytes. Operands that select
// parts of a register, such as `%r1.b0`, are not supported.

#include <algorithm>

#include "emu/ptx/arithmetic/form.hpp"
#include "emu/ptx/arithmetic/lanes.hpp"

namespace warpdiff::detail::emu::arithmetic {
namespace video {
namespace {

using std::uint32_t;

/// In the order of the opcodes in take_operation.
enum class Operation : std::uint8_t { add, sub, absdiff, min, max, set, average, shl, shr };
/// What is then done with the third source.
enum class Secondary : std::uint8_t { none, add, min, max };

struct VideoMode {
  Operation operation;
  /// Of one element.
  std::uint8_t width;
  Secondary secondary : 2;
  /// For vset: a bit each for less, equal and greater.
  std::uint8_t relations : 3;
  bool result_is_signed : 1;
  bool a_is_signed : 1;
  bool b_is_signed : 1;
  bool saturates : 1;
  bool wraps : 1;
};

Int128 apply(VideoMode mode, Int128 a, Int128 b) {
  const auto count = static_cast<unsigned>(mode.wraps ? b & 31 : std::clamp<Int128>(b, 0, 32));
  switch (mode.operation) {
    case Operation::add:
      return a + b;
    case Operation::sub:
      return a - b;
    case Operation::absdiff:
      return std::max(a - b, b - a);
    case Operation::min:
      return std::min(a, b);
    case Operation::max:
      return std::max(a, b);
    case Operation::set:
      return mode.relations >> (int{a >= b} + int{a > b}) & 1;
    case Operation::average:
      return (a + b + Int128{a + b >= 0}) >> 1;
    case Operation::shl:
      return a << count;
    default:
      return a >> count;
  }
}

Int128 element_result(VideoMode mode, uint32_t a, uint32_t b) {
  const Int128 value = apply(mode, integer_of(a, mode.width, mode.a_is_signed),
                             integer_of(b, mode.width, mode.b_is_signed));
  return mode.saturates ? clamp_to(value, mode.width, mode.result_is_signed) : value;
}

uint32_t on_word(VideoMode mode, uint32_t a, uint32_t b) {
  return element_result(mode, a, b);
}

uint32_t on_word_and_third(VideoMode mode, uint32_t a, uint32_t b, uint32_t c) {
  const Int128 value = element_result(mode, a, b);
  const Int128 third = integer_of(c, 32, mode.result_is_signed);
  if (mode.secondary == Secondary::add) {
    return value + third;
  }
  return mode.secondary == Secondary::min ? std::min(value, third) : std::max(value, third);
}

uint32_t on_parts(VideoMode mode, uint32_t a, uint32_t b, uint32_t c) {
  uint32_t packed = 0;
  for (unsigned shift = 0; shift < 32; shift += mode.width) {
    const auto value = static_cast<uint32_t>(element_result(mode, a >> shift, b >> shift));
    packed |= (value & low_bits(mode.width)) << shift;
    c += value;
  }
  return mode.secondary == Secondary::add ? c : packed;
}

/// The GPU's results for these forms on a whole word contradict PTX's definition.
bool is_unreliable(VideoMode mode) {
  const bool is_sum = mode.operation == Operation::add || mode.operation == Operation::sub;
  if (is_sum && mode.secondary > Secondary::add) {
    return true;
  }
  const bool may_exceed_32_bits =
      mode.operation == Operation::add || mode.a_is_signed != mode.b_is_signed;
  const bool is_shift = mode.operation == Operation::shl || mode.operation == Operation::shr;
  return mode.saturates && (is_shift ? mode.operation == Operation::shl
                                     : may_exceed_32_bits && !mode.result_is_signed);
}

/// Fills in the operation and the width. The width stays 0 for any other opcode.
VideoMode take_operation(const Form& form) {
  const std::optional<unsigned> positions[] = {
      form.opcode_among({"vadd", "vsub", "vabsdiff", "vmin", "vmax", "vset", "", "vshl", "vshr"}),
      form.opcode_among({"vadd2", "vsub2", "vabsdiff2", "vmin2", "vmax2", "vset2", "vavrg2"}),
      form.opcode_among({"vadd4", "vsub4", "vabsdiff4", "vmin4", "vmax4", "vset4", "vavrg4"})};
  for (unsigned index = 0; index < 3; ++index) {
    if (positions[index]) {
      return {static_cast<Operation>(*positions[index]), static_cast<std::uint8_t>(32 >> index)};
    }
  }
  return {};
}

}  // namespace
}  // namespace video

Computation find_video_operation(Form& form) {
  using namespace video;
  VideoMode mode = take_operation(form);
  if (mode.width == 0 || form.has_selectors()) {
    return {};
  }
  if (mode.operation == Operation::set) {
    mode.relations = form.take_one_of({"", ".lt", ".eq", ".le", ".gt", ".ne", ".ge"}).value_or(0);
  } else {
    mode.result_is_signed = is_signed(form.take_type());
  }
  mode.a_is_signed = is_signed(form.take_type());
  mode.b_is_signed = is_signed(form.take_type());
  mode.saturates = form.take(".sat");
  mode.wraps = form.take_one_of({".clamp", ".wrap"}) == 1U;
  mode.secondary =
      static_cast<Secondary>(form.take_one_of({"", ".add", ".min", ".max"}).value_or(0));
  if (mode.width < 32) {
    return lane_by_lane<on_parts>(mode);
  }
  if (is_unreliable(mode)) {
    return {};
  }
  return mode.secondary == Secondary::none ? lane_by_lane<on_word>(mode)
                                           : lane_by_lane<on_word_and_third>(mode);
}

}  // namespace warpdiff::detail::emu::arithmetic
