#pragma once

#include <array>

#include <warpdiff/finding.hpp>

#include "core/model/address_space.hpp"

namespace warpdiff::detail {

/// Where host code was when it came into warpdiff. It is cheap to take and to copy: the source is
/// looked up only when asked for, in the program's debug information.
class CallSite {
 public:
  static CallSite here();
  /// The same from a signal's handler, given the instruction that was interrupted.
  static CallSite interrupted_at(Address instruction);

  /// The innermost line that is the user's own. Unknown if the program has no debug information.
  [[nodiscard]] SourcePlace place() const;

 private:
  /// Return addresses, innermost first, and then nulls.
  std::array<void*, 24> frames_{};
};

}  // namespace warpdiff::detail
