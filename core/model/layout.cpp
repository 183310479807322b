#include "core/model/layout.hpp"

#include <utility>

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

std::string pointee_name(const Layout& holder, const Field& pointer) {
  return "*(" + holder.name + ")@" + std::to_string(pointer.offset);
}

}  // namespace warpdiff::detail::inline core
