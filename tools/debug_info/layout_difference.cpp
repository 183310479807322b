#include "tools/debug_info/layout_difference.hpp"

#include <algorithm>
#include <map>
#include <string_view>

#include <fmt/core.h>

namespace warpdiff::detail {
namespace {

using Difference = std::optional<std::string>;
using FieldsByPath = std::map<std::string_view, const Field*>;

std::string_view kind_of(Scalar scalar) {
  switch (scalar) {
    case Scalar::signed_integer:
    case Scalar::unsigned_integer:
      return "an integer";
    case Scalar::float16:
      return "a half";
    case Scalar::bfloat16:
      return "a bfloat16";
    case Scalar::float32:
      return "a float";
    case Scalar::float64:
      return "a double";
    case Scalar::pointer:
      return "a pointer";
    case Scalar::opaque:
      break;
  }
  return "a union or bit-field";
}

std::string name_of(const Field& field, const std::string& subject) {
  if (field.path.empty()) {
    return subject;
  }
  return fmt::format("member `{}`", field.path.substr(field.path.starts_with('.') ? 1 : 0));
}

bool same_scalar(const Field& first, const Field& second) {
  return kind_of(first.scalar) == kind_of(second.scalar) && first.size == second.size &&
         first.bits == second.bits;
}

Difference field_difference(const Field& host, const Field& device, const std::string& subject) {
  const auto differs = [&](std::string_view verb, const auto& on_host, const auto& on_device) {
    return fmt::format("{} {} {} on the host and {} on the device", name_of(host, subject), verb,
                       on_host, on_device);
  };
  if (host.size * host.count != device.size * device.count) {
    return size_difference(name_of(host, subject), host.size * host.count,
                           device.size * device.count);
  }
  if (kind_of(host.scalar) != kind_of(device.scalar)) {
    return differs("is", kind_of(host.scalar), kind_of(device.scalar));
  }
  if (host.count != device.count) {
    return differs("has", fmt::format("{} elements", host.count), device.count);
  }
  if (host.offset != device.offset) {
    return differs("is at offset", host.offset, device.offset);
  }
  if (host.bits != device.bits) {
    return differs("has the bits", fmt::format("{:#04x}", host.bits),
                   fmt::format("{:#04x}", device.bits));
  }
  return std::nullopt;
}

/// The fields with like neighbours joined, so that `float v[2]` and `float x, y` come out alike.
std::vector<Field> runs_of(const Layout& layout) {
  std::vector<Field> runs;
  for (const Field& field : layout.fields) {
    Field* last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && same_scalar(*last, field) &&
        last->offset + last->size * last->count == field.offset) {
      last->count += field.count;
    } else {
      runs.push_back(field);
    }
  }
  return runs;
}

bool same_scalars_in_same_places(const Layout& host, const Layout& device) {
  return std::ranges::equal(runs_of(host), runs_of(device), [](const Field& a, const Field& b) {
    return same_scalar(a, b) && a.offset == b.offset && a.count == b.count;
  });
}

/// Of fields that share a path, such as the bytes of a bit-field, the first stands for all.
FieldsByPath index_by_path(const Layout& layout) {
  FieldsByPath fields;
  for (const Field& field : layout.fields) {
    fields.emplace(field.path, &field);
  }
  return fields;
}

Difference namesake_difference(const Layout& host, const Layout& device,
                               const std::string& subject) {
  FieldsByPath on_device = index_by_path(device);
  for (const Field& field : host.fields) {
    if (const auto namesake = on_device.extract(field.path)) {
      if (Difference difference = field_difference(field, *namesake.mapped(), subject)) {
        return difference;
      }
    }
  }
  return std::nullopt;
}

Difference extra_member(const Layout& longer, const Layout& shorter, std::string_view side) {
  if (longer.fields.size() <= shorter.fields.size()) {
    return std::nullopt;
  }
  const FieldsByPath known = index_by_path(shorter);
  for (const Field& field : longer.fields) {
    if (!field.path.empty() && !known.contains(field.path)) {
      return fmt::format("{} exists only on the {}", name_of(field, {}), side);
    }
  }
  return std::nullopt;
}

Difference positional_difference(const Layout& host, const Layout& device,
                                 const std::string& subject) {
  const std::size_t common = std::min(host.fields.size(), device.fields.size());
  for (std::size_t index = 0; index < common; ++index) {
    if (auto difference = field_difference(host.fields[index], device.fields[index], subject)) {
      return difference;
    }
  }
  return std::nullopt;
}

/// For layouts that do hold other scalars: the most telling way to say so.
std::string explain(const Layout& host, const Layout& device, const std::string& subject) {
  for (const Difference& difference :
       {extra_member(host, device, "host"), extra_member(device, host, "device"),
        namesake_difference(host, device, subject), positional_difference(host, device, subject)}) {
    if (difference) {
      return *difference;
    }
  }
  return fmt::format("{} has other members on the device than on the host", subject);
}

}  // namespace

std::optional<std::string> layout_difference(const Layout& host, const Layout& device,
                                             const std::string& subject) {
  if (!same_scalars_in_same_places(host, device)) {
    return explain(host, device, subject);
  }
  if (host.size != device.size) {
    return size_difference(subject, host.size, device.size);
  }
  // Members of one kind may still have changed places.
  return namesake_difference(host, device, subject);
}

std::string size_difference(const std::string& subject, std::size_t host, std::size_t device) {
  return fmt::format("{} is {} byte{} on the host and {} on the device", subject, host,
                     host == 1 ? "" : "s", device);
}

}  // namespace warpdiff::detail
