#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/context/launch.hpp"

namespace warpdiff::detail {

/// The buffers that a launch left partly unwritten. Host code may fill an output piece by piece, so
/// the warning stands only if nothing later wrote the rest.
class PartialOutputs {
 public:
  /// Call this after every launch.
  void follow(const AppliedLaunch& launch);
  /// Removes the warnings of the buffers that have been filled since.
  void withdraw_filled(std::vector<Diagnostic>& findings) const;

 private:
  struct Output {
    std::string name;
    Address address = 0;
    Layout element;
    /// As the last launch left it, since the buffer may be freed.
    Contents defined;
  };

  /// By Allocation::serial.
  std::map<std::uint64_t, Output> outputs_;
};

}  // namespace warpdiff::detail
