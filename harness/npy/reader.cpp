#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include <warpdiff/error.hpp>
#include <warpdiff/npy.hpp>

#include "core/model/contents.hpp"
#include "emu/source/identify.hpp"
#include "harness/context/memory/element_choice.hpp"
#include "harness/npy/npy.hpp"

namespace warpdiff::detail::harness {
namespace {

/// A file that knows how many bytes are left, so that a damaged header cannot cause a huge
/// allocation.
class NpyInput {
 public:
  explicit NpyInput(const std::string& path) {
    std::error_code error;
    left_ = std::filesystem::file_size(path, error);
    if (error) {
      throw std::invalid_argument(error.message());
    }
    file_.open(path, std::ios::binary);
    check();
  }

  [[nodiscard]] std::size_t left() const { return left_; }

  template <class Container = std::string>
  Container read(std::size_t count, std::string_view part) {
    if (count > left_) {
      throw std::invalid_argument(fmt::format(
          "it is cut short: {} takes {} bytes, and only {} are left", part, count, left_));
    }
    Container bytes(count, 0);
    file_.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(count));
    check();
    left_ -= count;
    return bytes;
  }

 private:
  void check() const {
    if (!file_) {
      throw std::invalid_argument(std::generic_category().message(errno));
    }
  }

  std::ifstream file_;
  std::size_t left_ = 0;
};

NpyHeader read_header(NpyInput& input) {
  const std::string magic = input.read(std::min(npy_magic.size(), input.left()), "its start");
  if (magic.starts_with("PK")) {
    throw std::invalid_argument("it is a zip archive, as .npz files are; unzip it first");
  }
  if (!npy_magic.starts_with(magic)) {
    throw std::invalid_argument("it is not a .npy file, which starts with \\x93NUMPY");
  }
  const auto version = input.read<Bytes>(2, "its version");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    throw std::invalid_argument(
        fmt::format("its format is version {}.{}, and warpdiff reads 1.0, 2.0 and 3.0", version[0],
                    version[1]));
  }
  auto length = input.read<Bytes>(version[0] == 1 ? 2 : 4, "its header's length");
  length.resize(sizeof(std::uint32_t));
  return parse_npy_header(input.read(load<std::uint32_t>(length.data()), "its header"));
}

/// The size of the array's data. As in NumPy, the shape must not overflow even if one dimension is
/// 0.
std::size_t data_bytes(const NpyHeader& header) {
  std::ptrdiff_t bytes = static_cast<std::ptrdiff_t>(header.element.size);
  for (const std::size_t extent : header.shape) {
    if (__builtin_mul_overflow(bytes, std::max<std::size_t>(extent, 1), &bytes)) {
      throw std::invalid_argument(
          fmt::format("its shape {} is too large for any memory", shape_text(header.shape)));
    }
  }
  return std::ranges::count(header.shape, 0) != 0 ? 0 : bytes;
}

void make_native(Bytes& bytes, const Dtype& element) {
  for (const Dtype::Swap& swap : element.swaps) {
    for (std::size_t at = swap.offset; at < bytes.size(); at += element.size) {
      std::reverse(&bytes[at], &bytes[at] + swap.size);
    }
  }
  if (element.kind == 'b') {
    std::ranges::replace_if(
        bytes, [](std::uint8_t byte) { return byte > 1; }, 1);
  }
}

Bytes in_c_order(const Bytes& bytes, const NpyHeader& header) {
  const std::size_t size = header.element.size;
  Bytes ordered(bytes.size());
  for (std::size_t from = 0; from < bytes.size() / size; ++from) {
    std::size_t rest = from;
    std::size_t to = 0;
    for (const std::size_t extent : header.shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::copy_n(&bytes[from * size], size, &ordered[to * size]);
  }
  return ordered;
}

NpyArray read_array(const std::string& path, const Dtype& wanted, const Layout* layout) {
  NpyInput input(path);
  const NpyHeader header = read_header(input);
  const char kind = header.element.kind == 'c' ? 'V' : header.element.kind;
  if (kind != wanted.kind || header.element.size != wanted.size) {
    throw std::invalid_argument(fmt::format(
        "it holds {}, but {} was asked for; change the type, or convert it with astype()",
        dtype_name(header.element), dtype_name(wanted)));
  }
  if (kind == 'V' && layout != nullptr) {
    require_same_fields(header.element, *layout);
  }
  const std::string data = "the data of shape " + shape_text(header.shape);
  auto bytes = input.read<Bytes>(data_bytes(header), data);
  if (input.left() != 0) {
    throw std::invalid_argument(fmt::format(
        "{} bytes follow {}; it is damaged, or holds several arrays", input.left(), data));
  }
  make_native(bytes, header.element);
  return {header.shape, header.is_fortran_order ? in_c_order(bytes, header) : std::move(bytes)};
}

}  // namespace

}  // namespace warpdiff::detail::harness

// Declared in <warpdiff/npy.hpp>.
namespace warpdiff::detail {

using namespace harness;

NpyArray read_npy(const std::string& path, NumberType type, const ElementType& element) {
  // Only a source that the compile step has seen describes its types.
  const ElementDescription* description =
      element.image != nullptr
          ? describe_element(element, emu::image_at(element.image).builds.front())
          : nullptr;
  try {
    return read_array(path, dtype_of(type),
                      description != nullptr ? &description->layout : nullptr);
  } catch (const std::invalid_argument& problem) {
    throw Error(fmt::format("warpdiff: cannot load {}: {}", path, problem.what()));
  }
}

}  // namespace warpdiff::detail
