#include "harness/npy/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <stdexcept>

#include <warpdiff/error.hpp>
#include <warpdiff/npy.hpp>

#include "core/os/files.hpp"

namespace warpdiff::detail::harness {
namespace {

std::string descr_of(char kind, std::size_t size) {
  return fmt::format("'{}{}{}'", size == 1 || kind == 'V' ? '|' : '<', kind, size);
}

/// NumPy's description of a struct. It falls back to raw bytes if fields overlap or have no
/// distinct names.
std::string descr_of(const Layout& layout) {
  const std::vector<Field>& fields = layout.fields;
  if (fields.size() == 1 && fields[0].path.empty() && fields[0].size == layout.size) {
    return descr_of(kind_of(fields[0].scalar), layout.size);
  }
  const auto is_plain = [](char character) { return character > '\'' && character != '\\'; };
  std::vector<std::string> parts;
  std::set<std::string> paths;
  std::size_t end = 0;
  const auto pad_to = [&](std::size_t offset) {
    if (offset > end) {
      parts.push_back(fmt::format("('', {})", descr_of('V', offset - end)));
    }
  };
  for (const Field& field : fields) {
    if (field.offset < end || !field.path.starts_with('.') || !paths.insert(field.path).second ||
        !std::ranges::all_of(field.path, is_plain)) {
      return descr_of('V', layout.size);
    }
    pad_to(field.offset);
    parts.push_back(fmt::format("('{}', {}{})", field.path.substr(1),
                                descr_of(kind_of(field.scalar), field.size),
                                field.count > 1 ? ", " + shape_text({field.count}) : ""));
    end = field.offset + field.size * field.count;
  }
  pad_to(layout.size);
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

/// The file's magic string and header, in format 1.0, or in 2.0 if the header is too long for 1.0.
Bytes file_start(const std::string& descr, const std::vector<std::size_t>& shape) {
  constexpr std::size_t alignment = 64;
  std::string header = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}", descr,
                                   shape_text(shape));
  const std::uint8_t version = header.size() + alignment < 0x10000 ? 1 : 2;
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  Bytes start(npy_magic.begin(), npy_magic.end());
  start.push_back(version);
  start.push_back(0);
  header.append(alignment - 1 - (start.size() + length_bytes + header.size()) % alignment, ' ');
  header += '\n';
  for (std::size_t byte = 0; byte < length_bytes; ++byte) {
    start.push_back(static_cast<std::uint8_t>(header.size() >> (8 * byte)));
  }
  start.insert(start.end(), header.begin(), header.end());
  return start;
}

void write_array(const std::string& path, const std::string& descr,
                 const std::vector<std::size_t>& shape, ByteView bytes) {
  Bytes file = file_start(descr, shape);
  file.insert(file.end(), bytes.begin(), bytes.end());
  try {
    replace_file(path, file);
  } catch (const std::runtime_error& problem) {
    throw Error(fmt::format("warpdiff: cannot save {}: {}", path, problem.what()));
  }
}

}  // namespace

void write_npy(const std::string& path, const Layout& element,
               const std::vector<std::size_t>& shape, ByteView bytes) {
  write_array(path, descr_of(element), shape, bytes);
}

}  // namespace warpdiff::detail::harness

// Declared in <warpdiff/npy.hpp>.
namespace warpdiff::detail {

using namespace harness;

void write_npy(const std::string& path, NumberType type, const std::vector<std::size_t>& shape,
               const void* elements) {
  const std::size_t size =
      std::accumulate(shape.begin(), shape.end(), type.size, std::multiplies());
  write_array(path, descr_of(dtype_of(type).kind, type.size), shape,
              {static_cast<const std::uint8_t*>(elements), size});
}

}  // namespace warpdiff::detail
