#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>
#include <warpdiff/detail/number_type.hpp>
#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail::harness {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// NumPy's type of an element.
struct Dtype {
  /// Where a big-endian number lies in the element.
  struct Swap {
    std::size_t offset;
    std::size_t size;
  };

  /// NumPy's letter for the kind of type. 'V' stands for raw bytes and for records.
  char kind = 'V';
  std::size_t size = 0;
  std::vector<Swap> swaps;
  /// A letter for each byte: the kind of the number that starts there, `+` for the rest of a
  /// number, `V` for padding and raw bytes, and `S` for text.
  std::string bytes;
  /// Where a record's own fields start, by name.
  std::map<std::string, std::size_t> offsets;
};

Dtype dtype_of(NumberType type);
/// The type's name as NumPy prints it, such as "float32".
std::string dtype_name(const Dtype& type);

/// NumPy's letter for a kind of scalar.
char kind_of(Scalar scalar);
/// Throws std::invalid_argument, with the cause, if a file's records or complex numbers do not have
/// the fields of a struct of their size. Names may differ, unless a name is another member's.
void require_same_fields(const Dtype& record, const Layout& layout);

struct NpyHeader {
  Dtype element;
  bool is_fortran_order = false;
  std::vector<std::size_t> shape;
};

/// Reads the Python dictionary at a file's start. Throws std::invalid_argument, with the cause.
NpyHeader parse_npy_header(std::string_view text);

/// As Python prints a tuple: "(3,)", "(2, 3)".
std::string shape_text(const std::vector<std::size_t>& shape);

/// Writes an array as a .npy file. Structs become NumPy records with their members' names. Throws
/// Error.
void write_npy(const std::string& path, const Layout& element,
               const std::vector<std::size_t>& shape, ByteView bytes);

}  // namespace warpdiff::detail::harness
