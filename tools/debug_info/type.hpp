#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/model/layout.hpp"

namespace warpdiff::detail {

struct Type;

/// A data member or a base class.
struct Member {
  /// Empty where a person writes none: a base, an anonymous union, the storage of a std::array.
  std::string name;
  const Type* type = nullptr;
  std::size_t offset = 0;
  /// Of a bit-field: its first bit within the byte at `offset`, and its width. Else both are 0.
  std::size_t first_bit = 0;
  std::size_t bit_count = 0;
};

/// A C++ type as one compiler laid it out, with typedefs and qualifiers seen through.
struct Type {
  enum class Form {
    scalar,
    pointer,
    array,
    structure,
    /// A union.
    overlay,
    /// void, a function, or a type that the debug information only declares. Its size reads 0.
    unknown,
  };

  Form form = Form::unknown;
  std::string name;
  std::size_t size = 0;
  /// Of a scalar.
  Scalar scalar = Scalar::opaque;
  /// What a pointer points to, or an array's element.
  const Type* target = nullptr;
  /// Of a pointer.
  bool to_const = false;
  /// Of an array.
  std::size_t count = 0;
  std::vector<Member> members;
};

/// A function's parameter.
struct TypedName {
  std::string name;
  const Type* type = nullptr;
  bool is_restrict = false;
};

}  // namespace warpdiff::detail
