// Compares a run from source with its second opinion, the run from PTX, when there is no GPU.
//
// The two runs may differ in a correct program: in rounding, in the order of threads, in addresses
// and in values that were never set. A difference is an error only once all of those are ruled out.

#include <algorithm>
#include <iterator>

#include "core/ptx/address_flow.hpp"
#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The errors that every check finds in the PTX, such as the use of a register that was never set.
std::vector<Diagnostic> errors_in_ptx(const Plan& plan) {
  std::vector<Diagnostic> findings = check_from_ptx(plan).findings;
  std::erase_if(findings,
                [](const Diagnostic& finding) { return finding.severity != Severity::error; });
  return findings;
}

class SecondOpinionCheck {
 public:
  SecondOpinionCheck(RoundingExperiments& rounding, OrderExperiments& order)
      : runs_(rounding.runs()), rounding_(rounding), order_(order) {}

  void compare(std::size_t region) {
    const Contents& own = runs_.emulated(region);
    const Contents& other = runs_.second_opinion->emulation.memory.bytes[region];
    // The standard rule's coarse tolerance settles most launches with no further run.
    if (!runs_.compare(region, own, other) || depends_on_order(region)) {
      return;
    }
    const Layout& element = runs_.element(region);
    UnexplainedDifferences differences(own, other, element);
    if (is_standard(runs_.rule(region))) {
      differences = differences.beyond_coarse_tolerance();
    }
    // find_unset_local() has judged the values that were never set.
    std::optional<Diagnosis> diagnosis;
    if (const auto of_set_values = differences.not_filled_with(unset_local_byte);
        !of_set_values.empty()) {
      diagnosis = diagnose_on_cpu(rounding_, region, of_set_values);
    }
    needs_checked_ptx_ |= !diagnosis || diagnosis->severity != Severity::note;
    if (diagnosis && diagnosis->severity == Severity::error) {
      if (runs_.emulation.behaviour.met_nan || may_store_addresses(runs_.job)) {
        return;
      }
      diagnosis->cause = Cause::compilers;
    }
    if (diagnosis) {
      findings_.push_back(
          mismatch_finding(runs_, region, *diagnosis, own, other, /*is_second_opinion=*/true));
    }
  }

  /// An error in the PTX comes first, so that policy makes the mismatches its consequences.
  std::vector<Diagnostic> take_findings() {
    std::vector<Diagnostic> all =
        needs_checked_ptx_ ? errors_in_ptx(runs_.plan) : std::vector<Diagnostic>();
    std::ranges::move(findings_, std::back_inserter(all));
    return all;
  }

 private:
  bool depends_on_order(std::size_t region) {
    const emu::Behaviour& behaviour = runs_.emulation.behaviour;
    return (behaviour.used_atomics || behaviour.polled) && order_.varies_with_order(region);
  }

  const Runs& runs_;
  RoundingExperiments& rounding_;
  OrderExperiments& order_;
  std::vector<Diagnostic> findings_;
  bool needs_checked_ptx_ = false;
};

}  // namespace

bool may_give_any_result(const Runs& runs, const Findings& known) {
  const emu::Behaviour& source = runs.emulation.behaviour;
  return source.read_clock || source.read_active_mask ||
         (runs.from_ptx() != nullptr && runs.from_ptx()->behaviour.read_clock) ||
         known.primary() != nullptr ||
         std::ranges::count(known.suppressed, Severity::error, &Diagnostic::severity) != 0 ||
         std::ranges::count(runs.findings, Kind::data_race, &Diagnostic::kind) != 0;
}

bool may_store_addresses(const Job& job) {
  const ptx::Module module(job.build->ptx);
  return ptx::may_store_addresses(module, *module.find_function(job.kernel->gpu_symbol));
}

std::vector<Diagnostic> judge_second_opinion(RoundingExperiments& rounding, OrderExperiments& order,
                                             const Findings& known) {
  const Runs& runs = rounding.runs();
  if (may_give_any_result(runs, known)) {
    return {};
  }
  SecondOpinionCheck check(rounding, order);
  for (std::size_t region = 0; region < runs.job.regions.size(); ++region) {
    check.compare(region);
  }
  return check.take_findings();
}

}  // namespace warpdiff::detail::harness
