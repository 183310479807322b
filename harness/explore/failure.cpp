#include "harness/explore/failure.hpp"

#include <fmt/core.h>

#include <utility>

#include <warpdiff/error.hpp>

#include "harness/explore/case.hpp"
#include "harness/explore/shrinker.hpp"

namespace warpdiff::detail {
namespace {

constexpr double usual_shrinking_seconds = 60;

/// The emulator alone is quickest, since each fault on a GPU costs a new worker. Simpler cases
/// have no recordings, so a failure that needs one cannot be shrunk.
std::optional<GpuMode> mode_for_shrinking(const CaseTrial& failing, const Diagnostic& failure,
                                          const CaseBody& body, const Options& options) {
  const GpuSource source = failing.report.gpu.source;
  if (source == GpuSource::none ||
      run_trial(body, trial_options(options, GpuMode::off), failing.choices.drawn)
          .fails_with(failure)) {
    return GpuMode::off;
  }
  return source == GpuSource::live ? std::optional(GpuMode::require) : std::nullopt;
}

std::string save_and_tell(const std::filesystem::path& path, const Case& failing) {
  try {
    save_case(path, failing);
    return fmt::format("the case is saved in {}, and is tried first from now on", path.string());
  } catch (const Error& error) {
    return fmt::format("the case was not saved: {}", error.what());
  }
}

}  // namespace

Options trial_options(Options options, GpuMode gpu) {
  options.gpu = gpu;
  options.save_dir.clear();
  return options;
}

CaseTrial pursue_failure(CaseTrial failing, const CaseBody& body, const Options& options,
                         const std::filesystem::path& saved_cases) {
  const Diagnostic failure = failing.culprit();
  const std::string first_case = failing.choices.drawn.text();
  std::vector<std::string> remarks;
  const std::optional<GpuMode> mode = mode_for_shrinking(failing, failure, body, options);
  if (mode) {
    const Options quiet = trial_options(options, *mode);
    const std::chrono::duration<double> budget(
        options.explore.seconds > 0 ? options.explore.seconds : usual_shrinking_seconds);
    Shrunk shrunk = shrink(
        std::move(failing), [&](const Case& simpler) { return run_trial(body, quiet, simpler); },
        std::chrono::steady_clock::now() + budget);
    failing = std::move(shrunk.trial);
    if (!shrunk.is_smallest) {
      remarks.emplace_back("time ran out while the case was shrunk, so a smaller one may fail too");
    }
  } else {
    remarks.emplace_back("the case fails only against its recording; shrinking it takes a GPU");
  }
  if (failing.choices.drawn.text() != first_case) {
    remarks.push_back("shrunk from " + first_case);
  }

  // Once more as the user asked: with the GPU beside it, recorded, and with its buffers saved.
  Options asked = options;
  if (mode && options.gpu == GpuMode::replay) {
    asked.gpu = GpuMode::off;
  }
  if (failure.kind != Kind::timeout) {
    if (CaseTrial again = run_trial(body, asked, failing.choices.drawn);
        again.fails_with(failure)) {
      failing = std::move(again);
    } else {
      remarks.emplace_back("the case did not fail when it was run once more");
    }
  }
  if (!failing.choices.drawn.entries().empty()) {
    remarks.push_back(save_and_tell(saved_cases, failing.choices.drawn));
  }
  std::vector<Fact>& details = failing.culprit().details;
  details.insert(details.end(), remarks.begin(), remarks.end());
  return failing;
}

}  // namespace warpdiff::detail
