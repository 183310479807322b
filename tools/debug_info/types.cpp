#include "tools/debug_info/types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <map>
#include <string_view>
#include <utility>

#include "core/findings/phrases.hpp"

namespace warpdiff::detail::tools {
namespace {

using Form = Type::Form;
using Fields = std::vector<Field>;

/// An array that would flatten to more fields than this becomes a single field.
constexpr std::size_t max_array_fields = 16384;

Fields fields_of(const Type& type);

void append(Fields& fields, const Fields& inner, const std::string& path, std::size_t offset) {
  for (Field field : inner) {
    field.path.insert(0, path);
    field.offset += offset;
    fields.push_back(std::move(field));
  }
}

/// Makes opaque fields that cover the bits which are set in a mask.
Fields opaque_fields(const Bytes& mask) {
  Fields fields;
  for (std::size_t offset = 0; offset < mask.size(); ++offset) {
    if (mask[offset] == 0) {
      continue;
    }
    if (offset > 0 && mask[offset] == mask[offset - 1]) {
      ++fields.back().count;
    } else {
      fields.push_back({.offset = offset, .bits = mask[offset]});
    }
  }
  return fields;
}

Fields bit_field_fields(const Member& member) {
  const std::size_t end = member.first_bit + member.bit_count;
  Bytes mask((end + CHAR_BIT - 1) / CHAR_BIT, 0);
  for (std::size_t bit = member.first_bit; bit < end; ++bit) {
    mask[bit / CHAR_BIT] |= 1U << (bit % CHAR_BIT);
  }
  return opaque_fields(mask);
}

/// A member of unknown size is assumed to reach to the next member.
Fields unknown_member_fields(const Type& record, const Member& member) {
  std::size_t end = record.size;
  for (const Member& other : record.members) {
    if (other.offset > member.offset) {
      end = std::min(end, other.offset);
    }
  }
  return end > member.offset ? Fields{{.count = end - member.offset}} : Fields{};
}

Fields member_fields(const Type& record, const Member& member) {
  if (member.bit_count != 0) {
    return bit_field_fields(member);
  }
  if (innermost_element(*member.type).form == Form::unknown) {
    return unknown_member_fields(record, member);
  }
  return fields_of(*member.type);
}

Fields record_fields(const Type& record) {
  Fields fields;
  for (const Member& member : record.members) {
    const std::string path = member.name.empty() ? "" : "." + member.name;
    append(fields, member_fields(record, member), path, member.offset);
  }
  std::ranges::stable_sort(fields, {}, &Field::offset);
  return fields;
}

/// Makes one field for a whole array. The field is opaque unless the array holds a single kind of
/// scalar and no padding.
Field single_run(const Type& array, const Fields& element) {
  const Field& first = element.front();
  std::size_t covered = 0;
  for (const Field& field : element) {
    if (field.scalar == first.scalar && field.size == first.size && field.bits == 0xff &&
        field.to_const == first.to_const) {
      covered += field.size * field.count;
    }
  }
  if (covered != array.target->size) {
    return {.count = array.size};
  }
  return {.scalar = first.scalar,
          .size = first.size,
          .count = array.size / first.size,
          .to_const = first.to_const};
}

Fields array_fields(const Type& array) {
  const Type& element = *array.target;
  const Fields inner = fields_of(element);
  if (inner.empty()) {
    return {};
  }
  const bool of_scalars = element.form == Form::scalar || element.form == Form::pointer;
  if ((of_scalars && array.count > 1) || array.count > max_array_fields / inner.size()) {
    return {single_run(array, inner)};
  }
  Fields fields;
  for (std::size_t index = 0; index < array.count; ++index) {
    append(fields, inner, fmt::format("[{}]", index), index * element.size);
  }
  return fields;
}

Fields fields_of(const Type& type) {
  switch (type.form) {
    case Form::scalar:
      if (type.scalar == Scalar::opaque) {
        return {{.count = type.size}};
      }
      return {{.scalar = type.scalar, .size = type.size}};
    case Form::pointer:
      return {{.scalar = Scalar::pointer, .size = type.size, .to_const = type.to_const}};
    case Form::array:
      return array_fields(type);
    case Form::structure:
      return record_fields(type);
    case Form::union_type:
      return opaque_fields(value_mask({.size = type.size, .fields = record_fields(type)}));
    case Form::unknown:
      break;
  }
  return {};
}

using Difference = std::optional<std::string>;
using FieldsByPath = std::map<std::string_view, const Field*>;

std::string_view kind_of(Scalar scalar) {
  static const std::map<Scalar, std::string_view> kinds{{Scalar::signed_integer, "an integer"},
                                                        {Scalar::unsigned_integer, "an integer"},
                                                        {Scalar::float16, "a half"},
                                                        {Scalar::bfloat16, "a bfloat16"},
                                                        {Scalar::float32, "a float"},
                                                        {Scalar::float64, "a double"},
                                                        {Scalar::pointer, "a pointer"},
                                                        {Scalar::opaque, "a union or bit-field"}};
  return kinds.at(scalar);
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

/// Merges adjacent fields of the same kind, so that `float v[2]` and `float x, y` compare equal.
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

/// Where several fields share a path, as the bytes of a bit-field do, only the first is indexed.
FieldsByPath index_by_path(const Layout& layout) {
  FieldsByPath fields;
  for (const Field& field : layout.fields) {
    fields.emplace(field.path, &field);
  }
  return fields;
}

Difference same_name_difference(const Layout& host, const Layout& device,
                                const std::string& subject) {
  FieldsByPath on_device = index_by_path(device);
  for (const Field& field : host.fields) {
    if (const auto same_name = on_device.extract(field.path)) {
      if (Difference difference = field_difference(field, *same_name.mapped(), subject)) {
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

/// Picks the most helpful description of two layouts whose scalars are known to differ.
std::string explain(const Layout& host, const Layout& device, const std::string& subject) {
  for (const Difference& difference :
       {extra_member(host, device, "host"), extra_member(device, host, "device"),
        same_name_difference(host, device, subject),
        positional_difference(host, device, subject)}) {
    if (difference) {
      return *difference;
    }
  }
  return fmt::format("{} has other members on the device than on the host", subject);
}

/// False if the type, or the type of one of its members, is declared but not defined in the debug
/// information.
bool is_fully_known(const Type& type) {
  const Type& element = innermost_element(type);
  return element.form != Form::unknown &&
         std::ranges::all_of(element.members,
                             [](const Member& member) { return is_fully_known(*member.type); });
}

/// A phrase for the first difference that would make device code misread the host's bytes. Member
/// names and signedness do not count. `subject` names the whole value, such as "parameter `n`".
Difference difference_of(const Type& host, const Type& device, const std::string& subject) {
  Difference in_size;
  if (host.size != device.size) {
    in_size = size_difference(subject, host.size, device.size);
  }
  if (!is_fully_known(host) || !is_fully_known(device)) {
    return host.size != 0 && device.size != 0 ? in_size : std::nullopt;
  }
  const Layout on_host = flatten(host);
  const Layout on_device = flatten(device);
  if (!same_scalars_in_same_places(on_host, on_device)) {
    return explain(on_host, on_device, subject);
  }
  // Even if the sizes agree, two members of the same kind may have swapped places.
  return in_size ? in_size : same_name_difference(on_host, on_device, subject);
}

/// The device's member that corresponds to a host member: the one with the same name or, if the
/// member was renamed, the one in the same position.
const Member* counterpart(const Type& host, std::size_t index, const Type& device) {
  const Member& member = host.members[index];
  const auto same_name = std::ranges::find(device.members, member.name, &Member::name);
  if (!member.name.empty() && same_name != device.members.end()) {
    return &*same_name;
  }
  if (host.members.size() != device.members.size()) {
    return nullptr;
  }
  const Member& other = device.members[index];
  return other.offset == member.offset && other.type->size == member.type->size ? &other : nullptr;
}

}  // namespace

Layout flatten(const Type& type) {
  return {type.name, type.size, fields_of(type)};
}

const Type& innermost_element(const Type& type) {
  return type.form == Form::array ? innermost_element(*type.target) : type;
}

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
    // The flattened layouts agree, but they do not show what is inside unions and behind pointers.
    for (std::size_t index = 0; index < host.members.size(); ++index) {
      const Member& member = host.members[index];
      const Member* other = counterpart(host, index, device);
      if (other != nullptr && member.bit_count == 0) {
        compare(*member.type, *other->type,
                member.name.empty() ? subject : fmt::format("member `{}`", member.name));
      }
    }
  }
}

std::string size_difference(const std::string& subject, std::size_t host, std::size_t device) {
  return fmt::format("{} is {} on the host and {} on the device", subject, counted(host, "byte"),
                     device);
}

}  // namespace warpdiff::detail::tools
