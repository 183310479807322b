// A launch by host code: whether to check it, which of its findings to trust, and which CUDA error
// the program sees.

#include <cuda_runtime_api.h>
#include <fnmatch.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "core/findings/facts/kernel.hpp"
#include "core/model/library_files.hpp"
#include "core/os/interruption.hpp"
#include "harness/context/context.hpp"
#include "harness/order/launch_replay.hpp"

namespace warpdiff::detail::harness {
namespace {

/// How many lines of a call and its callers a finding gives.
constexpr std::size_t most_lines = 4;

/// Splits at the commas that are outside template arguments, and drops all spaces.
std::vector<std::string> split_names(const std::string& text) {
  std::vector<std::string> names(1);
  int depth = 0;
  for (const char letter : text) {
    depth += static_cast<int>(letter == '<') - static_cast<int>(letter == '>');
    if (letter == ',' && depth == 0) {
      names.emplace_back();
    } else if (letter != ' ') {
      names.back() += letter;
    }
  }
  return names;
}

/// The spellings of `a::k<int>` are `a::k<int>`, `a::k`, `k<int>` and `k`.
std::vector<std::string> spellings_of(std::string name) {
  std::erase(name, ' ');
  const std::string plain = name.substr(0, name.find('<'));
  std::vector<std::string> spellings{name, plain};
  for (std::size_t at = plain.find("::"); at != std::string::npos; at = plain.find("::", at + 2)) {
    spellings.push_back(name.substr(at + 2));
    spellings.push_back(plain.substr(at + 2));
  }
  return spellings;
}

/// Whether one of the patterns in Options::kernels matches a spelling of the kernel's name.
bool is_selected(const Kernel& kernel, const std::string& patterns) {
  const std::vector<std::string> spellings = spellings_of(kernel.display_name);
  return std::ranges::any_of(split_names(patterns), [&](const std::string& pattern) {
    return std::ranges::any_of(spellings, [&](const std::string& name) {
      return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    });
  });
}

bool has_kind(const std::vector<Diagnostic>& findings, Kind kind) {
  return std::ranges::any_of(findings,
                             [&](const Diagnostic& finding) { return finding.has(kind); });
}

/// The sticky error that a GPU gives for a finding, or cudaSuccess if it gives none.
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
      return finding.fact.is<fact::AssertFailed>() ? cudaErrorAssert : cudaErrorLaunchFailure;
    case Kind::deadlock:
      return cudaErrorLaunchTimeout;
    default:
      return cudaSuccess;
  }
}

class HostLaunch {
 public:
  HostLaunch(const RuntimeCall& call, LaunchRequest request)
      : call_(call), sink_(call.sink), request_(std::move(request)) {}

  /// Returns the error that CUDA would give at once. A kernel's fault shows only in later calls.
  cudaError_t run() {
    if (request_.identity) {
      // A limit of 0 allows no dynamic shared memory, but Launch takes 0 to mean no limit.
      const KernelSettings& settings = call_.context.settings.of(*request_.identity);
      const auto most = settings.max_shared_bytes;
      request_.shape.allows_large_clusters = settings.allows_large_clusters;
      request_.shape.max_shared_bytes = most ? std::max<std::size_t>(*most, 1) : 0;
    }
    sink_.on_launch();
    request_.is_checked = is_wanted() && sink_.admit_launch(call_.site);
    request_.tells_early = sink_.is_of_program() && !sink_.has_skipped_work();
    const DeferredInterrupt deferred(sink_.is_of_program());
    execute_within_budget();
    if (is_interrupted()) {
      add_launch_site();
      sink_.add(std::move(result_.report));
      return cudaSuccess;
    }
    if (result_.may_be_released && request_.patience == LaunchRequest::Patience::may_retry) {
      call_.effects.is_stuck = true;
      return cudaSuccess;
    }
    if (result_.was_run && !has_kind(findings(), Kind::invalid_launch)) {
      call_.effects.launch =
          std::make_shared<LaunchReplay>(call_.context, request_, sink_.harness.options, result_);
    }
    const bool is_invalid = has_kind(findings(), Kind::invalid_launch) ||
                            has_kind(result_.suppressed, Kind::invalid_launch);
    const bool is_trusted = is_invalid || !withdraw_doubtful_findings();
    const cudaError_t fault = is_trusted && !is_invalid ? sticky_error() : cudaSuccess;
    if (!is_invalid && fault == cudaSuccess && (!is_trusted || !result_.has_result)) {
      mark_outputs_undefined();
    }
    for (const LaunchBuffer& buffer : result_.buffers) {
      buffer.allocation->is_unknown |= buffer.passed_for_writing && has_unknown_inputs();
    }
    sink_.partial_outputs.track(result_);
    RaisedError error{.code = is_invalid ? limit_error() : fault,
                      .source = fact::UncheckedError::launch,
                      .name = result_.report.launches[0].kernel,
                      .site = call_.site};
    if (request_.is_checked || !findings().empty()) {
      add_launch_site();
      add_allocation_sites();
      error.launch = sink_.add(std::move(result_.report));
    }
    if (is_invalid) {
      sink_.errors.raise(error);
      return error.code;
    }
    sink_.errors.set_sticky(fault);
    // A program cannot check for a fault that the GPU missed, or for a launch that never ends.
    if (fault != cudaSuccess && fault != cudaErrorLaunchTimeout && result_.gpu_error != 0) {
      sink_.errors.expect_check(error);
    }
    return cudaSuccess;
  }

 private:
  std::vector<Diagnostic>& findings() { return result_.report.findings; }

  void execute_within_budget() {
    Budget* const budget =
        sink_.budget && request_.is_checked && request_.identity ? &*sink_.budget : nullptr;
    if (budget != nullptr) {
      budget->allot(request_, call_.site);
    }
    const auto start = std::chrono::steady_clock::now();
    result_ = call_.context.execute(sink_.harness, request_, &sink_.memo);
    if (budget != nullptr && !is_interrupted()) {
      request_.is_checked = result_.was_checked;  // It may have repeated a checked launch.
      budget->settle(
          result_, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
  }

  bool is_wanted() {
    const std::string& wanted = sink_.harness.options.kernels;
    if (wanted.empty() || !request_.identity) {
      return true;
    }
    const Kernel* kernel =
        find_kernel(request_.identity->image->builds.front(), request_.identity->name);
    if (kernel == nullptr || is_selected(*kernel, wanted)) {
      return true;
    }
    sink_.add(not_checked(Severity::note, {fact::NotChecked::other_kernels, 0, wanted}));
    return false;
  }

  [[nodiscard]] bool has_unknown_inputs() const {
    return std::ranges::any_of(
        result_.buffers, [](const LaunchBuffer& buffer) { return buffer.allocation->is_unknown; });
  }

  /// Why the kernel may not be to blame for the errors. Absent if the errors can be trusted.
  std::optional<fact::LaunchNotJudged::Reason> doubt() {
    if (!request_.is_checked) {
      return fact::LaunchNotJudged::ran_unchecked;
    }
    if (sink_.has_skipped_work() && (has_kind(findings(), Kind::uninitialized_read) ||
                                     has_kind(findings(), Kind::unsupported))) {
      return fact::LaunchNotJudged::follows_skipped_work;
    }
    if (sink_.has_unknown_host_values || has_unknown_inputs()) {
      return fact::LaunchNotJudged::follows_skipped_work;
    }
    if (result_.may_be_released) {
      return fact::LaunchNotJudged::waits_for_others;
    }
    return std::nullopt;
  }

  /// Replaces errors that may be false with a warning that the launch was not checked. Returns
  /// whether it replaced any.
  bool withdraw_doubtful_findings() {
    const auto is_doubtful = [](const Diagnostic& finding) {
      return finding.severity == Severity::error || finding.kind == Kind::uninitialized_read;
    };
    const auto first = std::ranges::find_if(findings(), is_doubtful);
    const auto reason = doubt();
    if (first == findings().end() || !reason) {
      return false;
    }
    Diagnostic warning{.kind = Kind::not_checked,
                       .severity = Severity::warning,
                       .fact = fact::LaunchNotJudged{*reason, first->fact},
                       .accesses = first->accesses};
    std::erase_if(findings(), is_doubtful);
    findings().push_back(std::move(warning));
    return true;
  }

  /// Marks the launch's outputs as unwritten, so that a later launch which reads them is doubted.
  void mark_outputs_undefined() {
    sink_.note_skipped_work();
    for (const LaunchBuffer& buffer : result_.buffers) {
      if (buffer.passed_for_writing) {
        buffer.allocation->defined = Contents(buffer.allocation->bytes.size(), 0);
      }
    }
  }

  /// The GPU's error if it gave one, and otherwise the error that the findings imply. An overrun
  /// that is not suppressed counts as a fault even if the GPU missed it. Checking then ends at the
  /// same launch with a GPU and without one.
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

  /// CUDA's error for a launch that breaks one of the device's limits.
  [[nodiscard]] cudaError_t limit_error() const {
    using Of = fact::LaunchLimit::Of;
    std::set<Of> broken;
    for (const auto* findings : {&result_.report.findings, &result_.suppressed}) {
      for (const Diagnostic& finding : *findings) {
        if (const auto* limit = finding.find<fact::LaunchLimit>()) {
          broken.insert(limit->of);
        }
      }
    }
    if (broken.contains(Of::block_extent) || broken.contains(Of::grid_extent) ||
        broken.contains(Of::block_threads)) {
      return CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
    }
    if (broken.contains(Of::cluster_size) || broken.contains(Of::stated_cluster) ||
        broken.contains(Of::cluster_blocks)) {
      return cudaErrorInvalidClusterSize;
    }
    const bool lacks_registers = broken.erase(Of::registers) != 0;
    broken.erase(Of::cooperative_blocks);
    if (!broken.empty()) {
      return cudaErrorInvalidValue;  // The launch bound, or a limit on shared memory.
    }
    return request_.cooperative && !lacks_registers ? cudaErrorCooperativeLaunchTooLarge
                                                    : cudaErrorLaunchOutOfResources;
  }

  /// Adds to each finding the line of host code that made the launch.
  void add_launch_site() {
    for (Diagnostic& finding : findings()) {
      const bool has_line = std::ranges::any_of(
          finding.accesses, [](const Access& access) { return !access.place.text.empty(); });
      if (!has_line &&
          (finding.kind == Kind::invalid_launch || finding.kind == Kind::unsupported)) {
        finding.accesses.push_back(call_at(call_.site));
        continue;
      }
      const SourcePlace place = call_.site.place();
      const auto is_in_library = [](const Access& access) {
        return is_library_file(access.place.file);
      };
      if (place.line != 0 && !finding.accesses.empty() &&
          std::ranges::all_of(finding.accesses, is_in_library)) {
        // The call is then the only line of the user's own, so it comes first.
        finding.accesses.insert(finding.accesses.begin(), call_at(call_.site));
      } else if (place.line != 0 || finding.severity == Severity::error) {
        finding.details.emplace_back(fact::LaunchedAt{call_.site.places(most_lines)});
      }
    }
  }

  void add_allocation_sites() {
    for (Diagnostic& finding : findings()) {
      const std::string memory = key_of(finding).memory;
      const auto buffer = std::ranges::find(result_.buffers, memory, &LaunchBuffer::name);
      const Heap::Block* block =
          buffer != result_.buffers.end() && finding.severity != Severity::note
              ? call_.context.heap.block_of(*buffer->allocation)
              : nullptr;
      if (block != nullptr && block->site.place().line != 0) {
        finding.details.emplace_back(fact::AllocatedAt{memory, block->site.places(most_lines)});
      }
    }
  }

  const RuntimeCall& call_;
  ReportSink& sink_;
  LaunchRequest request_;
  AppliedLaunch result_;
};

}  // namespace

cudaError_t perform(const RuntimeCall& call, const LaunchRequest& request) {
  return HostLaunch(call, request).run();
}

}  // namespace warpdiff::detail::harness
