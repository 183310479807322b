#include "device/worker/tensor_maps.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "core/model/tensor_map.hpp"

namespace warpdiff::detail::device {
namespace {

CUtensorMap encoded(const Driver& driver, const TensorMap& map) {
  std::array<cuuint32_t, TensorMap::most_rank> box{};
  std::array<cuuint32_t, TensorMap::most_rank> steps{};
  std::ranges::copy(map.box, box.begin());
  std::ranges::copy(map.steps, steps.begin());
  CUtensorMap native{};
  driver.check(driver.cuTensorMapEncodeTiled(&native, static_cast<CUtensorMapDataType>(map.type),
                                             map.rank, pointer_at(map.address), map.sizes.data(),
                                             map.strides.data(), box.data(), steps.data(),
                                             static_cast<CUtensorMapInterleave>(map.interleave),
                                             static_cast<CUtensorMapSwizzle>(map.swizzle),
                                             static_cast<CUtensorMapL2promotion>(map.promotion),
                                             static_cast<CUtensorMapFloatOOBfill>(map.fill)),
               "cuTensorMapEncodeTiled");
  return native;
}

/// Offers each place at which a map could lie to `replacement`, which gives new bytes or nothing.
template <class MapBytes>
void replace_maps(Contents& contents, auto replacement) {
  const Contents before = contents;
  for (const auto& [index, chunk] : before.chunks()) {
    const std::size_t start = index * Contents::chunk_bytes;
    for (std::size_t at = start;
         at < start + chunk->size() && at + sizeof(MapBytes) <= before.size();
         at += TensorMap::alignment) {
      if (const std::optional<MapBytes> other = replacement(before.read_value<MapBytes>(at))) {
        contents.write(at, *other);
      }
    }
  }
}

}  // namespace

NativeTensorMaps::NativeTensorMaps(const Driver& driver, Request request)
    : request_(std::move(request)) {
  const auto to_native = [&](const MapBytes& bytes) -> std::optional<MapBytes> {
    const auto map = std::bit_cast<TensorMap>(bytes);
    if (!map.is_encoded()) {
      return std::nullopt;
    }
    return originals_.emplace(std::bit_cast<MapBytes>(encoded(driver, map)), bytes).first->first;
  };
  for (Bytes& argument : request_.arguments) {
    Contents contents(argument.size(), poison_byte);
    contents.write(0, argument);
    replace_maps<MapBytes>(contents, to_native);
    argument = contents.to_bytes();
  }
  for (Contents& contents : request_.memory) {
    replace_maps<MapBytes>(contents, to_native);
  }
}

void NativeTensorMaps::restore(Memory& result) const {
  for (Contents& contents : result) {
    replace_maps<MapBytes>(contents, [&](const MapBytes& bytes) {
      const auto found = originals_.find(bytes);
      return found != originals_.end() ? std::optional(found->second) : std::nullopt;
    });
  }
}

}  // namespace warpdiff::detail::device
