#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <climits>

#include "core/model/demangled_names.hpp"
#include "tools/debug_info/types.hpp"

namespace warpdiff::detail::tools {
namespace {

using Form = Type::Form;

/// An entry's type with its typedefs and qualifiers removed.
struct BareType {
  /// Empty if the type is void.
  std::optional<Die> die;
  bool is_const = false;
  bool is_restrict = false;
  /// The innermost typedef, which is the only name of a `typedef struct {...} Name`.
  std::string_view alias;
};

bool is_wrapper(int tag) {
  return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
         tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

BareType bare_type_of(const Die& entry) {
  BareType bare{.die = entry.reference(DW_AT_type)};
  while (bare.die && is_wrapper(bare.die->tag())) {
    bare.is_const = bare.is_const || bare.die->tag() == DW_TAG_const_type;
    bare.is_restrict = bare.is_restrict || bare.die->tag() == DW_TAG_restrict_type;
    if (bare.die->tag() == DW_TAG_typedef) {
      bare.alias = bare.die->name();
    }
    bare.die = bare.die->reference(DW_AT_type);
  }
  return bare;
}

bool is_pointer(int tag) {
  return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
         tag == DW_TAG_rvalue_reference_type;
}

/// Whether a pointer's target is read-only: const, an array of const, or a function.
bool points_to_const(const Die& pointer) {
  const BareType target = bare_type_of(pointer);
  if (target.is_const || !target.die) {
    return target.is_const;
  }
  return target.die->tag() == DW_TAG_subroutine_type ||
         (target.die->tag() == DW_TAG_array_type && points_to_const(*target.die));
}

/// The extent of each dimension, innermost first. An extent that is not stated is 0.
std::vector<std::size_t> extents_of(const Die& array) {
  std::vector<std::size_t> extents;
  for (const Die& range : array.children()) {
    const auto last = range.number(DW_AT_upper_bound);
    extents.push_back(last ? *last + 1 : range.number(DW_AT_count).value_or(0));
  }
  std::ranges::reverse(extents);
  return extents;
}

/// The name of an array of `count` elements of type `name`: 2 of `int[3]` give `int[2][3]`.
std::string array_name(std::string name, std::size_t count) {
  const std::size_t end_of_element = name.find_last_not_of("[]0123456789") + 1;
  const std::size_t position = std::min(name.find('[', end_of_element), name.size());
  return name.insert(position, fmt::format("[{}]", count));
}

Scalar float_scalar(std::string_view name, std::size_t size) {
  switch (size) {
    case 2:
      return name == "__bf16" ? Scalar::bfloat16 : Scalar::float16;
    case sizeof(float):
      return Scalar::float32;
    case sizeof(double):
      return Scalar::float64;
    default:
      return Scalar::opaque;
  }
}

/// The kind of scalar that an integer type or an enumeration is.
Scalar integer_scalar(const Die& die, std::size_t size) {
  if (size > sizeof(std::uint64_t)) {
    return Scalar::opaque;
  }
  const Die underlying = bare_type_of(die).die.value_or(die);
  const std::uint64_t encoding = underlying.number(DW_AT_encoding).value_or(DW_ATE_unsigned);
  const bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
  return is_signed ? Scalar::signed_integer : Scalar::unsigned_integer;
}

void make_scalar(Type& type, Scalar scalar) {
  type.form = Form::scalar;
  type.scalar = scalar;
}

std::string member_name(const Die& member) {
  const std::string_view name = member.name();
  if (name == "_M_elems" || name == "__elems_") {  // std::array and cuda::std::array
    return {};
  }
  return std::string(name.starts_with("_vptr.") ? "_vptr" : name);
}

/// The position of a bit-field's first bit, counted from the start of the enclosing type.
std::size_t first_bit_of(const Die& bit_field, std::size_t width) {
  if (const auto offset = bit_field.number(DW_AT_data_bit_offset)) {
    return *offset;
  }
  // DWARF 4 counts the offset from the most significant bit of the storage unit.
  const std::size_t unit_end = bit_field.number(DW_AT_data_member_location).value_or(0) +
                               bit_field.number(DW_AT_byte_size).value_or(0);
  return unit_end * CHAR_BIT - bit_field.number(DW_AT_bit_offset).value_or(0) - width;
}

void collect_parameters(const Die& parent, std::vector<Die>& parameters) {
  for (const Die& child : parent.children()) {
    if (child.tag() == DW_TAG_formal_parameter) {
      parameters.push_back(child);
    } else if (child.tag() == DW_TAG_GNU_formal_parameter_pack) {
      collect_parameters(child, parameters);
    }
  }
}

}  // namespace

std::string TypeReader::scope_of(const Die& type) const {
  // A nested type may be defined outside its class. Its declaration is always inside the class.
  const Die declaration = type.reference(DW_AT_specification).value_or(type);
  const auto found = parents_.find(declaration.identity());
  if (found == parents_.end()) {
    return {};
  }
  const Die& parent = found->second;
  const std::string outer = scope_of(parent);
  return parent.name().empty() ? outer : outer + std::string(parent.name()) + "::";
}

const Type& TypeReader::type_of(const Die& entry) {
  const Type& type = read_type_of(entry);
  while (!open_pointers_.empty()) {
    const OpenPointer open = open_pointers_.back();
    open_pointers_.pop_back();
    open.pointer->target = &read_type_of(open.die);
  }
  return type;
}

std::vector<TypedParameter> TypeReader::parameters_of(const Die& function) {
  // The entry of an optimised copy may omit or reorder parameters, so the abstract origin is read.
  std::vector<Die> entries;
  collect_parameters(function.reference(DW_AT_abstract_origin).value_or(function), entries);
  std::vector<TypedParameter> parameters;
  for (const Die& entry : entries) {
    const std::string position = fmt::format("#{}", parameters.size() + 1);
    const std::string name(entry.name());
    parameters.push_back(
        {name.empty() ? position : name, &type_of(entry), bare_type_of(entry).is_restrict});
  }
  return parameters;
}

const Type& TypeReader::read_type_of(const Die& entry) {
  const std::optional<Die> die = bare_type_of(entry).die;
  if (!die) {
    return void_;
  }
  if (const auto known = by_identity_.find(die->identity()); known != by_identity_.end()) {
    return *known->second;
  }
  Type& type = types_.emplace_back();
  by_identity_.emplace(die->identity(), &type);
  type.name = name_of_type(entry);
  type.size = die->number(DW_AT_byte_size).value_or(0);
  read(*die, type);
  return type;
}

std::string TypeReader::name_of_type(const Die& entry) const {
  const BareType bare = bare_type_of(entry);
  if (!bare.die) {
    return void_.name;
  }
  const Die& die = *bare.die;
  if (is_pointer(die.tag())) {
    const std::string target = name_of_type(die);
    const char* mark = die.tag() == DW_TAG_pointer_type ? "*" : "&";
    if (!bare_type_of(die).is_const) {
      return target + mark;
    }
    return target.ends_with('*') ? target + " const" + mark : "const " + target + mark;
  }
  if (die.tag() == DW_TAG_array_type) {
    std::string name = name_of_type(die);
    for (const std::size_t extent : extents_of(die)) {
      name = array_name(name, extent);
    }
    return name;
  }
  const std::string_view name = die.name().empty() ? bare.alias : die.name();
  if (name.empty()) {
    return die.tag() == DW_TAG_subroutine_type ? "function" : "(unnamed)";
  }
  return readable(scope_of(die) + std::string(name));
}

void TypeReader::read(const Die& die, Type& type) {
  const int tag = die.tag();
  if (is_pointer(tag)) {
    type.form = Form::pointer;
    type.size = sizeof(void*);
    type.to_const = points_to_const(die);
    open_pointers_.push_back({&type, die});
  } else if (tag == DW_TAG_base_type) {
    read_base(die, type);
  } else if (tag == DW_TAG_enumeration_type) {
    make_scalar(type, integer_scalar(die, type.size));
  } else if (tag == DW_TAG_array_type) {
    read_array(die, type);
  } else if (tag == DW_TAG_ptr_to_member_type) {
    const std::optional<Die> member = bare_type_of(die).die;
    const bool to_function = member && member->tag() == DW_TAG_subroutine_type;
    type.size = (to_function ? 2 : 1) * sizeof(void*);
    make_scalar(type, Scalar::opaque);
  } else if (tag == DW_TAG_unspecified_type) {
    // std::nullptr_t takes up space but holds no value, like a struct of padding.
    type.form = Form::structure;
    type.size = sizeof(void*);
  } else if (die.has(DW_AT_byte_size)) {
    read_record(die, type);
  }
}

void TypeReader::read_base(const Die& die, Type& type) {
  constexpr bool has_x87_long_double = LDBL_MANT_DIG == 64;
  constexpr std::size_t x87_value_bytes = 10;
  const std::uint64_t encoding = die.number(DW_AT_encoding).value_or(0);
  if (encoding == DW_ATE_complex_float) {
    make_complex(type);
  } else if (encoding != DW_ATE_float) {
    make_scalar(type, integer_scalar(die, type.size));
  } else if (has_x87_long_double && type.name == "long double") {
    type.form = Form::structure;
    types_.push_back({.form = Form::scalar, .name = type.name, .size = x87_value_bytes});
    type.members = {{.type = &types_.back()}};
  } else {
    make_scalar(type, float_scalar(type.name, type.size));
  }
}

void TypeReader::make_complex(Type& type) {
  Type& part = types_.emplace_back();
  part.name = type.name;
  part.size = type.size / 2;
  make_scalar(part, float_scalar({}, part.size));
  type.form = Form::structure;
  type.members = {{"real", &part, 0}, {"imag", &part, part.size}};
}

void TypeReader::read_array(const Die& die, Type& type) {
  const auto array_of = [](const Type& element, std::size_t count) {
    return Type{.form = Form::array,
                .name = array_name(element.name, count),
                .size = element.size * count,
                .target = &element,
                .count = count};
  };
  const Type* array = &read_type_of(die);
  for (const std::size_t extent : extents_of(die)) {
    array = &types_.emplace_back(array_of(*array, extent));
  }
  type = *array;
}

void TypeReader::read_record(const Die& die, Type& type) {
  if (type.name == "__half" || type.name == "__nv_bfloat16") {
    make_scalar(type, type.name == "__half" ? Scalar::float16 : Scalar::bfloat16);
    return;
  }
  if (type.name == "std::complex<float>" || type.name == "std::complex<double>") {
    make_complex(type);
    return;
  }
  type.form = die.tag() == DW_TAG_union_type ? Form::union_type : Form::structure;
  for (const Die& child : die.children()) {
    if (std::optional<Member> member = read_member(child)) {
      type.members.push_back(std::move(*member));
    }
  }
}

std::optional<Member> TypeReader::read_member(const Die& die) {
  // Skipped are static members, and virtual bases, whose offset is known only at run time.
  const bool is_data = die.tag() == DW_TAG_member && !die.has(DW_AT_declaration);
  const bool is_base = die.tag() == DW_TAG_inheritance && !die.has(DW_AT_virtuality);
  if (!is_data && !is_base) {
    return std::nullopt;
  }
  Member member{.name = member_name(die),
                .type = &read_type_of(die),
                .offset = die.number(DW_AT_data_member_location).value_or(0)};
  if (const auto width = die.number(DW_AT_bit_size)) {
    const std::size_t first_bit = first_bit_of(die, *width);
    member.offset = first_bit / CHAR_BIT;
    member.first_bit = first_bit % CHAR_BIT;
    member.bit_count = *width;
  }
  return member;
}

}  // namespace warpdiff::detail::tools
