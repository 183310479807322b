#pragma once

#include <array>
#include <map>

#include "device/protocol/messages.hpp"
#include "device/worker/driver.hpp"

namespace warpdiff::detail::device {

/// Translates a launch's tensor maps from warpdiff's form (core/model/tensor_map.hpp) and back.
class NativeTensorMaps {
 public:
  /// Throws Error if the driver refuses one of the maps.
  NativeTensorMaps(const Driver& driver, Request request);

  /// The request, with every map as the driver encodes it.
  [[nodiscard]] const Request& request() const { return request_; }
  /// Gives the maps in a result their own form again, wherever the kernel has put them.
  void restore(Memory& result) const;

 private:
  using MapBytes = std::array<std::uint8_t, sizeof(CUtensorMap)>;

  Request request_;
  /// By their native form.
  std::map<MapBytes, MapBytes> originals_;
};

}  // namespace warpdiff::detail::device
