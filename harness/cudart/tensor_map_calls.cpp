// cuTensorMapEncodeTiled, which describes a tensor to the kernels' bulk copies.

#include <algorithm>
#include <cstring>
#include <span>

#include "core/model/tensor_map.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

template <class Number>
bool are_within(const Number* numbers, std::size_t count, std::uint64_t least, std::uint64_t most) {
  return count == 0 ||
         (numbers != nullptr && std::ranges::all_of(std::span(numbers, count), [&](Number number) {
            return number >= least && number <= most;
          }));
}

/// The rules that relate one argument to another.
bool is_consistent(const TensorMap& map) {
  const bool is_interleaved = map.interleave != CU_TENSOR_MAP_INTERLEAVE_NONE;
  const unsigned unit = map.interleave == CU_TENSOR_MAP_INTERLEAVE_32B ? 32 : 16;
  const auto is_aligned = [&](std::uint64_t bytes) { return bytes % unit == 0; };
  if (!is_aligned(map.address) || !std::ranges::all_of(map.strides, is_aligned) ||
      (map.fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE &&
       map.type < CU_TENSOR_MAP_DATA_TYPE_FLOAT16)) {
    return false;
  }
  const unsigned row_bytes = map.box[0] * map.element_bytes();
  std::uint64_t box_bytes = map.element_bytes();
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    box_bytes *= map.box[axis] / map.steps[axis];
  }
  constexpr std::uint64_t most_box_bytes = std::uint64_t{228} << 10;
  if (row_bytes % 16 != 0 || box_bytes > most_box_bytes) {
    return false;
  }
  return is_interleaved
             ? map.rank >= 3
             : map.swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || row_bytes <= map.swizzle_bytes();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): this is CUDA's name.
extern "C" cudaError_t warpdiff_cuTensorMapEncodeTiled(
    void* result, unsigned type, unsigned rank, void* address, const std::uint64_t* sizes,
    const std::uint64_t* strides, const std::uint32_t* box, const std::uint32_t* steps,
    unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fill) {
  const bool is_in_hopper =
      type <= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B;
  if (const RuntimeCall call("cuTensorMapEncodeTiled");
      !is_in_hopper && call.context.target(call.sink.harness.options).architecture >= 100) {
    static_cast<void>(call.unsupported(fact::UnsupportedCall::later_tensor_map));
    return cudaErrorNotSupported;
  }
  // These are the checks that the driver makes, which are fewer than its manual lists.
  if (result == nullptr || !is_in_hopper || rank == 0 || rank > TensorMap::most_rank ||
      interleave > CU_TENSOR_MAP_INTERLEAVE_32B || promotion > CU_TENSOR_MAP_L2_PROMOTION_L2_256B ||
      fill > CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA ||
      !are_within(sizes, rank, 1, std::uint64_t{1} << 32) ||
      !are_within(strides, rank - 1, 0, (std::uint64_t{1} << 40) - 1) ||
      !are_within(box, rank, 1, 256) || !are_within(steps, rank, 1, 8)) {
    return cudaErrorInvalidValue;
  }
  const auto byte = [](unsigned value) { return static_cast<std::uint8_t>(value); };
  TensorMap map{.address = ContextLock().context.allocations.device_address(address_of(address)),
                .rank = byte(rank),
                .type = byte(type),
                .interleave = byte(interleave),
                .swizzle = byte(swizzle),
                .promotion = byte(promotion),
                .fill = byte(fill)};
  std::copy_n(sizes, rank, map.sizes.begin());
  std::copy_n(strides, rank - 1, map.strides.begin());
  std::copy_n(box, rank, map.box.begin());
  std::copy_n(steps, rank, map.steps.begin());
  if (!is_consistent(map)) {
    return cudaErrorInvalidValue;
  }
  std::memcpy(result, &map, sizeof map);
  return cudaSuccess;
}

}  // namespace warpdiff::detail::harness
