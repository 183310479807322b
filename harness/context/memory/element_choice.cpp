#include "harness/context/memory/element_choice.hpp"

#include <algorithm>
#include <tuple>

#include "core/model/names.hpp"
#include "emu/source/identify.hpp"
#include "harness/compare/scalars.hpp"

namespace warpdiff::detail::harness {
namespace {

Layout undescribed_layout(const ElementType& type) {
  if (type.size > sizeof(std::uint64_t)) {
    return opaque_layout("", type.size);
  }
  switch (type.category) {
    case ElementType::Category::signed_integer:
      return scalar_layout("", Scalar::signed_integer, type.size);
    case ElementType::Category::unsigned_integer:
      return scalar_layout("", Scalar::unsigned_integer, type.size);
    case ElementType::Category::floating_point:
      return scalar_layout("", type.size == sizeof(float) ? Scalar::float32 : Scalar::float64,
                           type.size);
    case ElementType::Category::pointer:
      return scalar_layout("", Scalar::pointer, type.size);
    default:
      return opaque_layout("", type.size);
  }
}

/// Whether a pointer's type tells more about a buffer's elements than the allocation's type does.
bool is_more_specific(const Layout& passed, const Layout& allocated) {
  // Only floats make a difference, since bytes and all integers are compared in the same way.
  const auto is_new = [&](const Field& field) {
    return field.size > 1 && (is_float(field.scalar) || has_floats(allocated)) &&
           std::ranges::count(allocated.fields, field.scalar, &Field::scalar) == 0;
  };
  return allocated.size == 1 || std::ranges::any_of(passed.fields, is_new);
}

}  // namespace

const ElementDescription* find_element(const Build& build, const std::string& name) {
  const auto found = std::ranges::find(build.elements, name, &ElementDescription::name);
  return found == build.elements.end() ? nullptr : &*found;
}

const ElementDescription* describe_element(const ElementType& type, const Build& build) {
  if (type.anchor == nullptr) {
    return nullptr;
  }
  const std::string name = enclosing_function_name(type.anchor->name());
  const ElementDescription* description = nullptr;
  if (type.image != nullptr) {
    const Image& image = emu::image_at(type.image);
    const Build* own = select_build(image, build.architecture);
    description = find_element(own != nullptr ? *own : image.builds.front(), name);
  }
  if (description == nullptr) {
    description = find_element(build, name);
  }
  return description != nullptr && description->layout.size == type.size ? description : nullptr;
}

Layout choose_element(Allocation& buffer, std::span<const TypedPointer> pointers,
                      const Build& build) {
  const ElementDescription* description = describe_element(buffer.type, build);
  Layout allocated = description != nullptr ? description->layout : undescribed_layout(buffer.type);
  if (!buffer.belongs_to_process()) {
    return allocated;
  }
  // If pointers of several types lead into one buffer, prefer those that write, and then floats.
  const auto weight = [](const TypedPointer& pointer) {
    return std::tuple(!pointer.to_const, has_floats(*pointer.pointee));
  };
  const TypedPointer* best = nullptr;
  for (const TypedPointer& pointer : pointers) {
    const Layout* passed = pointer.pointee;
    if (passed != nullptr && buffer.bytes.size() % passed->size == 0 &&
        (pointer.address - buffer.address) % passed->size == 0 &&
        (best == nullptr || weight(pointer) > weight(*best))) {
      best = &pointer;
    }
  }
  if (best != nullptr) {
    buffer.seen_as = is_more_specific(*best->pointee, allocated) ? *best->pointee : allocated;
  }
  return buffer.seen_as.value_or(allocated);
}

}  // namespace warpdiff::detail::harness
