// The third parties of OutputDiff: the kernel's host branches, and host references.

#include <fmt/core.h>

#include "core/findings/kinds.hpp"
#include "harness/explain/outputs/outputs.hpp"

namespace warpdiff::detail {
namespace {

/// The host branches' run has no hooks, so all of memory must be in place before it.
constexpr std::size_t most_host_branch_bytes = std::size_t{1} << 30;

}  // namespace

std::optional<std::string> OutputDiff::reason_to_skip_host_branches() const {
  std::size_t bytes = 0;
  for (const Region& region : setup_.job.regions) {
    bytes += region.bytes.size();
    if (region.variable != nullptr &&
        region.bytes != initial_bytes(*setup_.job.build, *region.variable)) {
      return fmt::format("an earlier launch has changed `{}`", region.name);
    }
  }
  if (bytes > most_host_branch_bytes) {
    return "the buffers take more than 1 GiB";
  }
  if (checked_.behaviour.polled || checked_.behaviour.read_clock) {
    return "the kernel may wait on volatile memory or the clock, which a serial run cannot do";
  }
  return std::nullopt;
}

void OutputDiff::against_host_branches(KernelAddress host_kernel) {
  const auto add = [&](Kind kind, Severity severity, std::string message) {
    findings_.add({.kind = kind,
                   .severity = severity,
                   .cause = Cause::host_branch,
                   .fact = std::move(message),
                   .help = "Options::check_host_branches turns this check off"});
  };
  if (const std::optional<std::string> reason = reason_to_skip_host_branches()) {
    add(Kind::unsupported, Severity::note, "the host branches were not run: " + *reason);
    return;
  }
  const HostBranchRun host = emulator_.run_host_branches(host_kernel);
  if (host.end == HostBranchRun::End::crashed) {
    add(Kind::output_mismatch, Severity::error,
        "the kernel's host branches crash or fail an assertion, and its device branches do not");
  } else if (host.end == HostBranchRun::End::timed_out) {
    add(Kind::timeout, Severity::warning, "the kernel's host branches did not end in time");
  }
  const bool ran_apart = host.end == HostBranchRun::End::completed_without_sync;
  if (host.end != HostBranchRun::End::completed && !ran_apart) {
    return;
  }

  std::optional<Trial> same_order;
  for (std::size_t region = 0; region < setup_.uses.size(); ++region) {
    const Contents& result = host.memory[region];
    if (setup_.job.regions[region].variable != nullptr || races_are_allowed_in(region) ||
        !compare(region, checked_.memory.bytes[region], result)) {
      continue;
    }
    if (!same_order) {
      same_order = emulator_.try_with({.schedule = Schedule::forward});
    }
    const auto mismatch = compare(region, same_order->run.memory.bytes[region], result);
    if (mismatch && !excuses_.find(region, result) && !excuses_.rounding_explains(region, result)) {
      Diagnostic finding =
          mismatch_finding(region, *mismatch, same_order->run.memory.bytes[region], result,
                           "without __CUDA_ARCH__", "from the host branches");
      finding.cause = Cause::host_branch;
      finding.help =
          "make both sides of `#ifdef __CUDA_ARCH__` compute the same, or clear "
          "Options::check_host_branches";
      if (ran_apart && checked_.behaviour.synchronised) {
        finding.severity = Severity::warning;
        finding.details.emplace_back(
            "the host branches leave out the barriers or warp operations, and so may never be "
            "meant to run");
      }
      name_writers(finding, region, *mismatch);
      findings_.add(std::move(finding), setup_.job.regions[region].name);
    }
  }
}

std::optional<Expected> OutputDiff::expected_in(std::size_t region) const {
  const RegionUse& use = setup_.uses[region];
  const Region& memory = setup_.job.regions[region];
  const Contents& result = checked_.memory.bytes[region];
  if (use.reference == nullptr || (!use.passed_for_writing && result == memory.bytes)) {
    return std::nullopt;
  }
  return expected_of(memory, use, result, checked_.memory.defined[region]);
}

/// A reference may round in any way, so it gets the wider of the two default limits.
std::optional<Mismatch> OutputDiff::departure_from(const Expected& expected, std::size_t region) {
  const Contents& own = checked_.memory.bytes[region];
  std::optional<Mismatch> mismatch = compare(region, own, expected.bytes);
  if (mismatch && is_standard(setup_.uses[region].rule)) {
    const Residue differences(own, expected.bytes, setup_.job.regions[region].element);
    mismatch =
        sensitivity_.beyond_rounding(region, differences.beyond_coarse_tolerance()).mismatch();
  }
  return mismatch && !excuses_.find(region, expected.bytes) ? mismatch : std::nullopt;
}

void OutputDiff::consult_reference(Diagnostic& finding, std::size_t region,
                                   const Contents& result) {
  const std::optional<Expected> expected = expected_in(region);
  if (!expected) {
    return;
  }
  consulted_.insert(region);
  const bool backs_emulator = !departure_from(*expected, region);
  const bool backs_gpu = !compare(region, expected->bytes, result);
  if (backs_emulator != backs_gpu) {
    finding.details.push_back(
        fmt::format("the host reference agrees with the {}", backs_gpu ? "GPU" : "emulator"));
  } else if (!backs_gpu) {
    finding.details.emplace_back("the host reference agrees with neither");
  }
}

void OutputDiff::against_references() {
  for (std::size_t region = 0; region < setup_.uses.size(); ++region) {
    const std::optional<Expected> expected =
        consulted_.contains(region) ? std::nullopt : expected_in(region);
    const std::optional<Mismatch> mismatch =
        expected ? departure_from(*expected, region) : std::nullopt;
    if (!mismatch) {
      continue;
    }
    Diagnostic finding =
        mismatch_finding(region, *mismatch, checked_.memory.bytes[region], expected->bytes,
                         "against the host reference", "from the reference");
    finding.cause = Cause::reference;
    finding.help =
        "look for a bug that both sides share, such as a sum in too narrow a type; if the "
        "difference is harmless, say so with Buffer::compare";
    if (expected->overflow) {
      finding.details.push_back(*expected->overflow);
    }
    name_writers(finding, region, *mismatch);
    findings_.add(std::move(finding), setup_.job.regions[region].name);
  }
}

}  // namespace warpdiff::detail
