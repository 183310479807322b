// mov, with its packing and unpacking, and the selections selp and slct.

#include "emu/ptx/arithmetic/float_formats.hpp"
#include "emu/ptx/arithmetic/form.hpp"
#include "emu/ptx/arithmetic/lanes.hpp"

namespace warpdiff::detail::emu::arithmetic {
namespace {

template <class T>
T copy(T a) {
  return a;
}

/// The first part is the lowest.
template <class Whole, class... Parts>
Whole pack(Parts... parts) {
  Whole whole = 0;
  unsigned shift = 0;
  ((whole |= Whole{parts} << shift, shift += 8 * sizeof parts), ...);
  return whole;
}

template <class Whole, class Part>
std::array<Part, sizeof(Whole) / sizeof(Part)> unpack(Whole whole) {
  constexpr unsigned width = 8 * sizeof(Part);
  if constexpr (sizeof(Whole) == 2 * sizeof(Part)) {
    return {Part(whole), Part(whole >> width)};
  } else {
    return {Part(whole), Part(whole >> width), Part(whole >> 2 * width), Part(whole >> 3 * width)};
  }
}

template <class T>
T select(T a, T b, bool condition) {
  return condition ? a : b;
}

template <class T, class Selector>
T select_by_sign(FloatMode mode, T a, T b, Selector selector) {
  if constexpr (std::is_floating_point_v<Selector>) {
    selector = flush_if(mode.ftz, selector);
  }
  return selector >= 0 ? a : b;
}

template <class Whole, class Half, class Quarter>
Computation find_packing(const Form& form) {
  if (form.result_count() + form.source_count() == 3) {
    return form.result_count() == 1 ? vectorised<pack<Whole, Half, Half>>()
                                    : vectorised<unpack<Whole, Half>>();
  }
  if constexpr (!std::is_void_v<Quarter>) {
    return form.result_count() == 1
               ? lane_by_lane<pack<Whole, Quarter, Quarter, Quarter, Quarter>>()
               : lane_by_lane<unpack<Whole, Quarter>>();
  }
  return {};
}

/// The integer type whose moves also serve for this type.
Type as_integer(Type type) {
  if (type == Type::pred || type == Type::f32) {
    return Type::u32;
  }
  return type == Type::f64 ? Type::u64 : type;
}

Computation find_mov(Form& form) {
  const Type type = form.take_type();
  if (form.result_count() + form.source_count() == 2) {
    return retyped(for_integer(as_integer(type), []<class T>(T) { return vectorised<copy<T>>(); }),
                   type, type);
  }
  switch (type) {
    case Type::u16:
      return find_packing<std::uint16_t, std::uint8_t, void>(form);
    case Type::u32:
      return find_packing<std::uint32_t, std::uint16_t, std::uint8_t>(form);
    case Type::u64:
      return find_packing<std::uint64_t, std::uint32_t, std::uint16_t>(form);
    default:
      return {};
  }
}

Computation find_selp(Form& form) {
  const Type type = form.take_type();
  return retyped(for_integer(as_integer(type), []<class T>(T) { return vectorised<select<T>>(); }),
                 type, type);
}

Computation find_slct(Form& form) {
  const Type type = form.take_type();
  const Type selector = form.take_type();
  const FloatMode mode{.ftz = form.take(".ftz")};
  if (selector != Type::s32 && selector != Type::f32) {
    return {};
  }
  Computation found = for_integer(as_integer(type), [&]<class T>(T) {
    return selector == Type::s32 ? lane_by_lane<select_by_sign<T, std::int32_t>>(mode)
                                 : lane_by_lane<select_by_sign<T, float>>(mode);
  });
  if (found.function != nullptr) {
    found.results[0] = found.sources[0] = found.sources[1] = value_type(type);
  }
  return found;
}

}  // namespace

Computation find_move(Form& form) {
  Computation found;
  if (form.is("mov")) {
    found = find_mov(form);
  } else if (form.is("selp")) {
    found = find_selp(form);
  } else if (form.is("slct")) {
    found = find_slct(form);
  }
  found.moves_bits = true;
  return found;
}

}  // namespace warpdiff::detail::emu::arithmetic
