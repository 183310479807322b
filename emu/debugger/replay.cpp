#include "emu/debugger/replay.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "emu/debugger/finding_stops.hpp"
#include "emu/engine/block.hpp"
#include "emu/source/source_executor.hpp"

namespace warpdiff::detail {
namespace {

/// A timeout starts the watchdog, which is needed to interrupt a halted run. It must never expire.
constexpr double endless_timeout = 1e9;

/// Keeps warpdiff_debugger_view up to date while it lives.
class ViewKeeper final : public Observer {
 public:
  explicit ViewKeeper(const Job& job) {
    warpdiff_debugger_view = {.kernel = job.kernel->display_name.c_str(),
                              .grid = &job.shape.grid,
                              .block = &job.shape.block,
                              .running = &running_thread,
                              .thread_index = &thread_index,
                              .block_index = &block_index};
  }
  ViewKeeper(const ViewKeeper&) = delete;
  ViewKeeper& operator=(const ViewKeeper&) = delete;
  ~ViewKeeper() override { warpdiff_debugger_view = {}; }

  void on_block_start(const Block& block) override {
    const uint3& index = block_indices_[&block] = block.index();
    for (const Thread& thread : block.threads()) {
      threads_.push_back({&thread, &index, &thread.index, &thread.state, &thread.site,
                          &thread.calls, &thread.context});
    }
    publish();
  }

  void on_block_end(const Block& block) override {
    std::erase_if(threads_, [&](const ThreadView& view) { return view.identity->block == &block; });
    publish();
  }

 private:
  void publish() const {
    warpdiff_debugger_view.threads = threads_.data();
    warpdiff_debugger_view.thread_count = threads_.size();
  }

  std::map<const Block*, uint3> block_indices_;
  std::vector<ThreadView> threads_;
};

/// The debug build for the job's architecture, or null if there is none that has the kernel.
const Build* debug_build_for(const Job& job) {
  const std::vector<Build>& builds = job.image->debug_builds;
  const auto build = std::ranges::find(builds, job.build->architecture, &Build::architecture);
  const Kernel* kernel = build == builds.end() ? nullptr : find_kernel(*build, job.kernel->name);
  return kernel != nullptr && kernel->problem.empty() ? &*build : nullptr;
}

/// A copy of a checked build that poses as a debug build, so that it is loaded with its symbols.
const Build& visible_copy_of(const Build& checked) {
  static auto& copies = *new std::map<const Build*, Build>;
  Build& copy = copies.try_emplace(&checked, checked).first->second;
  copy.mode = BuildMode::debug;
  return copy;
}

Job with_build(Job job, const Build& build) {
  job.build = &build;
  job.kernel = find_kernel(build, job.kernel->name);
  std::vector<Region> regions;
  for (Region& region : job.regions) {
    if (region.variable != nullptr) {
      const auto twin = std::ranges::find_if(build.variables, [&](const Variable& variable) {
        return variable.name == region.variable->name &&
               variable.gpu_symbol == region.variable->gpu_symbol;
      });
      if (twin == build.variables.end()) {
        continue;
      }
      region.variable = &*twin;
    }
    regions.push_back(std::move(region));
  }
  job.regions = std::move(regions);
  return job;
}

}  // namespace

void replay_in_debugger(const CheckedLaunch& launch) {
  const Build* debug_build = debug_build_for(launch.job);
  const Job job = with_build(
      launch.job, debug_build != nullptr ? *debug_build : visible_copy_of(*launch.job.build));
  const SourceExecutor executor(*job.build, launch.invoke);
  FindingStops stops(job, executor, launch.findings, debug_build == nullptr);
  ViewKeeper view(job);
  RunSettings settings = launch.settings;
  settings.timeout = endless_timeout;
  // Rising order is easier to follow, but a finding may depend on the order of the checked run.
  if (stops.empty() || !launch.depends_on_timing) {
    settings.schedule = Schedule::forward;
  }
  if (!launch.has_finished) {
    stops.halt_after(launch.settings.timeout.value_or(0));
  }
  const DeviceMemory memory(job, executor, settings.fill);
  const Observers observers{&stops, &view};
  executor.execute(job, memory, settings, {&observers, 1});
  stops.say_what_was_missed();
}

}  // namespace warpdiff::detail
