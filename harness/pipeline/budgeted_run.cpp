// The time that a block takes is not known beforehand, so samples grow until the time is used.

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/findings/facts/kernel.hpp"
#include "core/os/interruption.hpp"
#include "harness/pipeline/stages.hpp"

namespace warpdiff::detail::harness {
namespace {

/// A sample's time is partly that of loading memory, so a much larger one may be worth measuring.
constexpr double most_growth = 64;
/// About how much longer a run from source with its second opinion takes than one from PTX.
constexpr double cost_of_both_executors = 3.5;
/// A sample in which no thread ends for this long may be waiting for the blocks that were left out.
constexpr double patient_seconds = 1;

/// Whether what went wrong in a sample may come from the lack of the other blocks.
bool may_miss_blocks(const emu::CheckedEmulation& sample) {
  return sample.run.is_sample && sample.run.behaviour.blocks_may_communicate &&
         (!sample.run.finished ||
          std::ranges::any_of(sample.findings, [](const Diagnostic& finding) {
            return finding.severity == Severity::error && finding.kind != Kind::out_of_bounds;
          }));
}

}  // namespace

std::optional<ExecutorRun> check_what_fits(const Plan& plan, double seconds) {
  using Clock = std::chrono::steady_clock;
  const Job& job = plan.setup.job;
  const auto all = static_cast<double>(emu::volume(job.shape.grid));
  const double usual_cost = plan.executor == ExecutorKind::ptx ? 1 : cost_of_both_executors;
  const ExecutorKind executor =
      plan.options.executor == ExecutorKind::source ? ExecutorKind::source : ExecutorKind::ptx;
  if (job.cooperative || all <= first_sample) {
    return std::nullopt;
  }
  std::optional<double> timeout = std::min(patient_seconds, plan.options.timeout);
  for (double count = first_sample;;) {
    const Clock::time_point start = Clock::now();
    ExecutorRun run =
        run_on(plan, {executor, /*is_checked=*/true, timeout, static_cast<std::uint64_t>(count)});
    const double taken = std::chrono::duration<double>(Clock::now() - start).count();
    seconds -= taken;
    const emu::Emulation& emulation = run.result.run;
    const double fitting = count * seconds / taken;
    if (may_miss_blocks(run.result) ||
        (emulation.is_sample && emulation.finished && !has_error(run.result.findings) &&
         fitting >= all * usual_cost)) {
      return std::nullopt;
    }
    if (std::exchange(timeout, std::nullopt) && !emulation.finished && !is_interrupted()) {
      continue;
    }
    if (!emulation.is_sample || !emulation.finished || has_error(run.result.findings) ||
        fitting < 2 * count) {
      // The report's coverage says what the sample was.
      std::erase_if(run.result.findings, [](const Diagnostic& finding) {
        return finding.fact.is<fact::SampledLaunch>() && finding.severity == Severity::note;
      });
      return run;
    }
    count = std::min({fitting, count * most_growth, all});
  }
}

}  // namespace warpdiff::detail::harness
