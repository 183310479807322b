#include "emu/ptx/arithmetic/types.hpp"

#include <array>

namespace warpdiff::detail::emu::arithmetic {
namespace {

constexpr auto unsigned_class = ValueType::Class::unsigned_integer;
constexpr auto signed_class = ValueType::Class::signed_integer;
constexpr auto float_class = ValueType::Class::floating;

/// In the order of Type.
constexpr auto layouts = std::to_array<TypeLayout>({
    {"", unsigned_class, 32},
    {".pred", ValueType::Class::predicate, 1},
    {".u2", unsigned_class, 2},
    {".u4", unsigned_class, 4},
    {".u8", unsigned_class, 8},
    {".u16", unsigned_class, 16},
    {".u32", unsigned_class, 32},
    {".u64", unsigned_class, 64},
    {".u16x2", unsigned_class, 16, 2},
    {".s2", signed_class, 2},
    {".s4", signed_class, 4},
    {".s8", signed_class, 8},
    {".s16", signed_class, 16},
    {".s32", signed_class, 32},
    {".s64", signed_class, 64},
    {".s16x2", signed_class, 16, 2},
    {".f16", float_class, 16, 1, 5, 10},
    {".bf16", float_class, 16, 1, 8, 7},
    {".tf32", float_class, 32, 1, 8, 10},
    {".f32", float_class, 32, 1, 8, 23},
    {".f64", float_class, 64, 1, 11, 52},
    {".f16x2", float_class, 16, 2, 5, 10},
    {".bf16x2", float_class, 16, 2, 8, 7},
    {".f32x2", float_class, 32, 2, 8, 23},
    {".e4m3x2", float_class, 8, 2, 4, 3},
    {".e5m2x2", float_class, 8, 2, 5, 2},
    {".e2m3x2", float_class, 8, 2, 2, 3},
    {".e3m2x2", float_class, 8, 2, 3, 2},
    {".e2m1x2", float_class, 4, 2, 2, 1},
    {".ue8m0x2", float_class, 8, 2, 8, 0},
});
static_assert(layouts.size() == static_cast<std::size_t>(Type::ue8m0x2) + 1);

}  // namespace

const TypeLayout& layout_of(Type type) {
  return layouts[static_cast<std::size_t>(type)];
}

Type type_named(std::string_view modifier) {
  for (std::size_t index = 1; index < layouts.size(); ++index) {
    const std::string_view name = layouts[index].name;
    const bool is_untyped_twin = modifier.starts_with(".b") && name.starts_with(".u") &&
                                 modifier.substr(2) == name.substr(2);
    if (modifier == name || is_untyped_twin) {
      return static_cast<Type>(index);
    }
  }
  return Type::none;
}

ValueType value_type(Type type) {
  const TypeLayout& layout = layout_of(type);
  return {layout.elements == 1 ? layout.of : unsigned_class,
          static_cast<std::uint8_t>(layout.bits * layout.elements)};
}

}  // namespace warpdiff::detail::emu::arithmetic
