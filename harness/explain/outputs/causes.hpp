#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "emu/emulator.hpp"
#include "harness/compare/residue.hpp"
#include "harness/explain/outputs/experiments.hpp"
#include "harness/explain/outputs/sensitivity.hpp"
#include "harness/pipeline/setup.hpp"

namespace warpdiff::detail {

/// What experiments made of a difference.
struct Diagnosis {
  Cause cause;
  Severity severity = Severity::error;
  /// The difference to report: where some of it has no explanation, only that.
  Mismatch mismatch;
  std::vector<std::string> details;
  std::string help;
};

/// For a difference that has no explanation.
Diagnosis undiagnosed(const Mismatch& mismatch);

/// Finds out why a GPU's result differs from the emulator's. A cause is named only if undoing that
/// one thing ends the difference.
class Causes {
 public:
  Causes(const Setup& setup, const Emulator& emulator, const Emulation& checked,
         Sensitivity& sensitivity, RunVariant run_variant);

  /// The differences of a result for the region that are worth a finding. Under the standard rule,
  /// that is all but those which rounding can account for and which are small too.
  Residue notable(std::size_t region, const Contents& result);
  /// `differences` are some that notable() gave, and not none.
  Diagnosis diagnose(std::size_t region, const Residue& differences);

 private:
  struct Observation;
  struct Inquiry;

  [[nodiscard]] bool may_cancel() const;
  Inquiry inquire(std::size_t region, const Residue& differences);
  /// Each gives nothing if it cannot be run, and may add to `notes` why.
  std::optional<Observation> try_variant(std::size_t region, const Residue& differences,
                                         const Variant& variant, std::vector<std::string>& notes);
  std::optional<Observation> try_nudges(std::size_t region, const Residue& differences);
  static Diagnosis credit(const Inquiry& inquiry, const Residue& differences);
  /// Why a difference that rounding of this kind explains is an error all the same, if it is.
  std::optional<std::string> harm(std::size_t region, const Residue& differences, Cause cause);

  const Setup& setup_;
  const Emulation& checked_;
  Sensitivity& sensitivity_;
  Experiments experiments_;
};

}  // namespace warpdiff::detail
