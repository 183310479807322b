#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <set>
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

/// A place in the source, and the chain of calls that inlined it.
struct SourceLocation {
  /// As in Module::files().
  std::string_view file;
  int line = 0;
  int column = 0;
  /// The symbol of the inlined function. Empty for the function that holds the instruction.
  std::string_view function;
  const SourceLocation* caller = nullptr;

  auto operator<=>(const SourceLocation&) const = default;
};

/// Follows a function's .loc directives, to give each instruction its source line.
class LineTracker {
 public:
  explicit LineTracker(const Module& module) : module_(module) {}

  void read(Tokens directive);
  /// The place of the next instruction, or null. It lasts as long as the tracker, and equal places
  /// are the same object.
  [[nodiscard]] const SourceLocation* location() const { return location_; }
  /// The line of the next instruction, followed by the lines of the calls that inlined it.
  [[nodiscard]] std::vector<SourceLine> lines() const;

 private:
  /// A file's number, a line and a column.
  using Position = std::array<std::size_t, 3>;

  const SourceLocation* add(const Position& position, std::string_view function,
                            const SourceLocation* caller);

  const Module& module_;
  std::set<SourceLocation> locations_;
  /// The place of the latest .loc at each position, which is the one that `inlined_at` refers to.
  std::map<Position, const SourceLocation*> latest_;
  const SourceLocation* location_ = nullptr;
};

/// A place and its callers, innermost first.
std::vector<const SourceLocation*> call_chain(const SourceLocation* innermost);

}  // namespace warpdiff::detail::inline core::ptx
