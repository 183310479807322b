#include "core/ptx/inferred_types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>

#include "core/model/demangled_names.hpp"
#include "core/model/names.hpp"
#include "core/ptx/memory_uses.hpp"

namespace warpdiff::detail::inline core::ptx {
namespace {

/// A list's nodes point to more nodes without end, so pointers are followed only this far.
constexpr int deepest_pointer_chain = 3;
/// A longer stride is taken for the pitch of a row, and not for the size of a struct.
constexpr std::int64_t largest_struct_bytes = 4096;
/// CUDA's limit on a kernel's parameters, and so on a struct that is no element of an array.
constexpr std::int64_t largest_functor_bytes = 32764;

struct BuiltInType {
  std::string_view name;
  /// What the names of its vector types start with, as `uint` in `uint4`.
  std::string_view vector_name;
  Scalar scalar;
  std::size_t size;
};

// Types of one byte are missing, because a pointer to bytes often points to something else.
constexpr auto built_in_types = std::to_array<BuiltInType>({
    {"short", "short", Scalar::signed_integer, 2},
    {"unsigned short", "ushort", Scalar::unsigned_integer, 2},
    {"int", "int", Scalar::signed_integer, 4},
    {"unsigned int", "uint", Scalar::unsigned_integer, 4},
    {"long", "long", Scalar::signed_integer, 8},
    {"unsigned long", "ulong", Scalar::unsigned_integer, 8},
    {"long long", "longlong", Scalar::signed_integer, 8},
    {"unsigned long long", "ulonglong", Scalar::unsigned_integer, 8},
    {"__half", "__half", Scalar::float16, 2},
    {"__nv_bfloat16", "__nv_bfloat16", Scalar::bfloat16, 2},
    {"float", "float", Scalar::float32, 4},
    {"double", "double", Scalar::float64, 8},
});

std::optional<Layout> built_in_layout(const std::string& name) {
  constexpr std::string_view members = "xyzw";
  for (const BuiltInType& type : built_in_types) {
    if (name == type.name) {
      return scalar_layout(name, type.scalar, type.size);
    }
    Layout vector{name};
    for (const char member : members) {
      vector.fields.push_back({{'.', member}, type.scalar, vector.size, type.size});
      vector.size += type.size;
      if (name == fmt::format("{}{}", type.vector_name, vector.fields.size())) {
        return vector;
      }
    }
  }
  return std::nullopt;
}

using PlaceSet = std::set<std::size_t>;

/// A field, and for a pointer the places that it points to. Here an opaque field has any size.
struct Slot {
  Field field;
  PlaceSet targets;
};

class TypeBuilder {
 public:
  TypeBuilder(MemoryUses uses, Build& build) : uses_(std::move(uses)), build_(build) {}

  /// `spelling` is the parameter's type in the kernel's symbol, or is empty.
  Layout parameter(const Variable& variable, const std::string& spelling) {
    const PlaceSet own{uses_.named.at(variable.name)};
    if (std::optional<Layout> known = built_in_layout(spelling);
        known && known->size == variable.size) {
      return *known;
    }
    const Place& place = uses_.places[*own.begin()];
    const auto is_outside = [&](const ScalarUse& use) {
      return use.stride != 0 || use.offset < 0 || use.offset + use.size > variable.size;
    };
    // No byte is padding unless every read is known. A wider field may also overlap a narrower one.
    Bytes is_read(variable.size, place.escapes || std::ranges::any_of(place.uses, is_outside));
    std::vector<ScalarUse> uses = place.uses;
    std::erase_if(uses, is_outside);
    for (const ScalarUse& use : uses) {
      std::fill_n(is_read.begin() + use.offset, use.size, 1);
    }
    std::vector<Slot> slots = slots_of(uses, variable.size);
    if (spelling.ends_with('*') && variable.size == sizeof(void*)) {
      return pointer_parameter(spelling, slots.size() == 1 ? slots[0].targets : PlaceSet());
    }
    return assemble(std::move(slots), is_read, 0);
  }

  void type_variable(std::string_view kernel_symbol, core::Variable& variable) {
    const auto place = uses_.named.find(variable.gpu_symbol);
    std::optional<Layout> element =
        place == uses_.named.end() ? std::nullopt : element_of({place->second}, 0);
    if (!element) {
      return;
    }
    const auto holds = [&](auto is_wanted) {
      return std::ranges::any_of(element->fields, is_wanted, &Field::scalar);
    };
    if (holds([](Scalar scalar) { return scalar == Scalar::pointer; })) {
      build_.elements.push_back({view_name(kernel_symbol, variable), std::move(*element)});
    } else if (variable.size % element->size == 0 &&
               (variable.element.size == 1 || holds(is_float))) {
      variable.element = std::move(*element);
    }
  }

 private:
  Layout pointer_parameter(std::string spelling, const PlaceSet& targets) {
    constexpr std::string_view constant = " const";
    Layout layout = scalar_layout(new_name(), Scalar::pointer, sizeof(void*));
    spelling.pop_back();
    if (spelling.ends_with(constant)) {
      layout.fields[0].to_const = true;
      spelling.resize(spelling.size() - constant.size());
    }
    const std::optional<Layout> known = built_in_layout(spelling);
    add_pointee(layout, layout.fields[0], known ? known : element_of(targets, 1));
    return layout;
  }

  /// A type that holds pointers needs a name of its own, since their pointees are listed under it.
  std::string new_name() {
    return fmt::format("{}{}.{}", inferred_type_prefix, build_.kernels.size(), ++names_);
  }

  void add_pointee(const Layout& holder, const Field& pointer, std::optional<Layout> pointee) {
    if (pointee) {
      build_.elements.push_back({pointee_name(holder, pointer), std::move(*pointee)});
    }
  }

  [[nodiscard]] Field field_for(const ScalarUse& use, std::size_t offset) const {
    const bool is_pointer = use.target && uses_.places[*use.target].is_addressed;
    return {
        .scalar = is_pointer ? Scalar::pointer : use.scalar, .offset = offset, .size = use.size};
  }

  /// The fields of an element of `size` bytes, in order. Where uses overlap, a pointer is preferred
  /// to a float, a float to an integer, that to a mere copy, and a narrow field to a wide one.
  [[nodiscard]] std::vector<Slot> slots_of(std::span<const ScalarUse> uses,
                                           std::size_t size) const {
    std::map<std::tuple<bool, bool, bool, std::size_t, std::size_t>, Slot> by_preference;
    const auto period = static_cast<std::int64_t>(size);
    for (const ScalarUse& use : uses) {
      const Field field = field_for(use, (use.offset % period + period) % period);
      Slot& slot = by_preference[{field.scalar != Scalar::pointer, !is_float(field.scalar),
                                  field.scalar == Scalar::opaque, field.size, field.offset}];
      slot.field = field;
      if (use.target) {
        slot.targets.insert(*use.target);
      }
    }
    std::vector<Slot> slots;
    Bytes is_taken(size, 0);
    for (auto& [preference, slot] : by_preference) {
      if (slot.field.offset + slot.field.size <= size) {
        const auto bytes = std::span(is_taken).subspan(slot.field.offset, slot.field.size);
        if (std::ranges::count(bytes, 1) == 0) {
          std::ranges::fill(bytes, 1);
          slots.push_back(std::move(slot));
        }
      }
    }
    std::ranges::sort(slots, {}, [](const Slot& slot) { return slot.field.offset; });
    return slots;
  }

  /// Makes a type from its slots. Other bytes are opaque if `has_value` is set, and else padding.
  Layout assemble(std::vector<Slot> slots, const Bytes& has_value, int depth) {
    Layout layout{new_name(), has_value.size()};
    auto slot = slots.begin();
    for (std::size_t at = 0; at < layout.size;) {
      std::vector<Field>& fields = layout.fields;
      const std::string path = fmt::format(".<byte {}>", at);
      slot = std::find_if(slot, slots.end(),
                          [](const Slot& next) { return next.field.scalar != Scalar::opaque; });
      if (slot != slots.end() && slot->field.offset == at) {
        slot->field.path = slot->field.size == layout.size ? "" : path;
        describe_pointer(layout, *slot, depth);
        fields.push_back(slot->field);
        at += (slot++)->field.size;
        continue;
      }
      const bool continues = !fields.empty() && fields.back().scalar == Scalar::opaque &&
                             fields.back().offset + fields.back().count == at;
      if (has_value[at] != 0 && continues) {
        ++fields.back().count;
      } else if (has_value[at] != 0) {
        fields.push_back({.path = at == 0 && slot == slots.end() ? "" : path, .offset = at});
      }
      ++at;
    }
    return layout;
  }

  void describe_pointer(const Layout& holder, Slot& slot, int depth) {
    if (slot.field.scalar != Scalar::pointer) {
      return;
    }
    slot.field.to_const = std::ranges::none_of(slot.targets, [&](std::size_t target) {
      return uses_.places[target].is_written || uses_.places[target].escapes;
    });
    if (depth < deepest_pointer_chain) {
      add_pointee(holder, slot.field, element_of(slot.targets, depth + 1));
    }
  }

  /// The size of an element: the stride of the uses, or their extent if they have no stride.
  static std::size_t element_bytes(std::span<const ScalarUse> uses) {
    std::int64_t stride = 0;
    std::int64_t extent = 0;
    std::int64_t widest = 1;
    for (const ScalarUse& use : uses) {
      const auto size = static_cast<std::int64_t>(use.size);
      // An access is aligned, so its stride is a multiple of its size.
      stride = std::gcd(stride, std::lcm(use.stride, size));
      extent = std::max(extent, use.offset + size);
      widest = std::max(widest, size);
    }
    const std::int64_t bytes = stride != 0 ? stride : (extent + widest - 1) / widest * widest;
    return bytes > 0 && bytes <= (stride != 0 ? largest_struct_bytes : largest_functor_bytes)
               ? bytes
               : widest;
  }

  /// The element type of the memory at some places. Absent if the kernel shows no use of them.
  std::optional<Layout> element_of(const PlaceSet& places, int depth) {
    std::vector<ScalarUse> uses;
    for (const std::size_t place : places) {
      std::ranges::copy(uses_.places[place].uses, std::back_inserter(uses));
    }
    if (uses.empty()) {
      return std::nullopt;
    }
    std::size_t size = element_bytes(uses);
    std::vector<Slot> slots = slots_of(uses, size);
    // Fields of one type are taken for neighbours in an array, which an unrolled loop also gives.
    const auto is_like_first = [&](const Slot& slot) {
      const auto kind = [](const Field& field) {
        const bool is_plain = !is_float(field.scalar) && field.scalar != Scalar::pointer;
        return std::pair(is_plain ? Scalar::opaque : field.scalar, field.size);
      };
      return kind(slot.field) == kind(slots[0].field);
    };
    if (!slots.empty() && std::ranges::all_of(slots, is_like_first)) {
      size = slots[0].field.size;
      slots = slots_of(uses, size);
    }
    return assemble(std::move(slots), Bytes(size, 1), depth);
  }

  MemoryUses uses_;
  Build& build_;
  int names_ = 0;
};

}  // namespace

std::string view_name(std::string_view kernel_symbol, const core::Variable& variable) {
  return fmt::format("{} in {}", variable.gpu_symbol, kernel_symbol);
}

std::vector<Parameter> infer_types(const Module& module, const Function& entry, Build& build) {
  std::vector<std::string> spellings = parameter_types(function_name(entry.name));
  if (spellings.size() != entry.parameters.size()) {
    spellings.assign(entry.parameters.size(), "");
  }
  TypeBuilder builder(find_memory_uses(module, entry), build);
  std::vector<Parameter> parameters;
  for (const Variable& parameter : entry.parameters) {
    if (parameter.size > largest_functor_bytes) {
      throw_syntax_error(parameter.declaration.front().line, "a parameter is too large");
    }
    const std::size_t index = parameters.size();
    parameters.push_back(
        {fmt::format("parameter {}", index + 1), builder.parameter(parameter, spellings[index])});
  }
  for (core::Variable& variable : build.variables) {
    builder.type_variable(entry.name, variable);
  }
  return parameters;
}

}  // namespace warpdiff::detail::inline core::ptx
