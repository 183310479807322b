#pragma once

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/model/address_space.hpp"

namespace warpdiff::detail::inline core {

/// What warpdiff's cuTensorMapEncodeTiled puts in a CUtensorMap: its own arguments. NVIDIA's
/// encoding is not published, so the GPU's worker finds these by their signature and has its driver
/// encode them. Recordings' keys depend on this layout.
struct TensorMap {
  static constexpr std::size_t most_rank = 5;
  static constexpr std::size_t alignment = 64;
  static constexpr std::uint64_t expected_signature = 0x70616d2d66666964;

  /// Aligned, so that the search for a launch's pointers finds it.
  Address address = 0;
  /// CUTLASS clears a bit here, to work round a fault of some drivers.
  std::uint64_t unused = 0;
  std::array<std::uint64_t, most_rank> sizes{};
  /// In bytes, for each dimension but the first.
  std::array<std::uint64_t, most_rank - 1> strides{};
  std::array<std::uint16_t, most_rank> box{};
  /// A copy takes every so many elements of the box.
  std::array<std::uint8_t, most_rank> steps{};
  std::uint8_t rank = 0;
  /// These five hold the driver's enumerators.
  std::uint8_t type = 0;
  std::uint8_t interleave = 0;
  std::uint8_t swizzle = 0;
  std::uint8_t promotion = 0;
  std::uint8_t fill = 0;
  std::array<std::uint8_t, 11> reserved{};
  std::uint64_t signature = expected_signature;

  [[nodiscard]] bool is_encoded() const { return signature == expected_signature; }
  /// The width of the rows within which a swizzle moves 16-byte units. It is 16 for no swizzle.
  [[nodiscard]] unsigned swizzle_bytes() const { return 16U << swizzle; }

  [[nodiscard]] unsigned element_bytes() const {
    switch (type) {
      case CU_TENSOR_MAP_DATA_TYPE_UINT8:
        return 1;
      case CU_TENSOR_MAP_DATA_TYPE_UINT16:
      case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
      case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
        return 2;
      case CU_TENSOR_MAP_DATA_TYPE_UINT64:
      case CU_TENSOR_MAP_DATA_TYPE_INT64:
      case CU_TENSOR_MAP_DATA_TYPE_FLOAT64:
        return 8;
      default:
        return 4;
    }
  }
};

static_assert(sizeof(TensorMap) == sizeof(CUtensorMap));

}  // namespace warpdiff::detail::inline core
