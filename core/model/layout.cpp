#include "core/model/layout.hpp"

#include <utility>

#include <algorithm>

namespace warpdiff::detail::inline core {

bool is_float(Scalar scalar) {
  return scalar == Scalar::float16 || scalar == Scalar::bfloat16 || scalar == Scalar::float32 ||
         scalar == Scalar::float64;
}

Layout scalar_layout(std::string name, Scalar scalar, std::size_t size) {
  return {std::move(name), size, {Field{.scalar = scalar, .size = size}}};
}

Layout opaque_layout(std::string name, std::size_t size) {
  return {std::move(name), size, {Field{.count = size}}};
}

Bytes value_mask(const Layout& layout) {
  Bytes mask(layout.size, 0);
  for (const Field& field : layout.fields) {
    for (std::size_t byte = 0; byte < field.size * field.count; ++byte) {
      mask.at(field.offset + byte) |= field.bits;
    }
  }
  return mask;
}

bool is_declared(const Layout& layout) {
  return !layout.name.starts_with(inferred_type_prefix) &&
         std::ranges::any_of(layout.fields,
                             [](const Field& field) { return field.scalar != Scalar::opaque; });
}

bool may_be_padding(std::uint64_t start, ByteView flags, std::size_t at) {
  for (std::size_t alignment = 2; alignment <= alignof(std::max_align_t); alignment *= 2) {
    const std::size_t within = (start + at) % alignment;
    if (within > at || at - within + alignment > flags.size()) {
      return false;
    }
    const ByteView unit = flags.subspan(at - within, alignment);
    if (unit.front() != 0 && std::ranges::count(unit.subspan(within), 1) == 0) {
      return true;
    }
  }
  return false;
}

std::string pointee_name(const Layout& holder, const Field& pointer) {
  return "*(" + holder.name + ")@" + std::to_string(pointer.offset);
}

}  // namespace warpdiff::detail::inline core
