#include "tools/debug_info/flatten.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include <fmt/core.h>

namespace warpdiff::detail {
namespace {

using Form = Type::Form;
using Fields = std::vector<Field>;

Fields fields_of(const Type& type);

void append(Fields& fields, const Fields& inner, const std::string& path, std::size_t offset) {
  for (Field field : inner) {
    field.path.insert(0, path);
    field.offset += offset;
    fields.push_back(std::move(field));
  }
}

/// Opaque fields for the bits that are set in a mask.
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

/// A member whose size is unknown is taken to fill the room up to the next one.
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

/// One field for a whole array. It keeps the kind of scalar if the array holds nothing else.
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
    case Form::overlay:
      return opaque_fields(value_mask({.size = type.size, .fields = record_fields(type)}));
    case Form::unknown:
      break;
  }
  return {};
}

}  // namespace

Layout flatten(const Type& type) {
  return {type.name, type.size, fields_of(type)};
}

const Type& innermost_element(const Type& type) {
  return type.form == Form::array ? innermost_element(*type.target) : type;
}

bool is_fully_known(const Type& type) {
  const Type& element = innermost_element(type);
  return element.form != Form::unknown &&
         std::ranges::all_of(element.members,
                             [](const Member& member) { return is_fully_known(*member.type); });
}

}  // namespace warpdiff::detail
