#include <algorithm>
#include <future>
#include <utility>

#include <warpdiff/error.hpp>

#include "emu/checks/launch_limits.hpp"
#include "harness/pipeline/instrumented_kernels.hpp"
#include "harness/pipeline/policy.hpp"
#include "harness/pipeline/stages.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The regions in which all the uninstrumented runs agree, and the instrumented run differs.
std::vector<std::size_t> changed_regions(const device::InstrumentedKernel::Run& run, const Job& job,
                                         const device::GpuOutcome& plain) {
  std::vector<std::size_t> regions;
  if (!run.result || !run.stops.empty() || plain.results.empty()) {
    return regions;
  }
  for (std::size_t region = 0; region < job.regions.size(); ++region) {
    const auto differs = [&](const Memory& result) {
      return compare_contents(plain.results.front()[region], result[region],
                              job.regions[region].element, compare::exact())
          .has_value();
    };
    if (differs(*run.result) && std::ranges::none_of(plain.results, differs)) {
      regions.push_back(region);
    }
  }
  return regions;
}

/// Runs the instrumented kernel, unless the GPU refused the launch or it timed out.
device::InstrumentedResult run_instrumented(const Plan& plan, const device::GpuOutcome& plain) {
  if (plain.status == Status::invalid_launch || plain.status == Status::timed_out) {
    return {};
  }
  const Job& job = plan.setup.job;
  try {
    device::InstrumentedKernel::Run run = instrumented_kernel(job).run(
        *plan.gpu, job,
        {.after_fault = plain.status == Status::illegal_address, .timeout = plan.options.timeout});
    return {.failure = std::move(run.failure),
            .stops = run.stops,
            .changed_regions = changed_regions(run, job, plain)};
  } catch (const Error& error) {
    return {.failure = error.what()};
  }
}

device::GpuAnswer run_on_live_gpu(const Plan& plan) {
  const Job& job = plan.setup.job;
  device::GpuAnswer answer = plan.gpu->run(job, {.timeout = plan.options.timeout,
                                                 .runs = plan.options.gpu_runs,
                                                 .upcoming = upcoming_ptx(job)});
  if (answer.outcome) {
    answer.outcome->instrumented = run_instrumented(plan, *answer.outcome);
  }
  return answer;
}

void emulate(const Plan& plan, Runs& runs) {
  runs.findings = emu::check_launch_limits(runs.job, plan.target, plan.gpu != nullptr);
  const std::uint64_t blocks = emu::volume(runs.job.shape.grid);
  if (runs.findings.empty() && blocks > emu::most_emulated_blocks) {
    runs.findings.push_back({.kind = Kind::unsupported,
                             .severity = Severity::warning,
                             .fact = fact::NotEmulated{
                                 .why = fact::NotEmulated::Why::grid_too_large, .blocks = blocks}});
  }
  if (!runs.findings.empty()) {
    return;
  }
  runs.emulator =
      std::make_unique<emu::Emulator>(runs.job, plan.request.call.invoke, plan.options, plan.target,
                                      plan.inputs.slot_history, plan.inputs.stacks);
  const auto is_allowed = [&](const Diagnostic& finding) {
    return is_suppressed(finding, plan.inputs.suppressions);
  };
  emu::CheckedEmulation checked =
      plan.request.is_checked ? runs.emulator->check(is_allowed) : runs.emulator->run_unchecked();
  runs.emulation = std::move(checked.run);
  runs.findings = std::move(checked.findings);
}

}  // namespace

Runs run_both_sides(const Plan& plan) {
  if (!plan.obstacles.empty()) {
    return {.plan = plan,
            .no_gpu = fact::NoGpu{fact::NoGpu::Why::launch_not_run},
            .findings = plan.obstacles};
  }
  Runs runs{.plan = plan, .gpu = plan.recorded, .no_gpu = plan.no_gpu};
  std::future<device::GpuAnswer> live;
  if (plan.has_live_gpu()) {
    live = std::async(std::launch::async, [&] { return run_on_live_gpu(plan); });
  }
  emulate(plan, runs);
  if (live.valid()) {
    device::GpuAnswer answer = live.get();
    runs.gpu = std::move(answer.outcome);
    runs.gpu_printed = std::move(answer.printed);
    if (!runs.gpu) {
      runs.no_gpu = {fact::NoGpu::Why::run_failed, {answer.reason}};
    }
  }
  return runs;
}

}  // namespace warpdiff::detail::harness
