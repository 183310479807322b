#include "harness/cudart/launch.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/findings/phrases.hpp"
#include "emu/engine/engine.hpp"
#include "emu/engine/thread.hpp"
#include "harness/cudart/kernels.hpp"
#include "harness/cudart/streams.hpp"

namespace warpdiff::detail {
namespace {

bool has_kind(const std::vector<Diagnostic>& findings, Kind kind) {
  return std::ranges::any_of(findings, [&](const Diagnostic& finding) {
    return finding.kind == kind ||
           std::ranges::count(finding.consequences, kind, &Symptom::kind) != 0;
  });
}

/// The sticky error that a GPU gives for a finding, if it gives one.
cudaError_t fault_of(const Diagnostic& finding) {
  if (finding.severity != Severity::error) {
    return cudaSuccess;
  }
  switch (finding.kind) {
    case Kind::out_of_bounds:
    case Kind::invalid_pointer:
    case Kind::stack_overflow:
      return cudaErrorIllegalAddress;
    case Kind::misaligned:
      return cudaErrorMisalignedAddress;
    case Kind::assertion:
      return render(finding).message.starts_with("assert") ? cudaErrorAssert
                                                           : cudaErrorLaunchFailure;
    case Kind::deadlock:
      return cudaErrorLaunchTimeout;
    default:
      return cudaSuccess;
  }
}

/// One launch, from the choice of whether to check it to the errors that the program sees.
class HostLaunch {
 public:
  HostLaunch(const RuntimeCall& call, LaunchRequest request)
      : call_(call),
        observation_(call.observation),
        request_(std::move(request)),
        target_(device_target(observation_.state().options)) {
    if (request_.identity) {
      facts_ = facts_of(*request_.identity, target_);
      request_.shape.max_shared_bytes = settings_of(*request_.identity).max_shared_bytes;
    }
  }

  cudaError_t run() {
    request_.is_checked = is_wanted() && observation_.admit_launch(call_.site);
    result_ = run_launch(observation_.state(), request_, &observation_.memo());
    const bool is_invalid = has_kind(findings(), Kind::invalid_launch) ||
                            has_kind(result_.suppressed, Kind::invalid_launch);
    const bool is_trusted = is_invalid || !withdraw_doubtful_findings();
    const cudaError_t fault = is_trusted && !is_invalid ? sticky_error() : cudaSuccess;
    if (!is_invalid && fault == cudaSuccess && (!is_trusted || !result_.has_result)) {
      forget_outputs();
    }
    observation_.partial_outputs().follow(result_);

    Failure failure{.source = fmt::format("the launch of `{}`", result_.report.launches[0].kernel),
                    .site = call_.site};
    if (request_.is_checked || !findings().empty()) {
      place_findings();
      failure.launch = observation_.add(std::move(result_.report));
    }
    if (is_invalid) {
      failure.code = refusal();
      observation_.errors().raise(failure);
      return failure.code;
    }
    observation_.errors().poison(fault);
    // What a GPU lets pass, or never returns from, no program can check for.
    if (fault != cudaSuccess && fault != cudaErrorLaunchTimeout && result_.gpu_error != 0) {
      failure.code = fault;
      observation_.errors().expect_check(failure);
    }
    return cudaSuccess;
  }

 private:
  std::vector<Diagnostic>& findings() { return result_.report.findings; }

  bool is_wanted() {
    const std::string& wanted = observation_.state().options.kernels;
    if (!facts_ || is_picked(facts_->kernel->display_name, wanted)) {
      return true;
    }
    observation_.add(
        Diagnostic{.kind = Kind::not_checked,
                   .severity = Severity::note,
                   .fact = fmt::format("kernels other than `{}` ran unchecked", wanted)});
    return false;
  }

  /// Why the launch's errors may be none of its own, if they may.
  std::optional<std::string> doubt() {
    if (!request_.is_checked) {
      return "it ran only for its result";
    }
    if (observation_.has_gaps() && (has_kind(findings(), Kind::uninitialized_read) ||
                                    has_kind(findings(), Kind::unsupported))) {
      return "it may depend on an earlier launch or call that was left out";
    }
    if (has_kind(findings(), Kind::stack_overflow) &&
        device_settings().limits.at(cudaLimitStackSize) > default_stack_bytes) {
      return "warpdiff does not raise cudaLimitStackSize";
    }
    return std::nullopt;
  }

  /// Replaces errors that may be false with a warning that the launch was not checked.
  bool withdraw_doubtful_findings() {
    const auto is_doubtful = [](const Diagnostic& finding) {
      return finding.severity == Severity::error || finding.kind == Kind::uninitialized_read;
    };
    const auto first = std::ranges::find_if(findings(), is_doubtful);
    const std::optional<std::string> reason = doubt();
    if (first == findings().end() || !reason) {
      return false;
    }
    Diagnostic gap{.kind = Kind::not_checked,
                   .severity = Severity::warning,
                   .fact = "a launch went wrong, and was not judged: " + *reason,
                   .accesses = first->accesses,
                   .details = {render(*first).message}};
    std::erase_if(findings(), is_doubtful);
    findings().push_back(std::move(gap));
    return true;
  }

  /// A later launch that reads them is then known to depend on this one.
  void forget_outputs() {
    observation_.leave_gap();
    for (const LaunchBuffer& buffer : result_.buffers) {
      if (buffer.passed_for_writing) {
        buffer.allocation->defined = Contents(buffer.allocation->bytes.size(), 0);
      }
    }
  }

  /// The GPU's error, else the one that it could have given: an overrun that the hardware lets pass
  /// still ends the checking, unless it is allowed, so that a GPU does not change where that ends.
  cudaError_t sticky_error() {
    if (result_.gpu_error.value_or(0) != 0) {
      return static_cast<cudaError_t>(*result_.gpu_error);
    }
    for (const Diagnostic& finding : findings()) {
      if (fault_of(finding) != cudaSuccess) {
        return fault_of(finding);
      }
    }
    for (const Diagnostic& finding : result_.suppressed) {
      if (!result_.gpu_error && finding.kind != Kind::out_of_bounds &&
          fault_of(finding) != cudaSuccess) {
        return fault_of(finding);
      }
    }
    const bool is_stuck = !result_.has_result && has_kind(findings(), Kind::timeout);
    return is_stuck ? cudaErrorLaunchTimeout : cudaSuccess;
  }

  /// The error of a launch that breaks a limit.
  [[nodiscard]] cudaError_t refusal() const {
    const Launch& shape = request_.shape;
    const std::uint64_t threads = volume(shape.block);
    const auto fits = [](dim3 size, uint3 most) {
      return volume(size) != 0 && size.x <= most.x && size.y <= most.y && size.z <= most.z;
    };
    if (!facts_ || !fits(shape.block, largest_block) || !fits(shape.grid, largest_grid) ||
        threads > most_threads_per_block) {
      return CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
    }
    const int bound = facts_->kernel->max_threads;
    if ((bound != 0 && std::cmp_greater(threads, bound)) ||
        shape.shared_bytes > dynamic_shared_limit(*facts_, shape.max_shared_bytes)) {
      return cudaErrorInvalidValue;
    }
    const bool has_registers = threads <= threads_by_registers(facts_->resources, target_);
    return request_.cooperative && has_registers ? cudaErrorCooperativeLaunchTooLarge
                                                 : cudaErrorLaunchOutOfResources;
  }

  /// Says where the launch was made.
  void place_findings() {
    for (Diagnostic& finding : findings()) {
      const bool has_line = std::ranges::any_of(
          finding.accesses, [](const Access& access) { return !access.place.text.empty(); });
      if (!has_line &&
          (finding.kind == Kind::invalid_launch || finding.kind == Kind::unsupported)) {
        finding.accesses.push_back(call_at(call_.site));
      } else if (const SourcePlace place = call_.site.place(); place.line != 0) {
        finding.details.push_back(
            fmt::format("launched at {}:{}", base_name(place.file), place.line));
      }
    }
  }

  const RuntimeCall& call_;
  Observation& observation_;
  LaunchRequest request_;
  Target target_;
  std::optional<KernelFacts> facts_;
  AppliedLaunch result_;
};

}  // namespace

cudaError_t reject_launch(const RuntimeCall& call, cudaError_t code, const char* message) {
  call.report({.kind = Kind::invalid_launch, .fact = message});
  call.observation.errors().raise({code, "a launch", call.site});
  return code;
}

cudaError_t launch_from_host(const RuntimeCall& call, LaunchRequest request, cudaStream_t stream) {
  Observation& observation = call.observation;
  if (!observation.is_reported()) {
    throw Error(
        "warpdiff: a kernel was launched where nothing would check it; launch it inside "
        "Harness::observe, or pass it to Harness::run");
  }
  if (const cudaError_t sticky = observation.errors().meet_sticky(); sticky != cudaSuccess) {
    observation.refuse_launch();
    return sticky;
  }
  if (!is_live_stream(stream)) {
    return reject_launch(call, cudaErrorInvalidResourceHandle,
                         "a kernel is launched in a stream that was never made, or is destroyed");
  }
  return HostLaunch(call, std::move(request)).run();
}

}  // namespace warpdiff::detail
