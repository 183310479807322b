#pragma once

// Buffers from and to NumPy's .npy files.

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <warpdiff/detail/number_type.hpp>
#include <warpdiff/harness.hpp>

namespace warpdiff {

namespace detail {

/// The elements, little-endian and in C order.
struct NpyArray {
  std::vector<std::size_t> shape;
  std::vector<unsigned char> bytes;
};

NpyArray read_npy(const std::string& path, NumberType type, const ElementType& element);
void write_npy(const std::string& path, NumberType type, const std::vector<std::size_t>& shape,
               const void* elements);

}  // namespace detail

/// A buffer with a file's elements and shape, in C order. Nothing is converted: throws Error,
/// with the cause, unless the file is whole and its elements are of type T. Records load as
/// structs with the same fields, and complex numbers as float2, double2 and the like.
template <class T>
[[nodiscard]] Buffer<T> load_npy(Harness& harness, const std::string& name, const std::string& path,
                                 detail::ElementType type = detail::element_type<T>()) {
  detail::NpyArray array = detail::read_npy(path, detail::number_type<T>(), type);
  std::vector<T> values;
  values.reserve(array.bytes.size() / sizeof(T));
  for (std::size_t offset = 0; offset < array.bytes.size(); offset += sizeof(T)) {
    values.push_back(detail::load<T>(&array.bytes[offset]));
  }
  return harness.buffer(name, values, type).reshape(std::move(array.shape));
}

/// Writes a buffer's elements, in its shape. If that fails, it throws Error and leaves any existing
/// file as it was.
template <class T>
void save_npy(const std::string& path, const Buffer<T>& buffer) {
  const std::vector<T> values = buffer.to_vector();
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<unsigned char> bytes(values.begin(), values.end());
    detail::write_npy(path, detail::number_type<T>(), buffer.shape(), bytes.data());
  } else {
    detail::write_npy(path, detail::number_type<T>(), buffer.shape(), values.data());
  }
}

}  // namespace warpdiff
