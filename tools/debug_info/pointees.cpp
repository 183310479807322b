#include "tools/debug_info/pointees.hpp"

#include <algorithm>

#include "tools/debug_info/flatten.hpp"

namespace warpdiff::detail {
namespace {

/// What the pointer at an offset of a type points to, or null if there is none there.
const Type* target_at(const Type& type, std::size_t offset) {
  if (type.form == Type::Form::pointer) {
    return &innermost_element(*type.target);
  }
  if (type.form == Type::Form::array) {
    return target_at(*type.target, offset % type.target->size);
  }
  for (const Member& member : type.members) {
    if (offset - member.offset < member.type->size) {
      if (const Type* target = target_at(*member.type, offset - member.offset)) {
        return target;
      }
    }
  }
  return nullptr;
}

}  // namespace

void describe_pointees(const Type& holder, std::vector<ElementDescription>& elements) {
  const Layout layout = flatten(holder);
  for (const Field& field : layout.fields) {
    const Type* target =
        field.scalar == Scalar::pointer ? target_at(holder, field.offset) : nullptr;
    if (target == nullptr || target->size == 0) {
      continue;
    }
    std::string name = pointee_name(layout, field);
    if (std::ranges::count(elements, name, &ElementDescription::name) == 0) {
      elements.push_back({std::move(name), flatten(*target)});
      describe_pointees(*target, elements);
    }
  }
}

}  // namespace warpdiff::detail
