#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace warpdiff::detail {

struct Match {
  enum class Outcome { found, missing, ambiguous };

  Outcome outcome = Outcome::missing;
  /// Into the candidates, if one was found.
  std::size_t index = 0;
};

/// For each wanted function_name(), the candidate that another compiler made of the same function.
/// That is the one of the same name. Failing that, as when a parameter's typedef depends on
/// __CUDA_ARCH__, it is the one that differs only in its parameters, provided that neither side
/// has a second such function left over.
std::vector<Match> match_functions(const std::vector<std::string>& wanted,
                                   const std::vector<std::string>& candidates);

}  // namespace warpdiff::detail
