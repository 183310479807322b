#include "harness/context/memory/element_types.hpp"

#include <algorithm>
#include <tuple>

#include "core/model/names.hpp"
#include "emu/source/identify.hpp"

namespace warpdiff::detail {
namespace {

const ElementDescription* find_element(const Build& build, const std::string& name) {
  const auto found = std::ranges::find(build.elements, name, &ElementDescription::name);
  return found == build.elements.end() ? nullptr : &*found;
}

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

bool holds_floats(const Layout& layout) {
  return std::ranges::any_of(layout.fields, is_float, &Field::scalar);
}

/// Whether a pointer's type says more of a buffer's elements than the type that they were
/// allocated with.
bool says_more(const Layout& passed, const Layout& allocated) {
  // Bytes say nothing, and one kind of integer is compared as any other is.
  const auto is_news = [&](const Field& field) {
    return field.size > 1 && (is_float(field.scalar) || holds_floats(allocated)) &&
           std::ranges::count(allocated.fields, field.scalar, &Field::scalar) == 0;
  };
  return allocated.size == 1 || std::ranges::any_of(passed.fields, is_news);
}

}  // namespace

const ElementDescription* describe_element(const ElementType& type, const Build& build) {
  if (type.anchor == nullptr) {
    return nullptr;
  }
  const std::string name = enclosing_function_name(type.anchor->name());
  const ElementDescription* description = nullptr;
  if (type.image != nullptr) {
    const Image& image = image_at(type.image);
    const Build* own = select_build(image, build.architecture);
    description = find_element(own != nullptr ? *own : image.builds.front(), name);
  }
  if (description == nullptr) {
    description = find_element(build, name);
  }
  return description != nullptr && description->layout.size == type.size ? description : nullptr;
}

const Layout* describe_pointee(const Layout& holder, const Field& pointer, const Build& build) {
  const ElementDescription* description = find_element(build, pointee_name(holder, pointer));
  return description != nullptr ? &description->layout : nullptr;
}

Layout choose_element(Allocation& buffer, std::span<const Reference> references,
                      const Build& build) {
  const ElementDescription* description = describe_element(buffer.type, build);
  Layout allocated = description != nullptr ? description->layout : undescribed_layout(buffer.type);
  if (!buffer.is_common()) {
    return allocated;
  }
  // Where several pointers lead into one pool, the type matters most for the floats written.
  const auto weight = [](const Reference& reference) {
    return std::tuple(!reference.to_const, holds_floats(*reference.pointee));
  };
  const Reference* best = nullptr;
  for (const Reference& reference : references) {
    const Layout* passed = reference.pointee;
    if (passed != nullptr && buffer.bytes.size() % passed->size == 0 &&
        (reference.address - buffer.address) % passed->size == 0 &&
        (best == nullptr || weight(reference) > weight(*best))) {
      best = &reference;
    }
  }
  if (best != nullptr) {
    buffer.seen_as = says_more(*best->pointee, allocated) ? *best->pointee : allocated;
  }
  return buffer.seen_as.value_or(allocated);
}

}  // namespace warpdiff::detail
