#include "emu/ptx/asynchronous/tensor_tile.hpp"

#include <algorithm>
#include <cstring>

#include "emu/ptx/arithmetic/float_formats.hpp"
#include "emu/ptx/asynchronous/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using Broken = fact::BadOperand::Form;

std::size_t row_bytes(const TensorMap& map) {
  return std::size_t{map.box[0]} * map.element_bytes();
}

std::size_t rows_along(const TensorMap& map, unsigned axis) {
  return (map.box[axis] + map.steps[axis] - 1U) / map.steps[axis];
}

}  // namespace

std::optional<Fault> TensorTile::fault(unsigned rank, bool is_store) const {
  if (!map.is_encoded()) {
    return fault::Misuse{Kind::invalid_pointer, fact::BadOperand{Broken::unencoded_tensor_map}};
  }
  if (map.interleave != CU_TENSOR_MAP_INTERLEAVE_NONE) {
    return fault::Unsupported{Feature::named, "an interleaved tensor map"};
  }
  if (map.rank != rank) {
    return fault::Misuse{Kind::invalid_pointer,
                         fact::BadOperand{Broken::tensor_rank, rank, map.rank}};
  }
  if (const std::int64_t first = start[0] * map.element_bytes();
      first % std::int64_t{unit_bytes} != 0) {
    return fault::Misuse{Kind::misaligned, fact::BadOperand{Broken::tensor_start, first}};
  }
  if (const std::int64_t least = std::ranges::min(start); is_store && least < 0) {
    return fault::Misuse{Kind::out_of_bounds, fact::BadOperand{Broken::negative_store, least}};
  }
  return std::nullopt;
}

std::size_t TensorTile::bytes() const {
  std::size_t total = row_bytes(map);
  for (unsigned axis = 1; axis < map.rank; ++axis) {
    total *= rows_along(map, axis);
  }
  return total;
}

const char* TensorTile::type_name() const {
  constexpr std::array names{".u8",  ".u16", ".u32",  ".s32", ".u64", ".s64", ".f16",
                             ".f32", ".f64", ".bf16", ".f32", ".f32", ".f32"};
  return names.at(map.type);
}

bool TensorTile::for_each_unit(const std::function<bool(std::size_t, AddressRange)>& visit) const {
  const std::size_t row_size = row_bytes(map);
  // A swizzled row takes the swizzle's whole width, even if the box is narrower.
  const std::size_t pitch = std::max<std::size_t>(row_size, map.swizzle_bytes());
  const auto tensor_row = static_cast<std::int64_t>(map.sizes[0] * map.element_bytes());
  for (std::size_t row = 0, rows = bytes() / row_size; row < rows; ++row) {
    Address address = map.address;
    bool is_inside = true;
    for (std::size_t axis = 1, rest = row; axis < map.rank; rest /= rows_along(map, axis++)) {
      const std::uint64_t index = start[axis] + rest % rows_along(map, axis) * map.steps[axis];
      is_inside = is_inside && index < map.sizes[axis];
      address += index * map.strides[axis - 1];
    }
    for (std::size_t offset = 0; offset < row_size; offset += unit_bytes) {
      const std::int64_t column =
          start[0] * map.element_bytes() + static_cast<std::int64_t>(offset);
      const std::uint64_t size = is_inside && column >= 0
                                     ? std::clamp<std::int64_t>(tensor_row - column, 0, unit_bytes)
                                     : 0;
      if (!visit(row * pitch + offset, {address + column, size})) {
        return false;
      }
    }
  }
  return true;
}

Address TensorTile::place_of(Address unit) const {
  return swizzled(unit, map.swizzle_bytes());
}

void TensorTile::finish_load(CopyUnit& unit, std::size_t loaded) const {
  using arithmetic::Type;
  for (std::size_t at = 0; map.type >= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 && at < loaded;
       at += sizeof(float)) {
    std::uint32_t word = 0;
    std::memcpy(&word, &unit[at], sizeof word);
    word = arithmetic::encode(arithmetic::decode(word, Type::f32),
                              {.type = Type::tf32, .rounding = arithmetic::Rounding::nearest});
    std::memcpy(&unit[at], &word, sizeof word);
  }
  // This pattern is a NaN in every float format.
  for (std::size_t at = loaded; map.fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE && at < unit_bytes;
       ++at) {
    unit[at] = at % 2 == 0 ? 0xf7 : 0x7f;
  }
}

}  // namespace warpdiff::detail::emu
