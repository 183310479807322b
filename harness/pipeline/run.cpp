#include <algorithm>
#include <chrono>
#include <future>
#include <iterator>
#include <set>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/os/standard_error.hpp"
#include "emu/checks/launch_limits.hpp"
#include "harness/pipeline/instrumented_kernels.hpp"
#include "harness/pipeline/policy.hpp"
#include "harness/pipeline/stages.hpp"
#include "harness/report/formats.hpp"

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

/// Makes this the run that the launch is judged by. If it replaces a run from source, that run's
/// findings stay if they are of the kinds that nvcc may have compiled away.
void adopt(Runs& runs, ExecutorRun run) {
  std::vector<Diagnostic>& findings = run.result.findings;
  std::erase_if(runs.findings, [&](const Diagnostic& earlier) {
    return (earlier.kind != Kind::undefined_arithmetic && earlier.kind != Kind::out_of_bounds) ||
           std::ranges::count(findings, earlier.kind, &Diagnostic::kind) != 0;
  });
  std::ranges::move(findings, std::back_inserter(runs.findings));
  runs.emulator = std::move(run.emulator);
  runs.emulation = std::move(run.result.run);
}

/// Whether the run from source met something that it cannot run, see or check in full, or stored
/// addresses of its own. Between launches, memory holds only the PTX executor's.
bool needs_ptx(const Runs& runs) {
  const auto is_gap = [](const Diagnostic& finding) {
    const auto* unchecked = finding.fact.as<fact::MemoryNotChecked>();
    return finding.fact.is<fact::CannotEmulate>() ||
           (unchecked != nullptr && unchecked->gap == fact::MemoryNotChecked::Gap::unseen_write);
  };
  return std::ranges::any_of(runs.findings, is_gap) || runs.emulation.stored_addresses ||
         runs.job.kernel->is_asynchronous;
}

/// After a bug the two runs may differ in any way. A sample and an unchecked launch are meant to
/// save time.
bool deserves_second_opinion(const Runs& runs) {
  return runs.plan.request.is_checked && runs.emulation.completed() && !has_error(runs.findings) &&
         !runs.emulation.is_sample;
}

/// Runs the launch from PTX as well. A run that times out, or that meets something unsupported,
/// gives no opinion.
void take_second_opinion(const Plan& plan, Runs& runs) try {
  ExecutorRun second = run_on(
      plan,
      {.is_checked = false, .timeout = runs.emulator->rerun_timeout(), .is_second_opinion = true});
  if (second.result.run.completed()) {
    std::ranges::copy_if(second.result.findings, std::back_inserter(runs.findings),
                         emu::shows_only_in_ptx);
    runs.second_opinion = {std::move(second.emulator), std::move(second.result.run)};
  } else if (has_error(second.result.findings) && plan.gpu == nullptr) {
    // Only nvcc's code has the fault. If there is a GPU, its instrumented kernel reports that.
    ExecutorRun checked = run_on(plan, {});
    if (has_error(checked.result.findings)) {
      adopt(runs, std::move(checked));
    }
  }
} catch (const Error&) {
  // The PTX cannot be read, as if a newer nvcc made it. The report says that only the source ran.
}

/// Reports each variable whose new value nothing was compared with.
void note_changed_variables(Runs& runs, Severity severity) {
  for (const emu::ChangedVariable& changed : runs.emulation.changed_variables) {
    const std::string& name = changed.variable->name;
    runs.findings.push_back(
        {.kind = Kind::unsupported,
         .severity = severity,
         .fact =
             fact::MemoryNotChecked{fact::MemoryNotChecked::Gap::variable_holds_address, {name}},
         .memory = name});
  }
}

/// Whether the launch depends on the program's own heap. A GPU's worker has a heap of the default
/// size, in which each of its runs would leave blocks of its own.
bool needs_own_heap(const Runs& runs) {
  const KernelHeap* heap = runs.emulation.heap.get();
  return heap != nullptr && (heap->has_held_blocks || runs.job.heap_bytes != default_heap_bytes);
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
  const std::optional<Allowance>& allowance = plan.request.allowance;
  if (auto part = allowance && !allowance->is_known_to_fit && plan.request.is_checked
                      ? check_what_fits(plan, allowance->seconds)
                      : std::nullopt) {
    adopt(runs, *std::move(part));
    return;
  }
  // PTX runs faster, and its result is the one that a checked launch leaves.
  const bool saves_time =
      allowance && !plan.request.is_checked && plan.options.executor == ExecutorKind::automatic;
  adopt(runs,
        run_on(plan, {saves_time ? ExecutorKind::ptx : plan.executor, plan.request.is_checked}));
  if (!plan.request.is_checked) {
    std::erase_if(runs.findings, emu::shows_only_in_ptx);
  }
  if (runs.checked_ptx()) {
    return;
  }
  if (plan.options.executor == ExecutorKind::source) {
    note_changed_variables(runs, Severity::warning);
  } else if (needs_ptx(runs)) {
    adopt(runs, run_on(plan, {.is_checked = plan.request.is_checked}));
  } else if (deserves_second_opinion(runs)) {
    take_second_opinion(plan, runs);
  }
  // The GPU runs nvcc's order, so a kernel is judged by that.
  if (const auto warning = plan.options.executor == ExecutorKind::automatic
                               ? suspect_evaluation_order(runs)
                               : std::nullopt) {
    ExecutorRun checked = run_on(plan, {.is_checked = plan.request.is_checked});
    if (checked.result.run.completed() && !has_error(checked.result.findings)) {
      runs.findings.clear();
      runs.second_opinion.reset();
      checked.result.findings.push_back(*warning);
      adopt(runs, std::move(checked));
    }
  }
}

/// Runs an unchecked launch once on the GPU. If anything goes wrong there, the emulator runs it
/// after all, since it may name the cause. It cannot if only the GPU had the launch's inputs.
void run_on_gpu_alone(const Plan& plan, Runs& runs) {
  device::GpuAnswer answer =
      plan.gpu->run(runs.job, {.timeout = plan.options.timeout, .residence = plan.setup.residence});
  runs.gpu = std::move(answer.outcome);
  if (runs.gpu && runs.gpu->status == Status::completed && runs.gpu->guard_damage.empty()) {
    runs.gpu_printed = std::move(answer.printed);
    return;
  }
  const std::vector<Diagnostic> on_gpu = compare_runs(runs).findings;
  runs.gpu.reset();
  runs.no_gpu = {fact::NoGpu::Why::turned_off};
  const bool can_emulate = !plan.setup.lacks_contents();
  if (can_emulate) {
    emulate(plan, runs);
  } else {
    runs.no_gpu = {fact::NoGpu::Why::launch_not_run};
  }
  if (!on_gpu.empty() && !has_error(runs.findings)) {
    runs.findings.push_back(lost_on_gpu(on_gpu.back().fact));
  } else if (!can_emulate) {
    runs.findings.push_back(
        lost_on_gpu(fact::NoGpu{fact::NoGpu::Why::run_failed, {answer.reason}}));
  }
}

/// The program needs the result of every block, and not only those of the sample.
void complete_sample(const Plan& plan, Runs& runs) {
  const auto start = std::chrono::steady_clock::now();
  const ExecutorKind executor = runs.checked_ptx() ? ExecutorKind::ptx : ExecutorKind::source;
  emu::CheckedEmulation whole = run_on(plan, {executor, /*is_checked=*/false}).result;
  if (!whole.run.completed() && !has_error(runs.findings)) {
    std::ranges::move(whole.findings, std::back_inserter(runs.findings));
  }
  runs.whole = std::move(whole.run);
  runs.unchecked_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

Diagnostic lost_on_gpu(Fact what) {
  return {.kind = Kind::not_checked,
          .severity = Severity::warning,
          .fact = fact::LaunchNotJudged{fact::LaunchNotJudged::ran_unchecked, std::move(what)}};
}

ExecutorRun run_on(const Plan& plan, const RunChoice& choice) {
  Options options = plan.options;
  options.executor = choice.executor;
  options.sampled_blocks = choice.sampled_blocks.value_or(options.sampled_blocks);
  auto emulator =
      std::make_unique<emu::Emulator>(plan.setup.job, plan.request.call.invoke, options,
                                      plan.target, plan.inputs.slot_history, plan.inputs.stacks);
  emulator->set_timeout(choice.timeout.value_or(options.timeout));
  // A second opinion goes the way that the checked run went.
  if (plan.request.allowance && (choice.is_checked || choice.is_second_opinion)) {
    emulator->note_coverage();
  }
  if (plan.request.tells_early && choice.is_checked && !choice.sampled_blocks) {
    emulator->tell_early([&plan, told = std::set<FindingKey>()](const Diagnostic& error) mutable {
      if (!is_suppressed(error, plan.suppressions) && told.insert(key_of(error)).second) {
        print_to_stderr(render_news(error));
      }
    });
  }
  const auto is_allowed = [&](const Diagnostic& finding) {
    return is_suppressed(finding, plan.suppressions);
  };
  emu::CheckedEmulation result =
      choice.is_checked ? emulator->check(is_allowed) : emulator->run_unchecked();
  return {std::move(emulator), std::move(result)};
}

bool has_error(const std::vector<Diagnostic>& findings) {
  return std::ranges::count(findings, Severity::error, &Diagnostic::severity) != 0;
}

emu::CheckedEmulation check_from_ptx(const Plan& plan) {
  return run_on(plan, {}).result;
}

Runs run_both_sides(const Plan& plan) {
  if (!plan.obstacles.empty()) {
    return {.plan = plan,
            .no_gpu = fact::NoGpu{fact::NoGpu::Why::launch_not_run},
            .findings = plan.obstacles};
  }
  Runs runs{.plan = plan, .gpu = plan.recorded, .no_gpu = plan.no_gpu};
  std::future<device::GpuAnswer> live;
  if (plan.has_live_gpu() && !plan.request.is_checked) {
    run_on_gpu_alone(plan, runs);
    return runs;
  }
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
  if (needs_own_heap(runs) && (runs.gpu || warning_for(*runs.no_gpu))) {
    runs.gpu.reset();
    runs.no_gpu = {fact::NoGpu::Why::needs_heap};
  }
  if (plan.request.allowance && runs.emulation.is_sample && runs.emulation.completed() &&
      (!runs.gpu || runs.emulation.stored_addresses)) {
    complete_sample(plan, runs);
  }
  if (runs.gpu && runs.checked_ptx()) {
    note_changed_variables(runs, Severity::note);
  }
  return runs;
}

}  // namespace warpdiff::detail::harness
