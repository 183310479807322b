#include "tools/compile/rewrite/library_kernels.hpp"

namespace warpdiff::detail {

void omit_library_kernels(const Unit& unit, Edits& edits) {
  const Source& source = unit.source;
  for (const Function& function : unit.outline.functions) {
    if (function.space != ExecutionSpace::global ||
        source.origin(function.body) != Origin::system) {
      continue;
    }
    const std::string& file = source.file(function.body);
    if (file.find("/cub/") != std::string::npos || file.find("/thrust/") != std::string::npos) {
      // A template's body is then not even instantiated.
      edits.insert_after(function.body, "if constexpr (false) {");
      edits.insert_before(
          function.end,
          R"(} ::warpdiff::detail::reach_unsupported("Thrust or CUB's device-wide algorithms");)");
    }
  }
}

}  // namespace warpdiff::detail
