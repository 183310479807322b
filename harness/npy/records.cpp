// Compares the fields of a file's records with the members of a struct.

#include <fmt/format.h>

#include <stdexcept>

#include "harness/npy/npy.hpp"

namespace warpdiff::detail::harness {
namespace {

/// A letter for each byte, as in Dtype::bytes. `?` is a byte that NumPy has no type for.
std::string letters_of(const Layout& layout) {
  std::string letters(layout.size, 'V');
  for (const Field& field : layout.fields) {
    const bool is_foreign = field.scalar == Scalar::opaque || field.scalar == Scalar::bfloat16;
    for (std::size_t byte = 0; byte < field.size * field.count; ++byte) {
      const char letter = byte % field.size == 0 ? kind_of(field.scalar) : '+';
      letters.at(field.offset + byte) = is_foreign ? '?' : letter;
    }
  }
  return letters;
}

bool is_same_letter(char in_file, char in_struct) {
  const bool is_byte = in_file == 'b' || in_file == 'S';
  return in_file == in_struct || in_struct == '?' ||
         (is_byte && (in_struct == 'i' || in_struct == 'u'));
}

/// The number that holds a byte, such as "float32 at byte 4".
std::string number_at(const std::string& letters, std::size_t byte) {
  const std::size_t start = letters.find_last_not_of('+', byte);
  const std::size_t end = std::min(letters.find_first_not_of('+', start + 1), letters.size());
  return fmt::format("{} at byte {}",
                     letters[start] == 'V' ? "padding" : dtype_name({letters[start], end - start}),
                     start);
}

}  // namespace

char kind_of(Scalar scalar) {
  switch (scalar) {
    case Scalar::signed_integer:
      return 'i';
    case Scalar::float16:
    case Scalar::float32:
    case Scalar::float64:
      return 'f';
    case Scalar::bfloat16:
      return 'V';
    default:
      return 'u';
  }
}

void require_same_fields(const Dtype& record, const Layout& layout) {
  if (record.bytes.find_first_not_of('V') == std::string::npos) {
    return;  // Raw bytes, as save_npy writes them.
  }
  const std::string letters = letters_of(layout);
  for (std::size_t byte = 0; byte < letters.size(); ++byte) {
    if (!is_same_letter(record.bytes.at(byte), letters[byte])) {
      throw std::invalid_argument(fmt::format("its elements have {}, where {} has {}",
                                              number_at(record.bytes, byte), layout.name,
                                              number_at(letters, byte)));
    }
  }
  for (const Field& field : layout.fields) {
    const auto named =
        field.path.empty() ? record.offsets.end() : record.offsets.find(field.path.substr(1));
    if (named != record.offsets.end() && named->second != field.offset) {
      throw std::invalid_argument(
          fmt::format("its records have `{}` at byte {}, and {} has it at byte {}", named->first,
                      named->second, layout.name, field.offset));
    }
  }
}

}  // namespace warpdiff::detail::harness
