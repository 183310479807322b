#include "core/findings/facts/common.hpp"

#include <fmt/core.h>

namespace warpdiff::detail::fact {

Words InEmulator::words() const {
  return {"in the emulator, " + fact.wording().message};
}

Words InLaunch::words() const {
  return {fmt::format("in launch {}: {}", launch + 1, fact.wording().message)};
}

}  // namespace warpdiff::detail::fact
