#include "core/findings/facts/common.hpp"

#include <fmt/core.h>

namespace warpdiff::detail::inline core::fact {

std::string Stored::subject() const {
  std::string words = has_only_words ? message : "";
  std::erase_if(words, [](char character) { return character >= '0' && character <= '9'; });
  return words;
}

Words InEmulator::words() const {
  return {"in the emulator, " + fact.wording().message};
}

Words InLaunch::words() const {
  return {fmt::format("in launch {}: {}", launch + 1, fact.wording().message)};
}

}  // namespace warpdiff::detail::inline core::fact
