#pragma once

// C++ types as a tree, their flattening to a Layout, and the comparison of two compilers' types.

#include <cstddef>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/model/image.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail {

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

/// False if the type, or the type of one of its members, is declared but not defined in the debug
/// information.
bool is_fully_known(const Type& type);

/// Finds the types that the host and the device lay out differently, following members and
/// pointers. Each type is reported once.
class ConflictFinder {
 public:
  /// `subject` is how a report refers to a value of the type, such as "parameter `n`".
  void compare(const Type& host, const Type& device, const std::string& subject);

  [[nodiscard]] const std::vector<LayoutConflict>& conflicts() const { return conflicts_; }

 private:
  void compare_members(const Type& host, const Type& device, const std::string& subject);

  std::set<std::pair<const Type*, const Type*>> compared_;
  std::vector<LayoutConflict> conflicts_;
};

/// The phrase "`subject` is 8 bytes on the host and 4 on the device".
std::string size_difference(const std::string& subject, std::size_t host, std::size_t device);

}  // namespace warpdiff::detail
