#include "harness/pipeline/pipeline.hpp"

#include <utility>

#include "core/findings/facts/kernel_memory.hpp"
#include "core/os/interruption.hpp"
#include "harness/pipeline/policy.hpp"
#include "harness/pipeline/stages.hpp"

namespace warpdiff::detail::harness {

LaunchResult check_launch(const LaunchRequest& request, const LaunchInputs& inputs) {
  const Plan plan = make_plan(request, inputs);
  if (inputs.memo != nullptr && plan.obstacles.empty() && plan.setup.residence.staying.empty()) {
    const LaunchResult* earlier = nullptr;
    if (request.allowance && !request.is_checked) {
      // A checked result that is at hand costs the budget nothing.
      earlier = inputs.memo->find(plan.setup.job, /*is_checked=*/true);
    }
    if (earlier == nullptr) {
      earlier = inputs.memo->find(plan.setup.job, request.is_checked);
    }
    if (earlier != nullptr) {
      return *earlier;
    }
  }
  const Runs runs = run_both_sides(plan);
  const Comparison comparison = compare_runs(runs);
  Explanation explanation = explain(runs, comparison);
  Findings findings = apply_policy(explanation.findings, runs);
  if (is_interrupted()) {
    // Only the first run's errors stand, since a later run may have been cut short.
    findings = merge_and_suppress(runs.findings, plan.suppressions);
    std::erase_if(findings.kept, [](const Diagnostic& finding) {
      return finding.severity != Severity::error || finding.fact.is<fact::UnsetLocal>();
    });
  }

  if (runs.emulator) {
    runs.emulator->replay_for_debugger(findings.kept, runs.emulation.finished);
  }
  return make_result(runs, comparison, std::move(explanation), std::move(findings));
}

}  // namespace warpdiff::detail::harness
