#include "harness/explain/gpu/instrumented_runs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <warpdiff/error.hpp>

#include "harness/compare/comparison.hpp"
#include "harness/explain/gpu/instrumented_kernels.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::array delays_in_turn = {InstrumentedKernel::Delays::by_thread,
                                       InstrumentedKernel::Delays::by_warp,
                                       InstrumentedKernel::Delays::by_block};

/// Counts one shaken run.
void tally(Shaking& shaking, const InstrumentedKernel::Run& run, const Setup& setup,
           const Memory& usual) {
  ++shaking.runs;
  if (run.faulted || !run.stops.empty()) {
    ++shaking.deviant_runs;
    return;
  }
  for (std::size_t region = 0; run.result && region < usual.size(); ++region) {
    const std::optional<Mismatch> mismatch =
        compare_contents(usual[region], (*run.result)[region], setup.job.regions[region].element,
                         setup.uses[region].rule);
    if (!mismatch) {
      continue;
    }
    if (shaking.deviant_runs++ == 0) {
      const Difference& first = mismatch->first;
      shaking.region = region;
      shaking.difference = fmt::format("[{}]{} was {} in place of {}", first.element, first.member,
                                       first.right, first.left);
    }
    return;
  }
}

std::vector<std::size_t> changed_regions(const InstrumentedKernel::Run& run, const Job& job,
                                         const GpuOutcome& plain) {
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

}  // namespace

InstrumentedResult watch_launch(Gpu& gpu, const Job& job, const GpuOutcome& plain,
                                const Options& options) {
  if (plain.status == Status::invalid_launch || plain.status == Status::timed_out) {
    return {};
  }
  try {
    InstrumentedKernel::Run run = instrumented_kernel(job).run(
        gpu, job,
        {.after_fault = plain.status == Status::illegal_address, .timeout = options.timeout});
    return {.failure = std::move(run.failure),
            .stops = run.stops,
            .changed_regions = changed_regions(run, job, plain)};
  } catch (const Error& error) {
    return {.failure = error.what()};
  }
}

Shaking shake_launch(Gpu& gpu, const Setup& setup, const GpuOutcome& plain,
                     const Options& options) {
  Shaking shaking;
  if (plain.status != Status::completed || !plain.instrumented.failure.empty() ||
      !plain.instrumented.stops.empty()) {
    return shaking;
  }
  constexpr int run_bits = 32;
  while (shaking.runs < options.shaken_runs) {
    const auto turn = static_cast<std::uint64_t>(shaking.runs);
    const InstrumentedKernel::Run run =
        instrumented_kernel(setup.job).run(gpu, setup.job,
                                           {.delays = delays_in_turn[turn % delays_in_turn.size()],
                                            .seed = options.seed ^ (turn << run_bits),
                                            .timeout = options.timeout});
    if (run.result || run.faulted) {
      tally(shaking, run, setup, plain.results.front());
    }
    if (!run.result) {
      break;
    }
  }
  return shaking;
}

}  // namespace warpdiff::detail
