#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/model/address_space.hpp"

namespace warpdiff::detail {

/// What stands in for the values that CUDA leaves undefined. An experiment varies one source of
/// them at a time.
struct UndefinedFill {
  /// The memory whose unwritten bytes hold `byte`, and not poison_byte as all others do.
  std::string memory;
  std::uint8_t byte = poison_byte;
  /// What a shuffle reads from a lane that does not take part.
  std::uint64_t absent_lane = 0;

  [[nodiscard]] std::uint8_t byte_for(std::string_view name) const {
    return name == memory ? byte : poison_byte;
  }
};

}  // namespace warpdiff::detail
