#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::ptx {

struct SourceLine {
  std::string file;
  int line = 0;

  bool operator==(const SourceLine&) const = default;
};

/// Follows a function's .loc directives.
class LineTracker {
 public:
  explicit LineTracker(const Module& module) : module_(module) {}

  void read(Tokens directive);
  /// The line of the instructions that follow, then the calls by which it was inlined.
  [[nodiscard]] const std::vector<SourceLine>& lines() const { return lines_; }

 private:
  /// A file's number, a line and a column.
  using Position = std::array<std::size_t, 3>;

  [[nodiscard]] std::vector<SourceLine> line_at(const Position& position) const;

  const Module& module_;
  /// `inlined_at` means the latest .loc of that position.
  std::map<Position, std::vector<SourceLine>> latest_;
  std::vector<SourceLine> lines_;
};

}  // namespace warpdiff::detail::ptx
