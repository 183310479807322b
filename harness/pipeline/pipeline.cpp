#include "harness/pipeline/pipeline.hpp"

#include <utility>

#include "harness/pipeline/policy.hpp"
#include "harness/pipeline/stages.hpp"

namespace warpdiff::detail::harness {

LaunchResult check_launch(const LaunchRequest& request, const LaunchInputs& inputs) {
  const Plan plan = make_plan(request, inputs);
  if (inputs.memo != nullptr && plan.obstacles.empty()) {
    if (const LaunchResult* earlier = inputs.memo->find(plan.setup.job, request.is_checked)) {
      return *earlier;
    }
  }
  const Runs runs = run_both_sides(plan);
  const Comparison comparison = compare_runs(runs);
  Explanation explanation = explain(runs, comparison);
  Findings findings = apply_policy(explanation.findings, runs);

  if (runs.emulator) {
    runs.emulator->replay_for_debugger(findings.kept, runs.emulation.finished);
  }
  return make_result(runs, comparison, std::move(explanation), std::move(findings));
}

}  // namespace warpdiff::detail::harness
