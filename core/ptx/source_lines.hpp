#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::inline core::ptx {

struct SourceLine {
  std::string file;
  int line = 0;

  bool operator==(const SourceLine&) const = default;
};

/// Decodes one of Module::files(). nvcc writes C's escapes, and each byte beyond ASCII in octal.
std::string unescaped_path(std::string_view text);

/// Follows a function's .loc directives, to give each instruction its source line.
class LineTracker {
 public:
  explicit LineTracker(const Module& module) : module_(module) {}

  void read(Tokens directive);
  /// The line of the next instruction, followed by the lines of the calls that inlined it.
  [[nodiscard]] const std::vector<SourceLine>& lines() const { return lines_; }

 private:
  /// A file's number, a line and a column.
  using Position = std::array<std::size_t, 3>;

  [[nodiscard]] std::vector<SourceLine> line_at(const Position& position) const;

  const Module& module_;
  /// The lines of the latest .loc at each position, which is the one that `inlined_at` refers to.
  std::map<Position, std::vector<SourceLine>> latest_;
  std::vector<SourceLine> lines_;
};

}  // namespace warpdiff::detail::inline core::ptx
