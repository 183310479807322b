#include "core/findings/pictures.hpp"

#include <memory>

namespace warpdiff::detail::inline core {

std::string to_string(Mark mark) {
  return std::array{"mismatched", "raced", "unwritten"}.at(static_cast<std::size_t>(mark));
}

Extent extent_of(std::uint64_t count, std::span<const std::size_t> shape) {
  if (shape.size() < 2 || shape.back() <= 1) {
    return {count};
  }
  return {shape.back(), count / shape.back()};
}

Extent extent_of(const dim3& size) {
  return {size.x, std::uint64_t{size.y} * size.z};
}

const Pictures& pictures_of(const Diagnostic& finding) {
  // Never destroyed, since a report may be made while the program exits.
  static const auto& none = *new Pictures;
  return finding.pictures ? *finding.pictures : none;
}

void add_pictures(Diagnostic& finding, const Pictures& more) {
  auto pictures = std::make_shared<Pictures>(pictures_of(finding));
  pictures->maps.insert(pictures->maps.end(), more.maps.begin(), more.maps.end());
  if (!pictures->involved) {
    pictures->involved = more.involved;
  }
  finding.pictures = std::move(pictures);
}

}  // namespace warpdiff::detail::inline core
