#include "harness/explain/writes/written_scalars.hpp"

#include <algorithm>
#include <array>

namespace warpdiff::detail {
namespace {

std::vector<WrittenScalar> lanes_of(const Write& write) {
  const std::size_t lane = std::min(write.lane_bytes, sizeof(std::uint64_t));
  std::vector<WrittenScalar> lanes;
  for (std::size_t start = 0; start + lane <= write.size; start += lane) {
    lanes.push_back({write.offset + start, {.scalar = Scalar::signed_integer, .size = lane}});
  }
  return lanes;
}

}  // namespace

std::optional<ScalarAt> scalar_at(const Region& region, std::size_t byte) {
  const std::size_t within = byte % region.element.size;
  for (const Field& field : region.element.fields) {
    if (const std::size_t into = within - field.offset; into < field.size * field.count) {
      return ScalarAt{&field, into / field.size, byte - into % field.size};
    }
  }
  return std::nullopt;
}

std::vector<WrittenScalar> scalars_of(const Write& write, Regions regions) {
  if (write.memory.is_shared) {
    return lanes_of(write);
  }
  std::vector<WrittenScalar> scalars;
  const std::size_t end = write.offset + write.size;
  for (std::size_t byte = write.offset; byte < end;) {
    Field type;
    if (const std::optional<ScalarAt> scalar = scalar_at(regions[write.memory.index], byte)) {
      const Field& field = *scalar->field;
      if (scalar->offset == byte && byte + field.size <= end) {
        type = {.scalar = field.scalar, .size = field.size, .bits = field.bits};
      }
      scalars.push_back({byte, type});
    }
    byte += type.size;
  }
  return scalars;
}

bool restores(const Write& write, const WrittenScalar& scalar, Regions regions) {
  if (write.memory.is_shared || write.form != WriteForm::store) {
    return false;
  }
  std::array<std::uint8_t, Write::most_bytes> storage{};
  const std::span before = std::span(storage).first(scalar.type.size);
  regions[write.memory.index].bytes.read(scalar.offset, before);
  return std::ranges::equal(before, scalar.bytes_in(write));
}

ScalarWrite scalar_write(const Write& write, std::size_t offset) {
  return {write.thread, write.site, write.memory, offset, write.lane_bytes};
}

std::size_t element_of(const ScalarWrite& write, Regions regions) {
  return write.offset /
         (write.memory.is_shared ? write.lane_bytes : regions[write.memory.index].element.size);
}

}  // namespace warpdiff::detail
