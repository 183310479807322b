#include "harness/context/budget.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/findings/phrases.hpp"
#include "core/model/demangled_names.hpp"
#include "emu/ptx/ptx_executor.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The part of what is left that one launch may take.
constexpr double share_of_launch = 0.3;
/// While more than this part of the budget is left, every launch is checked.
constexpr double ample_part = 0.65;
/// Below that, only the 2nd, 4th, 8th and so on of their like are, down to this reserve.
constexpr double reserved_part = 0.25;

}  // namespace

void Budget::allot(LaunchRequest& request, const CallSite& site) {
  const SourcePlace place = site.place();
  const Launch& shape = request.shape;
  Alike& alike =
      alike_[fmt::format("{} {}:{} {} {} {} {}", request.identity.value().name, place.file,
                         place.line, coordinates(shape.grid), coordinates(shape.block),
                         coordinates(shape.cluster), shape.shared_bytes)];
  latest_ = &alike;
  const double part = std::has_single_bit(++alike.launches) ? reserved_part : ample_part;
  request.is_checked = alike.launches == 1 || left_ - alike.seconds > part * total_;
  const double seconds = std::max(left_, 0.0) * share_of_launch;
  request.allowance = {
      .seconds = seconds,
      .is_known_to_fit = alike.was_whole && alike.seconds <= seconds,
      .may_run_on_gpu_alone = alike.runs_on_gpu && (alike.can_be_sampled || !request.has_peers),
      .can_be_sampled = alike.can_be_sampled,
      .stores_pointers = alike.stores_pointers};
}

void Budget::settle(const LaunchResult& result, double seconds) {
  if (!result.was_run) {
    return;
  }
  const std::uint64_t blocks = emu::volume(result.job.shape.grid);
  Tally& tally = tallies_[result.job.kernel];
  ++tally.counts.launches;
  tally.counts.blocks += blocks;
  if (!result.was_checked) {
    return;
  }
  ++tally.counts.checked_launches;
  tally.counts.checked_blocks += result.checked_blocks;
  const ExecutorCounts& ran = result.report.executors;
  tally.build = ran.ptx + ran.second_opinions != 0 ? result.job.build : tally.build;
  seconds = std::max(seconds - result.unchecked_seconds, 0.0);
  left_ -= seconds;
  *latest_ = {latest_->launches,
              seconds,
              result.checked_blocks == blocks,
              result.report.gpu.source == GpuSource::live && !result.stored_addresses,
              result.checked_blocks != blocks || !result.has_polled,
              latest_->stores_pointers || result.stored_pointers};
}

std::vector<KernelCoverage> Budget::coverage() const {
  std::vector<KernelCoverage> all;
  for (const auto& [kernel, tally] : tallies_) {
    KernelCoverage& own = all.emplace_back(tally.counts);
    own.kernel = cut_to_line(kernel->display_name);
    if (tally.build != nullptr) {
      own.lines_never_run = emu::PtxExecutor(*tally.build).lines_never_run(*kernel);
    }
  }
  std::ranges::stable_sort(all, {}, &KernelCoverage::kernel);
  return all;
}

}  // namespace warpdiff::detail::harness
