#pragma once

#include <cstddef>
#include <string>

#include "core/findings/fact.hpp"

// Facts that any kind of finding may hold.

namespace warpdiff::detail::inline core::fact {

/// A sentence that a report's JSON file holds, already in words.
struct Stored {
  std::string message;
  std::string help;
  /// The finding names no place and no memory, so only its message tells it from others.
  bool has_only_words = false;

  [[nodiscard]] Words words() const { return {message, {}, help}; }
  [[nodiscard]] std::string subject() const;
};

/// A finding of the emulator's that became a consequence of another.
struct InEmulator {
  Fact fact;

  [[nodiscard]] Words words() const;
};

/// A consequence that showed in a later launch than the finding itself.
struct InLaunch {
  std::size_t launch = 0;
  Fact fact;

  [[nodiscard]] Words words() const;
};

}  // namespace warpdiff::detail::inline core::fact
