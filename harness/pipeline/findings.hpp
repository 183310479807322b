#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <warpdiff/finding.hpp>
#include <warpdiff/options.hpp>

#include "harness/pipeline/suppressions.hpp"

namespace warpdiff::detail {

/// Makes a warning an error, where Options::warnings_fail asks for that.
void settle_severity(Finding& finding, const Options& options);

/// A launch's findings as they come in, with those that are allowed set aside.
class Findings {
 public:
  explicit Findings(std::span<const Suppression> suppressions) : suppressions_(suppressions) {}

  /// `memory` is what the finding is about, where it may have no access to say so.
  void add(Finding finding, const std::string& memory = {});
  void add(std::vector<Finding> findings);
  /// Folds a symptom into the error or time-out that explains it. With none, it stands alone.
  void add_symptom(Finding symptom, const std::string& memory = {});

  /// One bug is one finding: folds those of the emulator's that only echo another into it. Nothing
  /// is folded into one that is allowed, which would excuse both.
  void fold_echoes(std::vector<Finding>& findings) const;

  [[nodiscard]] bool allows(const Finding& finding, const std::string& memory = {}) const;
  /// The finding that symptoms are put down to, or null.
  [[nodiscard]] Finding* culprit();
  /// The first that is kept and fits, or null.
  [[nodiscard]] Finding* find(const std::function<bool(const Finding&)>& fits);
  /// Whether an error of this kind was excused in the named memory.
  [[nodiscard]] bool has_excused(Kind kind, const std::string& memory) const;
  [[nodiscard]] const std::vector<Finding>& kept() const { return kept_; }
  [[nodiscard]] const std::vector<Finding>& excused() const { return excused_; }

 private:
  std::span<const Suppression> suppressions_;
  std::vector<Finding> kept_;
  std::vector<Finding> excused_;
};

}  // namespace warpdiff::detail
