#include "harness/pipeline/pipeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <mutex>

#include "core/os/standard_error.hpp"
#include "emu/checks/launch_limits.hpp"
#include "emu/sample.hpp"
#include "emu/source/tracer.hpp"
#include "harness/explain/gpu/instrumented_findings.hpp"
#include "harness/explain/outputs/outputs.hpp"
#include "harness/explain/undefined_values.hpp"
#include "harness/pipeline/cuda_gdb_script.hpp"
#include "harness/pipeline/gpu_errors.hpp"
#include "harness/pipeline/gpu_side.hpp"
#include "harness/pipeline/launch_files.hpp"
#include "harness/pipeline/launch_memo.hpp"
#include "harness/pipeline/memory_afterwards.hpp"
#include "harness/report/journal.hpp"
#include "harness/report/phrases.hpp"

namespace warpdiff::detail {
namespace {

constexpr const char* not_run = "the kernel was not run";

Diagnostic unsupported(Fact message, std::string help = {}) {
  return {.kind = Kind::unsupported,
          .severity = Severity::warning,
          .fact = std::move(message),
          .help = std::move(help)};
}

/// Why the kernel cannot run in one of its builds, if there is a reason.
std::optional<std::string> problem_with(const KernelIdentity& identity, const KernelCall& call) {
  for (const Build& build : identity.image->builds) {
    const Kernel* kernel = find_kernel(build, identity.name);
    if (kernel == nullptr ||
        (kernel->problem.empty() && kernel->parameters.size() != call.argument_count)) {
      return fmt::format("the compile step has no description of `{}`", identity.name);
    }
    if (!kernel->problem.empty()) {
      return kernel->problem;
    }
  }
  return std::nullopt;
}

Options options_for(const LaunchRequest& request, Options options) {
  if (!request.is_checked) {
    options.gpu = GpuMode::off;
  }
  return options;
}

/// One launch of a kernel that can run, from its set-up to its findings.
class LaunchCheck {
 public:
  LaunchCheck(const LaunchInputs& inputs, const KernelIdentity& identity,
              const LaunchRequest& request, Findings& findings)
      : inputs_(inputs),
        options_(options_for(request, inputs.options)),
        call_(request.call),
        is_checked_(request.is_checked),
        memo_(inputs.memo),
        findings_(findings),
        gpu_side_(options_, *identity.image,
                  [&](const Build& build) {
                    Setup setup = inputs.snapshot(build, *find_kernel(build, identity.name));
                    setup.job.cooperative = request.cooperative;
                    return setup;
                  }),
        setup_(gpu_side_.setup()) {}

  void run(LaunchResult& result) {
    result.job = setup_.job;
    result.report.target = gpu_side_.target().name;
    if (setup_.problem) {
      findings_.add(unsupported(*setup_.problem));
      return;
    }
    if (!setup_.layout_conflicts.empty()) {
      findings_.add(check_layouts(setup_.layout_conflicts));
      own_up_to_excused_stops();
      return;
    }
    if (const LaunchResult* past =
            memo_ != nullptr ? memo_->find(setup_.job, is_checked_) : nullptr) {
      result = *past;
      return;
    }
    run_both_sides(result);
    const Behaviour& behaviour = emulation_.behaviour;
    const bool is_whole = is_finished() && !emulation_.is_sample;
    result.has_result = is_whole || gpu_memory() != nullptr;
    // Under a debugger every launch must run, for its breakpoints to fire.
    result.is_repeatable = is_finished() && result.has_result && !behaviour.faulted &&
                           !behaviour.read_clock && gpu_.findings.empty() &&
                           !debugger_is_attached();
  }

 private:
  [[nodiscard]] bool is_finished() const { return emulation_.finished; }

  /// Null unless a GPU ran the launch to its end.
  [[nodiscard]] const Memory* gpu_memory() const {
    return gpu_.outcome && !gpu_.outcome->results.empty() ? &gpu_.outcome->results[0] : nullptr;
  }

  void run_both_sides(LaunchResult& result) {
    gpu_side_.start();
    emulate();
    gpu_ = gpu_side_.finish(findings_);
    if (is_checked_) {
      diff();
    }
    if (is_checked_ && gpu_.outcome) {
      note_gaps(setup_.job, findings_);
    }
    if (gpu_.outcome) {
      result.gpu_error = gpu_.outcome->error_code;
      report_shaking(setup_.job, gpu_.outcome->instrumented.shaking, findings_);
    }
    findings_.add(gpu_.findings);
    own_up_to_excused_stops();
    serve_debuggers(result);
    result.was_run = true;
    result.was_checked = is_checked_;
    result.report.gpu = gpu_.summary;
    result.memory = memory_afterwards(setup_.job, emulation_, gpu_memory());
    result.printed = is_finished() || gpu_.printed.empty() ? emulation_.printed : gpu_.printed;
  }

  void emulate() {
    const Job& job = setup_.job;
    std::vector<Diagnostic> found =
        check_launch_limits(job, gpu_side_.target(), gpu_side_.will_answer());
    if (found.empty() && volume(job.shape.grid) > most_emulated_blocks) {
      found.push_back(unsupported(
          fmt::format("a grid of {} blocks is more than the emulator runs", volume(job.shape.grid)),
          "test with a smaller launch"));
    }
    if (found.empty()) {
      emulator_.emplace(job, call_.invoke, options_, gpu_side_.target(), inputs_.slot_history);
      const auto is_allowed = [&](const Diagnostic& finding) { return findings_.allows(finding); };
      CheckedEmulation checked =
          is_checked_ ? emulator_->check(is_allowed) : emulator_->run_unchecked();
      emulation_ = std::move(checked.run);
      found = std::move(checked.findings);
      findings_.fold_echoes(found);
      if (is_checked_ && is_finished()) {
        weigh_undefined_values(setup_, *emulator_, found);
      }
    }
    findings_.add(std::move(found));
  }

  void diff() {
    const std::string where =
        fmt::format("on the GPU ({}, {})", gpu_.summary.name,
                    gpu_.summary.source == GpuSource::live ? "live" : "recorded");
    if (gpu_.outcome) {
      diff_errors(setup_.job, *gpu_.outcome, where, findings_);
    }
    // What faulting threads left undone would show as a mismatch, and say nothing new.
    if (!emulator_ || !is_finished() ||
        (emulation_.behaviour.faulted && findings_.culprit() != nullptr)) {
      return;
    }
    OutputDiff outputs(gpu_side_, *emulator_, emulation_, findings_);
    if (emulation_.is_sample) {
      if (gpu_.outcome && !emulation_.behaviour.blocks_may_communicate) {
        GpuOutcome sampled = sampled_outcome();
        outputs.against_gpu(sampled, where);
      }
      return;
    }
    if (gpu_.outcome) {
      outputs.against_gpu(*gpu_.outcome, where);
    }
    if (findings_.culprit() != nullptr || emulation_.behaviour.faulted) {
      return;
    }
    outputs.against_references();
    if (options_.check_host_branches && setup_.job.build->host_branches_differ &&
        setup_.job.kernel->is_functor) {
      outputs.against_host_branches(call_.kernel);
    }
    check_unwritten_outputs(setup_, emulation_, findings_);
  }

  [[nodiscard]] GpuOutcome sampled_outcome() const {
    GpuOutcome outcome = *gpu_.outcome;
    std::vector<Memory> parts;
    for (const Memory& result : outcome.results) {
      Memory part = sampled_part(setup_.job, emulation_.memory.bytes, result);
      if (std::ranges::find(parts, part) == parts.end()) {
        parts.push_back(std::move(part));
      }
    }
    outcome.results = std::move(parts);
    return outcome;
  }

  /// Excusing a finding does not bring back the threads, or the launch, that it stopped.
  void own_up_to_excused_stops() {
    if (verdict_of(findings_.kept()) != Verdict::clean) {
      return;
    }
    if (!is_finished()) {
      findings_.add(
          unsupported("a finding that was allowed kept the emulator from finishing the launch"));
    } else if (emulation_.behaviour.faulted) {
      findings_.add({.kind = Kind::unsupported,
                     .severity = Severity::note,
                     .fact = "threads stopped at a finding that was allowed, and what they "
                             "would have done next was not checked"});
    }
  }

  void serve_debuggers(LaunchResult& result) {
    if (!options_.save_dir.empty()) {
      result.files = {emulation_.memory.bytes, gpu_memory() != nullptr ? *gpu_memory() : Memory{}};
    }
    const std::vector<Diagnostic>& found = findings_.kept();
    if (gpu_.outcome && !options_.save_dir.empty() && std::ranges::any_of(found, is_gpu_finding)) {
      result.files->cuda_gdb_architecture = gpu_.outcome->gpu.target.architecture;
    }
    if (emulator_) {
      emulator_->replay_for_debugger(found, is_finished());
    }
  }

  const LaunchInputs& inputs_;
  const Options options_;
  const KernelCall& call_;
  bool is_checked_;
  const LaunchMemo* memo_;
  Findings& findings_;
  GpuSide gpu_side_;
  const Setup& setup_;
  std::optional<Emulator> emulator_;
  Emulation emulation_;
  GpuResult gpu_;
};

void run_request(const LaunchInputs& inputs, const LaunchRequest& request, Findings& findings,
                 LaunchResult& result) {
  LaunchInfo& launch = result.report.launches.front();
  const std::optional<KernelIdentity>& identity = request.identity;
  if (!identity) {
    findings.add(unsupported("the function is not a __global__ one that warpdiff compiled",
                             "list the kernel's .cu file among warpdiff_add_test's SOURCES"));
    return;
  }
  const Kernel* kernel = find_kernel(identity->image->builds.front(), identity->name);
  launch.kernel = kernel != nullptr ? kernel->display_name : identity->name;
  if (const std::optional<std::string> problem = problem_with(*identity, request.call)) {
    findings.add(unsupported(*problem));
    return;
  }

  LaunchCheck(inputs, *identity, request, findings).run(result);
}

}  // namespace

LaunchResult check_launch(const LaunchRequest& request, const LaunchInputs& inputs) {
  LaunchResult result{blank_report(inputs.options)};
  ReportData& report = result.report;
  report.launches.push_back({"(unknown)", request.shape});
  Findings findings(inputs.suppressions);
  run_request(inputs, request, findings, result);
  report.findings.insert(report.findings.end(), findings.kept().begin(), findings.kept().end());
  result.suppressed.insert(result.suppressed.end(), findings.excused().begin(),
                           findings.excused().end());
  report.suppressed = result.suppressed.size();
  for (Diagnostic& finding : report.findings) {
    settle_severity(finding, inputs.options);
  }
  return result;
}

ReportData blank_report(const Options& options) {
  return {.gpu = {.absence = not_run},
          .seed = options.seed,
          .schedule = options.schedule,
          .program = program_invocation_name};
}

}  // namespace warpdiff::detail
