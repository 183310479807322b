#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/findings/diagnostic.hpp"

namespace warpdiff::detail::harness {

/// Describes findings that are intended. A member that is unset, empty or 0 matches anything.
struct Suppression {
  std::optional<Kind> kind;
  std::string memory;
  /// Matches any path that ends in these components.
  std::string file;
  int line = 0;

  bool operator==(const Suppression&) const = default;
};

/// Throws Error if findings of this kind mean that something was not checked, since such a launch
/// must never be called clean.
void require_suppressible(Kind kind);

/// `place` is "file.cu:12" or "file.cu". Throws Error if the place is malformed, or if the kind
/// cannot be suppressed.
Suppression suppression_at(Kind kind, const std::string& place);

/// Reads one rule a line: `KIND [memory=NAME] [at=FILE[:LINE]]`. Throws Error with the file, the
/// line and the cause.
std::vector<Suppression> read_suppressions(const std::filesystem::path& path);

/// Tests the finding's own kind, and not the kinds of its consequences. A finding that makes a
/// launch inconclusive never matches.
bool matches(const Suppression& suppression, const Diagnostic& finding);

/// A rule may name an allocation by its line. For each that names this one so, adds a copy that has
/// the name which findings use.
void add_rules_by_name(std::vector<Suppression>& rules, const std::string& line,
                       const std::string& name);

}  // namespace warpdiff::detail::harness
