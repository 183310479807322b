#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "tools/compile/rewrite/source.hpp"

namespace warpdiff::detail::tools {

/// The namespace of the functions in emu/source/cuda/ptx.
inline constexpr std::string_view instructions_namespace = "::warpdiff::detail::instructions";

/// The variable that stands for `%number`, or for a register that a template declares.
std::string register_variable(std::string_view name);

/// Turns PTX into calls of the functions in emu/source/cuda/ptx.
class PtxTranslator {
 public:
  /// Learns which instructions exist from the `ptx_` functions that the source declares.
  explicit PtxTranslator(const Source& source);

  /// The C++ statements for an asm template that has `operand_count` operands. Nothing if the
  /// template holds anything but plain registers, numbers and known instructions.
  [[nodiscard]] std::optional<std::string> translate(std::string_view text,
                                                     std::size_t operand_count) const;

  [[nodiscard]] bool has_function(const std::string& name, std::size_t parameter_count) const {
    return functions_.contains({name, parameter_count});
  }

 private:
  std::set<std::pair<std::string, std::size_t>> functions_;
};

}  // namespace warpdiff::detail::tools
