#pragma once

#include <map>
#include <string>
#include <utility>

#include "device/protocol/messages.hpp"

namespace warpdiff::detail {

/// What each end of a link remembers of the last launch, so that a request carries only the memory
/// that has changed since. The two ends make theirs from the same messages, and so agree.
class Baselines {
 public:
  Baselines() = default;
  Baselines(const Request& request, const GpuAnswer& answer);

  /// What a region's bytes may be given as changes from: unwritten memory, and then what the
  /// region held before and after the last launch, if it was part of that.
  [[nodiscard]] Memory of(const Placement& placement, std::size_t size) const;

  /// What an answer's results are given as changes from. A region that starts as it did in the last
  /// launch is likely to end as it did too, as it does when the instrumented kernel repeats a
  /// launch.
  [[nodiscard]] Memory likely_result(const Request& request) const;

 private:
  std::map<std::pair<Address, std::string>, Memory> known_;
};

}  // namespace warpdiff::detail
