#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include "core/model/tensor_map.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail::emu {

inline constexpr std::size_t unit_bytes = 16;
using CopyUnit = std::array<std::uint8_t, unit_bytes>;

/// The part of a tensor that one copy takes, and its layout in shared memory.
struct TensorTile {
  /// What is wrong with a copy of this rank. The other methods need a tile that has no fault.
  [[nodiscard]] std::optional<Fault> fault(unsigned rank, bool is_store) const;
  /// What an mbarrier counts for it. Elements outside the tensor count too.
  [[nodiscard]] std::size_t bytes() const;
  /// The elements' type as a reduction names it, such as ".f32".
  [[nodiscard]] const char* type_name() const;

  /// Calls `visit` with each unit's offset in the tile before the swizzle, and with those of its
  /// bytes that lie in the tensor. Stops, and returns false, if `visit` returns false.
  bool for_each_unit(const std::function<bool(std::size_t, AddressRange)>& visit) const;
  /// Where the swizzle puts a unit.
  [[nodiscard]] Address place_of(Address unit) const;
  /// Converts the first bytes of a unit as a load does, and fills the rest.
  void finish_load(CopyUnit& unit, std::size_t loaded) const;

  TensorMap map;
  std::array<std::int64_t, TensorMap::most_rank> start{};
};

}  // namespace warpdiff::detail::emu
