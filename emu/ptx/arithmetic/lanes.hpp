#pragma once

// Makes a Computation from a function for one lane, such as `float add(float, float)`.
//
// The function's signature gives the operands' types, with bool for a predicate and a pair or array
// for several results. If its first parameter is a struct, that is its mode: up to four bytes of
// modifiers, which it reads at run time. The loop fills in a mode's member `error`, if it has one,
// and makes the processor round as its members `rounding` and `ftz` say.

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "emu/ptx/arithmetic/rounding.hpp"
#include "emu/ptx/arithmetic/types.hpp"

namespace warpdiff::detail::emu::arithmetic {

/// What a register holds for each lane.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <class T>
constexpr Word<T> to_word(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Word<T>>(value);
  } else {
    return static_cast<Word<T>>(value);
  }
}

template <class T>
constexpr T from_word(Word<T> word) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

using LaneFunction = void (*)(const LaneCall&);

/// The templates below call this, so that each has no copy of std::vector's code.
Computation describe(LaneFunction function, std::uint32_t mode,
                     std::initializer_list<ValueType> results,
                     std::initializer_list<ValueType> sources);

/// Gives a type to the results and to the sources of a function that takes plain words. It leaves
/// predicates as they are.
Computation retyped(Computation computation, Type results, Type sources);

bool has_avx2();

namespace lanes {

struct NoMode {};

template <class T>
constexpr ValueType value_type_of() {
  using Class = ValueType::Class;
  if (std::is_same_v<T, bool>) {
    return {Class::predicate, 1};
  }
  if (std::is_floating_point_v<T>) {
    return {Class::floating, 8 * sizeof(T)};
  }
  return {std::is_signed_v<T> ? Class::signed_integer : Class::unsigned_integer, 8 * sizeof(T)};
}

template <class Mode>
Mode mode_of(const LaneCall& call) {
  Mode mode{};
  std::memcpy(static_cast<void*>(&mode), &call.mode, sizeof mode < 4 ? sizeof mode : 4);
  if constexpr (requires { mode.error; }) {
    mode.error = call.error;
  }
  return mode;
}

template <class Mode>
RoundingScope rounding_for(const Mode& mode) {
  if constexpr (requires { mode.rounding; }) {
    return {mode.rounding, mode.ftz};
  } else {
    return {Rounding::ambient, false};
  }
}

template <class Result>
using AsTuple = std::conditional_t<std::is_class_v<Result>, Result, std::array<Result, 1>>;

template <auto Function, class Mode, class Results, class ResultIndices, class SourceIndices,
          class... Sources>
struct Loops;

template <auto Function, class Mode, class Results, std::size_t... R, std::size_t... S,
          class... Sources>
struct Loops<Function, Mode, Results, std::index_sequence<R...>, std::index_sequence<S...>,
             Sources...> {
  template <std::size_t Index>
  using Result = std::tuple_element_t<Index, Results>;

  [[gnu::always_inline]] static void compute(void* const* operands, Mode mode, unsigned lane) {
    Results results;
    if constexpr (std::is_same_v<Mode, NoMode>) {
      results = Results{Function(
          from_word<Sources>(static_cast<Word<Sources>*>(operands[sizeof...(R) + S])[lane])...)};
    } else {
      results = Results{Function(mode, from_word<Sources>(static_cast<Word<Sources>*>(
                                           operands[sizeof...(R) + S])[lane])...)};
    }
    ((static_cast<Word<Result<R>>*>(operands[R])[lane] = to_word(std::get<R>(results))), ...);
  }

  static void active_lanes(const LaneCall& call) {
    const auto mode = mode_of<Mode>(call);
    const RoundingScope scope = rounding_for(mode);
    for (std::uint32_t rest = call.active; rest != 0; rest &= rest - 1) {
      compute(call.operands, mode, std::countr_zero(rest));
    }
  }

  [[gnu::flatten, gnu::target("avx2,fma")]] static void all_lanes(const LaneCall& call) {
    const auto mode = mode_of<Mode>(call);
    const RoundingScope scope = rounding_for(mode);
    void* const operands[] = {call.operands[R]..., call.operands[sizeof...(R) + S]...};
#pragma GCC ivdep
    for (unsigned lane = 0; lane < 32; ++lane) {
      compute(operands, mode, lane);
    }
  }

  static Computation with(LaneFunction function, Mode mode = {}) {
    std::uint32_t bits = 0;
    if constexpr (!std::is_empty_v<Mode>) {
      static_assert(sizeof mode <= 4 || requires { mode.error; });
      std::memcpy(&bits, &mode, sizeof mode < 4 ? sizeof mode : 4);
    }
    return describe(function, bits, {value_type_of<Result<R>>()...}, {value_type_of<Sources>()...});
  }
};

template <auto Function, class Mode, class Result, class... Sources>
using LoopsFor = Loops<Function, Mode, AsTuple<Result>,
                       std::make_index_sequence<std::tuple_size_v<AsTuple<Result>>>,
                       std::index_sequence_for<Sources...>, Sources...>;

template <auto Function, class Result, class First, class... Rest>
auto loops_of(Result (*)(First, Rest...))
    -> std::conditional_t<std::is_class_v<First>, LoopsFor<Function, First, Result, Rest...>,
                          LoopsFor<Function, NoMode, Result, First, Rest...>>;

}  // namespace lanes

/// For a rare form: calls the function for each active lane.
template <auto Function, class... Mode>
Computation lane_by_lane(Mode... mode) {
  using Loops = decltype(lanes::loops_of<Function>(Function));
  return Loops::with(Loops::active_lanes, mode...);
}

/// For a common form: a loop over all lanes that the compiler vectorises, if the processor has
/// AVX2.
template <auto Function, class... Mode>
Computation vectorised(Mode... mode) {
  using Loops = decltype(lanes::loops_of<Function>(Function));
  return Loops::with(has_avx2() ? Loops::all_lanes : Loops::active_lanes, mode...);
}

}  // namespace warpdiff::detail::emu::arithmetic
