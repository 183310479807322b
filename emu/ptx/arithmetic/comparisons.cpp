// setp, set and testp.

#include "emu/ptx/arithmetic/float_formats.hpp"
#include "emu/ptx/arithmetic/form.hpp"

namespace warpdiff::detail::emu::arithmetic {
namespace comparisons {
namespace {

using std::uint32_t;

/// How two values relate. A comparison is the set of relations for which it holds.
enum Relation : std::uint8_t { less = 1, equal = 2, greater = 4, unordered = 8 };

enum class Combination : std::uint8_t { with_and, with_or, with_xor };

struct CompareMode {
  std::uint8_t relations;
  Type source;
  /// For set.
  Type result;
  Combination combination : 2;
  bool ftz : 1;
};

template <class T>
bool holds(CompareMode mode, T a, T b) {
  if constexpr (std::is_same_v<T, float>) {
    a = flush_if(mode.ftz, a);
    b = flush_if(mode.ftz, b);
  }
  Word<T> relation = std::is_integral_v<T> || a > b ? greater : unordered;
  relation = a == b ? Word<T>{equal} : relation;
  relation = a < b ? Word<T>{less} : relation;
  return (relation & mode.relations) != 0;
}

bool holds_for_element(CompareMode mode, std::uint64_t a, std::uint64_t b, unsigned element) {
  if (is_float(mode.source)) {
    return holds(mode, decode(a, mode.source, element, mode.ftz),
                 decode(b, mode.source, element, mode.ftz));
  }
  const unsigned width = layout_of(mode.source).bits;
  const bool has_sign = is_signed(mode.source);
  return holds(mode, integer_of(a, width, has_sign), integer_of(b, width, has_sign));
}

bool combine(CompareMode /*mode*/, bool outcome) {
  return outcome;
}

bool combine(CompareMode mode, bool outcome, bool other) {
  if (mode.combination == Combination::with_xor) {
    return outcome != other;
  }
  return mode.combination == Combination::with_and ? outcome && other : outcome || other;
}

template <class T, class... Other>
bool set_predicate(CompareMode mode, T a, T b, Other... other) {
  return combine(mode, holds_for_element(mode, a, b, 0), other...);
}

/// The second result is for a pair's upper element, and otherwise for the opposite comparison.
template <class T, class... Other>
std::pair<bool, bool> set_predicates(CompareMode mode, T a, T b, Other... other) {
  const bool first = holds_for_element(mode, a, b, 0);
  const bool is_pair = layout_of(mode.source).elements == 2;
  const bool second = is_pair ? holds_for_element(mode, a, b, 1) : !first;
  return {combine(mode, first, other...), combine(mode, second, other...)};
}

/// True is 1.0 in a float, and all ones in an integer.
template <class T, class... Other>
uint32_t set_value(CompareMode mode, T a, T b, Other... other) {
  const unsigned elements = layout_of(mode.source).elements;
  const unsigned width = mode.result == Type::u16 || elements == 2 ? 16 : 32;
  const uint32_t truth = is_float(mode.result) ? encode(1, {.type = mode.result}) : low_bits(width);
  uint32_t result = 0;
  for (unsigned element = 0; element < elements; ++element) {
    result |=
        combine(mode, holds_for_element(mode, a, b, element), other...) ? truth << 16 * element : 0;
  }
  return result;
}

struct TestMode {
  /// In the order of the modifiers in find_testp.
  unsigned property;
};

template <class T>
bool has_property(TestMode mode, T a) {
  const bool is_subnormal = std::fpclassify(a) == FP_SUBNORMAL;
  const bool properties[] = {std::isfinite(a), std::isinf(a), !std::isnan(a),
                             std::isnan(a),    is_subnormal,  std::isfinite(a) && !is_subnormal};
  return properties[mode.property];
}

Computation find_testp(Form& form) {
  const Type type = form.take_type();
  const std::optional property =
      form.take_one_of({".finite", ".infinite", ".number", ".notanumber", ".subnormal", ".normal"});
  if (!property || (type != Type::f32 && type != Type::f64)) {
    return {};
  }
  return type == Type::f32 ? lane_by_lane<has_property<float>>(TestMode{*property})
                           : lane_by_lane<has_property<double>>(TestMode{*property});
}

/// 0 if the form names no comparison.
std::uint8_t take_relations(Form& form) {
  // Each name's position is its set of relations.
  const std::optional relations =
      form.take_one_of({"", ".lt", ".eq", ".le", ".gt", ".ne", ".ge", ".num", ".nan", ".ltu",
                        ".equ", ".leu", ".gtu", ".neu", ".geu"});
  return relations ? *relations
                   : form.take_one_of({"", ".lo", "", ".ls", ".hi", "", ".hs"}).value_or(0);
}

template <class T, class... Other>
Computation find_general(const Form& form, CompareMode mode) {
  if (form.is("set")) {
    return lane_by_lane<set_value<T, Other...>>(mode);
  }
  return form.result_count() == 1 ? lane_by_lane<set_predicate<T, Other...>>(mode)
                                  : lane_by_lane<set_predicates<T, Other...>>(mode);
}

Computation find_plain_setp(CompareMode mode) {
  if (mode.source == Type::f32 || mode.source == Type::f64) {
    return mode.source == Type::f32 ? vectorised<holds<float>>(mode)
                                    : vectorised<holds<double>>(mode);
  }
  return for_integer(mode.source, [&]<class T>(T) { return vectorised<holds<T>>(mode); });
}

}  // namespace
}  // namespace comparisons

Computation find_comparison(Form& form) {
  using namespace comparisons;
  if (!form.is("setp") && !form.is("set")) {
    return form.is("testp") ? find_testp(form) : Computation{};
  }
  const Type result = form.is("set") ? form.take_type() : Type::pred;
  const std::optional combination = form.take_one_of({".and", ".or", ".xor"});
  // Sixteen set bits, extended by their sign, are the 32 set bits of an .s32.
  const CompareMode mode{take_relations(form), form.take_type(),
                         result == Type::s16 ? Type::s32 : result,
                         static_cast<Combination>(combination.value_or(0)), form.take(".ftz")};
  if (mode.relations == 0 || value_type(result).is_wide()) {
    return {};
  }
  if (form.is("setp") && !combination && form.result_count() == 1 && !is_half(mode.source)) {
    return find_plain_setp(mode);
  }
  const auto find = [&]<class T>(T) {
    return combination ? find_general<T, bool>(form, mode) : find_general<T>(form, mode);
  };
  return retyped(for_register(mode.source, find), result, mode.source);
}

}  // namespace warpdiff::detail::emu::arithmetic
