#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <warpdiff/options.hpp>
#include "core/findings/diagnostic.hpp"

#include "harness/pipeline/suppressions.hpp"

namespace warpdiff::detail {

/// Whether one of the suppressions allows the finding.
bool is_suppressed(const Diagnostic& finding, std::span<const Suppression> suppressions);

/// Makes a warning an error, where Options::warnings_fail asks for that.
void settle_severity(Diagnostic& finding, const Options& options);

/// A launch's findings as they come in, with those that are allowed set aside.
class Findings {
 public:
  explicit Findings(std::span<const Suppression> suppressions) : suppressions_(suppressions) {}

  /// `memory` is what the finding is about, where it may have no access to say so.
  void add(Diagnostic finding, const std::string& memory = {});
  void add(std::vector<Diagnostic> findings);
  /// Folds a symptom into the error or time-out that explains it. With none, it stands alone.
  void add_symptom(Diagnostic symptom, const std::string& memory = {});

  /// One bug is one finding: folds those of the emulator's that only echo another into it. Nothing
  /// is folded into one that is allowed, which would excuse both.
  void fold_echoes(std::vector<Diagnostic>& findings) const;

  [[nodiscard]] bool allows(const Diagnostic& finding, const std::string& memory = {}) const;
  /// The finding that symptoms are put down to, or null.
  [[nodiscard]] Diagnostic* culprit();
  /// The first that is kept and fits, or null.
  [[nodiscard]] Diagnostic* find(const std::function<bool(const Diagnostic&)>& fits);
  /// Whether an error of this kind was excused in the named memory.
  [[nodiscard]] bool has_excused(Kind kind, const std::string& memory) const;
  [[nodiscard]] const std::vector<Diagnostic>& kept() const { return kept_; }
  [[nodiscard]] const std::vector<Diagnostic>& excused() const { return excused_; }

 private:
  std::span<const Suppression> suppressions_;
  std::vector<Diagnostic> kept_;
  std::vector<Diagnostic> excused_;
};

}  // namespace warpdiff::detail
