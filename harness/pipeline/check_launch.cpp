#include "harness/pipeline/check_launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <mutex>

#include "core/os/standard_error.hpp"
#include "emu/checks/launch_limits.hpp"
#include "emu/checks/layout.hpp"
#include "emu/debugger/tracer.hpp"
#include "emu/sample.hpp"
#include "harness/context/device_turn.hpp"
#include "harness/context/memory/memory_afterwards.hpp"
#include "harness/explain/gpu/witness_findings.hpp"
#include "harness/explain/outputs/outputs.hpp"
#include "harness/explain/undefined_values.hpp"
#include "harness/pipeline/cuda_gdb_script.hpp"
#include "harness/pipeline/gpu_errors.hpp"
#include "harness/pipeline/gpu_side.hpp"
#include "harness/pipeline/saved_launch.hpp"
#include "harness/report/journal.hpp"
#include "harness/report/phrases.hpp"

namespace warpdiff::detail {
namespace {

constexpr const char* not_run = "the kernel was not run";

Diagnostic unsupported(std::string message, std::string help = {}) {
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
  LaunchCheck(HarnessState& state, const KernelIdentity& identity, const LaunchRequest& request,
              Findings& findings)
      : state_(state),
        options_(options_for(request, state.options)),
        call_(request.call),
        is_checked_(request.is_checked),
        memo_(request.memo),
        findings_(findings),
        gpu_side_(options_, *identity.image,
                  [&](const Build& build) {
                    Setup setup = set_up(state, *identity.image, build,
                                         *find_kernel(build, identity.name), request.shape, call_);
                    setup.job.cooperative = request.cooperative;
                    return setup;
                  }),
        setup_(gpu_side_.setup()) {}

  void run(LaunchResult& result) {
    for (std::size_t region = 0; region < setup_.uses.size(); ++region) {
      if (const RegionUse& use = setup_.uses[region]; use.allocation != nullptr) {
        result.buffers.push_back(
            {use.allocation, setup_.job.regions[region].element, use.passed_for_writing});
      }
    }
    result.report.target = gpu_side_.target().name;
    if (!setup_.problem.empty()) {
      findings_.add(unsupported(setup_.problem));
      return;
    }
    if (!setup_.layout_conflicts.empty()) {
      findings_.add(check_layouts(setup_.layout_conflicts));
      own_up_to_excused_stops();
      return;
    }
    if (const PastLaunch* past =
            memo_ != nullptr ? memo_->find(setup_.job, is_checked_) : nullptr) {
      findings_ = past->findings;
      result.has_result = true;
      take_effect(*past, result);
      return;
    }
    PastLaunch launch = run_both_sides();
    const Behaviour& behaviour = emulation_.behaviour;
    const bool is_whole = is_finished() && !emulation_.is_sample;
    result.has_result = is_whole || gpu_memory() != nullptr;
    take_effect(launch, result);
    // Under a debugger every launch must run, for its breakpoints to fire.
    if (memo_ != nullptr && is_finished() && result.has_result && !behaviour.faulted &&
        !behaviour.read_clock && gpu_.findings.empty() && !debugger_is_attached()) {
      memo_->keep(std::move(launch));
    }
  }

 private:
  [[nodiscard]] bool is_finished() const { return emulation_.finished; }

  /// Null unless a GPU ran the launch to its end.
  [[nodiscard]] const Memory* gpu_memory() const {
    return gpu_.outcome && !gpu_.outcome->results.empty() ? &gpu_.outcome->results[0] : nullptr;
  }

  PastLaunch run_both_sides() {
    gpu_side_.start();
    emulate();
    gpu_ = gpu_side_.finish(findings_);
    if (is_checked_) {
      diff();
    }
    if (is_checked_ && gpu_.outcome) {
      note_gaps(setup_.job, findings_);
    }
    std::optional<int> gpu_error;
    if (gpu_.outcome) {
      gpu_error = gpu_.outcome->error_code;
      report_shaking(setup_.job, gpu_.outcome->testimony.shaking, findings_);
    }
    findings_.add(gpu_.findings);
    own_up_to_excused_stops();
    save_if_failed();
    serve_debuggers();
    return {.job = setup_.job,
            .was_checked = is_checked_,
            .findings = findings_,
            .gpu = gpu_.summary,
            .gpu_error = gpu_error,
            .memory = memory_afterwards(setup_.job, emulation_, gpu_memory()),
            .printed = is_finished() || gpu_.printed.empty() ? emulation_.printed : gpu_.printed};
  }

  void take_effect(const PastLaunch& launch, LaunchResult& result) {
    result.report.gpu = launch.gpu;
    result.gpu_error = launch.gpu_error;
    if (!launch.memory.bytes.empty()) {
      keep_result(state_, setup_, launch.memory);
    }
    static_cast<void>(std::fwrite(launch.printed.data(), 1, launch.printed.size(), stdout));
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
      emulator_.emplace(job, call_.invoke, options_, gpu_side_.target(),
                        [id = state_.id](Address address) { return slot_history(address, id); });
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
      if (gpu_.outcome && !emulation_.behaviour.blocks_may_talk) {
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

  void save_if_failed() {
    const auto is_error = [&](Diagnostic finding) {
      settle_severity(finding, options_);
      return finding.severity == Severity::error;
    };
    if (Diagnostic* error = options_.save_dir.empty() ? nullptr : findings_.find(is_error)) {
      error->details.push_back(save_launch(options_.save_dir, setup_.job, emulation_.memory.bytes,
                                           gpu_memory() != nullptr ? *gpu_memory() : Memory{}));
    }
  }

  void serve_debuggers() {
    const std::vector<Diagnostic>& found = findings_.kept();
    if (gpu_.outcome && !options_.save_dir.empty() && std::ranges::any_of(found, is_gpu_finding)) {
      save_for_cuda_gdb(setup_.job, gpu_.outcome->gpu.target.architecture, options_.save_dir);
    }
    if (emulator_) {
      emulator_->replay_for_debugger(found, is_finished());
    }
  }

  HarnessState& state_;
  const Options options_;
  const KernelCall& call_;
  bool is_checked_;
  LaunchMemo* memo_;
  Findings& findings_;
  GpuSide gpu_side_;
  const Setup& setup_;
  std::optional<Emulator> emulator_;
  Emulation emulation_;
  GpuResult gpu_;
};

void run_launch(HarnessState& state, const LaunchRequest& request, Findings& findings,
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

  const auto turn = device_turn();
  LaunchCheck(state, *identity, request, findings).run(result);
}

}  // namespace

LaunchResult check_launch(HarnessState& state, const LaunchRequest& request) {
  LaunchResult result{blank_report(state.options)};
  ReportData& report = result.report;
  report.launches.push_back({"(unknown)", request.shape});
  Findings findings(state.suppressions);
  run_launch(state, request, findings, result);
  report.findings = findings.kept();
  report.suppressed = findings.excused().size();
  result.excused = findings.excused();
  for (Diagnostic& finding : report.findings) {
    settle_severity(finding, state.options);
  }
  if (request.is_checked) {
    say_once_that_no_gpu_was_compared(report.gpu);
  }
  return result;
}

void say_once_that_no_gpu_was_compared(const GpuSummary& gpu) {
  static std::once_flag said;
  if (gpu.source == GpuSource::none && gpu.absence != not_run && !reports_are_diverted()) {
    std::call_once(
        said, [&] { print_to_stderr("warpdiff: no GPU was compared: " + gpu.absence + "\n"); });
  }
}

ReportData blank_report(const Options& options) {
  return {.gpu = {.absence = not_run},
          .seed = options.seed,
          .schedule = options.schedule,
          .program = program_invocation_name};
}

}  // namespace warpdiff::detail
