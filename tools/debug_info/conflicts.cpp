#include "tools/debug_info/conflicts.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "tools/debug_info/flatten.hpp"
#include "tools/debug_info/layout_difference.hpp"

namespace warpdiff::detail {
namespace {

using Form = Type::Form;

std::optional<std::string> difference_of(const Type& host, const Type& device,
                                         const std::string& subject) {
  if (is_fully_known(host) && is_fully_known(device)) {
    return layout_difference(flatten(host), flatten(device), subject);
  }
  const bool sizes_known = host.size != 0 && device.size != 0;
  if (sizes_known && host.size != device.size) {
    return size_difference(subject, host.size, device.size);
  }
  return std::nullopt;
}

/// The member of the same name or else, as after a renaming, the one in the same position.
const Member* counterpart(const Type& host, std::size_t index, const Type& device) {
  const Member& member = host.members[index];
  const auto namesake = std::ranges::find(device.members, member.name, &Member::name);
  if (!member.name.empty() && namesake != device.members.end()) {
    return &*namesake;
  }
  if (host.members.size() != device.members.size()) {
    return nullptr;
  }
  const Member& other = device.members[index];
  return other.offset == member.offset && other.type->size == member.type->size ? &other : nullptr;
}

}  // namespace

void ConflictFinder::compare(const Type& host, const Type& device, const std::string& subject) {
  if (!compared_.emplace(&host, &device).second) {
    return;
  }
  if (std::optional<std::string> difference = difference_of(host, device, subject)) {
    conflicts_.push_back({host.name, host.size, device.size, std::move(*difference)});
  } else if (host.form == Form::pointer && device.form == Form::pointer) {
    compare(*host.target, *device.target, fmt::format("what {} points to", subject));
  } else if (host.form == Form::array && device.form == Form::array) {
    if (host.count == device.count) {
      compare(*host.target, *device.target, fmt::format("an element of {}", subject));
    }
  } else {
    compare_members(host, device, subject);
  }
}

// The flat layouts agree by now. They do not show what is inside a union or behind a pointer.
void ConflictFinder::compare_members(const Type& host, const Type& device,
                                     const std::string& subject) {
  for (std::size_t index = 0; index < host.members.size(); ++index) {
    const Member& member = host.members[index];
    const Member* other = counterpart(host, index, device);
    if (other != nullptr && member.bit_count == 0) {
      compare(*member.type, *other->type,
              member.name.empty() ? subject : fmt::format("member `{}`", member.name));
    }
  }
}

}  // namespace warpdiff::detail
