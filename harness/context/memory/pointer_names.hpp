#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/context/call_site.hpp"

namespace warpdiff::detail::harness {

/// Finds what the programmer calls an allocation, from the source text of the calls that made it:
/// `d_sums` for `cudaMalloc(&d_sums, bytes)`, and `energy` for `energy = allocate(31)`.
class PointerNames {
 public:
  /// Empty if the text does not tell.
  const std::string& of(const CallSite& site);

 private:
  std::string look_up(const std::vector<CallSite::Line>& calls);
  /// Chooses among several names on one line, by the order in which its calls were first made.
  std::string choose(const CallSite::Line& call, const std::vector<std::string>& names);

  std::map<std::vector<Address>, std::string> names_;
  std::map<std::pair<std::string, int>, std::vector<Address>> calls_by_line_;
};

}  // namespace warpdiff::detail::harness
