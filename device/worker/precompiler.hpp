#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <string>

#include "core/model/contents.hpp"
#include "device/worker/driver.hpp"

namespace warpdiff::detail {

/// Has the driver compile PTX before it is needed, which takes longer than most launches do.
class Precompiler {
 public:
  Precompiler(const Driver& driver, CUcontext context) : driver_(driver), context_(context) {}

  /// Each text gets a thread of its own.
  void begin(const std::string& ptx);
  /// Waits for the cubin of the PTX that has this checksum, and gives it away. PTX that did not
  /// compile comes back as it is, for loading to tell why. Empty if none was begun.
  Bytes take(std::uint64_t module);

 private:
  [[nodiscard]] Bytes compile(std::string ptx) const;

  const Driver& driver_;
  CUcontext context_;
  std::map<std::uint64_t, std::future<Bytes>> codes_;
};

}  // namespace warpdiff::detail
