#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/model/address_space.hpp"

namespace warpdiff::detail::harness {

/// The call stack of host code at the moment when it entered warpdiff. It is cheap to take and to
/// copy, because the source line is looked up in the program's debug information only on request.
class CallSite {
 public:
  /// One call in the user's own code.
  struct Line {
    SourcePlace place;
    Address return_address = 0;
    /// The text of this line and of the rest of its file. Empty if the file cannot be read.
    std::span<const std::string> from_here;
  };

  static CallSite here();
  /// The call stack of the code that a signal interrupted. Call this from the signal's handler.
  static CallSite interrupted_at(Address instruction);

  /// The innermost line of the user's own code. Empty if the program has no debug information.
  [[nodiscard]] SourcePlace place() const;
  /// The same line and then those of the user's calls that led to it, up to `most` in all.
  [[nodiscard]] std::vector<SourcePlace> places(std::size_t most) const;
  [[nodiscard]] std::vector<Line> lines(std::size_t most) const;

 private:
  /// Return addresses, innermost first. Unused entries are null. In an unoptimised build, a call
  /// of Thrust is some 30 frames deep.
  std::array<void*, 64> frames_{};
};

}  // namespace warpdiff::detail::harness
