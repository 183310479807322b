#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/contents.hpp"

namespace warpdiff::detail::inline core {

enum class Scalar {
  signed_integer,
  unsigned_integer,
  float16,
  bfloat16,
  float32,
  float64,
  pointer,
  /// Bytes of unknown meaning (a union, a bit-field, an undescribed type). The size is 1.
  opaque,
};

/// `count` scalars that lie side by side.
struct Field {
  /// The member's path within an element, such as ".position.x", or empty for a scalar type. For an
  /// array (count > 1), the path has no index.
  std::string path;
  Scalar scalar = Scalar::opaque;
  std::size_t offset = 0;
  std::size_t size = 1;
  std::size_t count = 1;
  /// The bits of each byte that belong to the field. Only a bit-field has a mask other than 0xff.
  std::uint8_t bits = 0xff;
  /// For a pointer: whether it points to const.
  bool to_const = false;

  bool operator==(const Field&) const = default;
};

/// A type flattened to its scalars. Bytes that no field covers are padding.
struct Layout {
  std::string name;
  std::size_t size = 0;
  std::vector<Field> fields;

  bool operator==(const Layout&) const = default;
};

bool is_float(Scalar scalar);
/// A type that is one scalar.
Layout scalar_layout(std::string name, Scalar scalar, std::size_t size);
/// A type of which nothing is known but its size.
Layout opaque_layout(std::string name, std::size_t size);
/// For each byte of the type, the bits that are not padding.
Bytes value_mask(const Layout& layout);
/// Whether the type is one that a program declares. Otherwise it is unknown or was inferred from
/// PTX, and any of its bytes may be padding.
bool is_declared(const Layout& layout);
/// Starts the name of a type that was inferred from PTX.
inline constexpr std::string_view inferred_type_prefix = "type ";
/// Whether an unwritten byte lies in a gap such as a struct's padding leaves: one that follows a
/// written byte, and ends at a multiple of an alignment that is larger than the gap. `flags` says
/// which bytes from the address `start` are written, and `at` is an index into it.
bool may_be_padding(std::uint64_t start, ByteView flags, std::size_t at);
/// The name, in Build::elements, of the type that a pointer field of `holder` points to.
std::string pointee_name(const Layout& holder, const Field& pointer);

}  // namespace warpdiff::detail::inline core
