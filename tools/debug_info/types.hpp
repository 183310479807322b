#pragma once

// C++ types as a tree. type_reader.cpp reads them from DWARF. types.cpp flattens a type to a
// Layout, and compares two compilers' versions of a type.

#include <cstddef>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/model/image.hpp"
#include "core/os/elf/dwarf.hpp"

namespace warpdiff::detail::tools {

struct Type;

/// A data member or a base class.
struct Member {
  /// Empty if source code never names the member: a base, an anonymous union, or std::array's
  /// storage.
  std::string name;
  const Type* type = nullptr;
  std::size_t offset = 0;
  /// A bit-field's first bit within the byte at `offset`, and its width. Both are 0 for other
  /// members.
  std::size_t first_bit = 0;
  std::size_t bit_count = 0;
};

/// A C++ type as one compiler laid it out, without typedefs and qualifiers.
struct Type {
  enum class Form {
    scalar,
    pointer,
    array,
    structure,
    union_type,
    /// void, a function, or a type that is declared but not defined. The size is 0.
    unknown,
  };

  Form form = Form::unknown;
  std::string name;
  std::size_t size = 0;
  /// Set only for a scalar.
  Scalar scalar = Scalar::opaque;
  /// What a pointer points to, or an array's element.
  const Type* target = nullptr;
  /// True for a pointer to const.
  bool to_const = false;
  /// The number of an array's elements.
  std::size_t count = 0;
  std::vector<Member> members;
};

struct TypedParameter {
  std::string name;
  const Type* type = nullptr;
  bool is_restrict = false;
};

/// Lists a type's scalars, in rising order of offset.
Layout flatten(const Type& type);

/// The innermost element if the type is an array, else the type itself.
const Type& innermost_element(const Type& type);

/// Finds the types that the host and the device lay out differently, following members and
/// pointers. Each type is reported once.
class ConflictFinder {
 public:
  /// `subject` is how a report refers to a value of the type, such as "parameter `n`".
  void compare(const Type& host, const Type& device, const std::string& subject);

  [[nodiscard]] const std::vector<LayoutConflict>& conflicts() const { return conflicts_; }

 private:
  std::set<std::pair<const Type*, const Type*>> compared_;
  std::vector<LayoutConflict> conflicts_;
};

/// The phrase "`subject` is 8 bytes on the host and 4 on the device".
std::string size_difference(const std::string& subject, std::size_t host, std::size_t device);

/// Turns one file's DWARF types into Types, which live as long as the reader.
class TypeReader {
 public:
  TypeReader() = default;
  TypeReader(const TypeReader&) = delete;
  TypeReader& operator=(const TypeReader&) = delete;

  /// Records that `scope` directly encloses `entry`, so that type names can be qualified.
  void set_scope(const Die& entry, const Die& scope) { parents_.emplace(entry.identity(), scope); }
  /// The type of a variable or parameter.
  const Type& type_of(const Die& entry);
  /// A function's parameters, with packs expanded. An unnamed parameter is named by position: "#2".
  std::vector<TypedParameter> parameters_of(const Die& function);

 private:
  /// A pointer whose target type has not been read yet. Targets are read last, because a target may
  /// be the very type that is being read.
  struct OpenPointer {
    Type* pointer;
    Die die;
  };

  const Type& read_type_of(const Die& entry);
  [[nodiscard]] std::string name_of_type(const Die& entry) const;
  /// The namespaces and classes around a type, such as "geometry::Mesh::".
  [[nodiscard]] std::string scope_of(const Die& type) const;
  void read(const Die& die, Type& type);
  void read_base(const Die& die, Type& type);
  void read_array(const Die& die, Type& type);
  void read_record(const Die& die, Type& type);
  std::optional<Member> read_member(const Die& die);
  void make_complex(Type& type);

  /// The namespace or class around each namespace and type, by Die::identity().
  std::unordered_map<const void*, Die> parents_;
  const Type void_{.name = "void"};
  std::deque<Type> types_;
  std::unordered_map<const void*, const Type*> by_identity_;
  std::vector<OpenPointer> open_pointers_;
};

}  // namespace warpdiff::detail::tools
