#include <utility>

#include "core/model/demangled_names.hpp"
#include "core/model/options.hpp"
#include "device/recording/recorded_gpu.hpp"
#include "emu/checks/launch_limits.hpp"
#include "harness/pipeline/stages.hpp"

/// The folder of recordings of a program from warpdiff_add_test. Other programs lack the symbol.
extern "C" [[gnu::weak, gnu::visibility("default")]] const char warpdiff_recordings[];

namespace warpdiff::detail::harness {
namespace {

/// Why the kernel cannot run, if any of its builds has a reason.
std::optional<fact::NotEmulated> problem_with(const LaunchRequest& request) {
  using Why = fact::NotEmulated::Why;
  if (!request.identity) {
    return fact::NotEmulated{Why::not_compiled};
  }
  for (const Build& build : request.identity->image->builds) {
    const Kernel* kernel = find_kernel(build, request.identity->name);
    if (kernel != nullptr && !kernel->problem.empty()) {
      return fact::NotEmulated{Why::refused_by_compile_step, kernel->problem};
    }
    if (kernel == nullptr || kernel->parameters.size() != request.call.argument_count) {
      return fact::NotEmulated{Why::not_described, request.identity->name};
    }
  }
  return std::nullopt;
}

void take_snapshot(Plan& plan, const emu::KernelIdentity& identity, const Build& build) {
  plan.setup = plan.inputs.snapshot(build, *find_kernel(build, identity.name));
  Job& job = plan.setup.job;
  job.cooperative = plan.request.cooperative;
  job.shape = with_stated_sizes(job.shape, *job.kernel);
}

void choose_live_gpu(Plan& plan, const emu::KernelIdentity& identity) {
  using Why = fact::NoGpu::Why;
  device::LiveGpu& gpu = plan.inputs.live_gpu();
  const device::GpuAvailability available = gpu.availability();
  if (!available.gpu) {
    const GpuMode mode = plan.options.gpu;
    plan.no_gpu = {
        mode == GpuMode::automatic ? Why::none_found : Why::required, {available.absence}, mode};
    return;
  }
  const Target& target = available.gpu->target;
  const std::vector<const Build*> builds = gpu.builds_to_try(*identity.image);
  if (builds.empty()) {
    plan.no_gpu = {.why = Why::too_old,
                   .reasons = {target.name},
                   .gpu_architecture = target.architecture,
                   .oldest_built_architecture = identity.image->builds.front().architecture};
    return;
  }
  take_snapshot(plan, identity, *builds.front());
  plan.gpu = &gpu;
  plan.target = target;
}

/// Chooses the first build for which the launch has a usable recording.
void choose_recording(Plan& plan, const emu::KernelIdentity& identity) {
  plan.recordings =
      std::make_unique<device::RecordedGpu>(recordings_folder(plan.options, *identity.image));
  // A stale or damaged recording tells the user more than an absent one does.
  device::GpuAnswer miss;
  for (const Build* build : plan.recordings->builds_to_try(*identity.image)) {
    take_snapshot(plan, identity, *build);
    device::GpuAnswer answer = plan.recordings->run(plan.setup.job, {});
    if (answer.outcome) {
      plan.gpu = plan.recordings.get();
      plan.no_gpu.reset();
      plan.target = answer.outcome->gpu.target;
      plan.recorded = std::move(answer.outcome);
      return;
    }
    if (miss.reason.empty() ||
        (miss.state == device::GpuAnswer::State::absent && answer.state != miss.state)) {
      miss = std::move(answer);
    }
  }
  if (plan.no_gpu && miss.state == device::GpuAnswer::State::absent) {
    plan.no_gpu->reasons.push_back(miss.reason);
  } else {
    plan.no_gpu = {fact::NoGpu::Why::unusable_recording, {miss.reason}};
  }
}

void choose_gpu_and_build(Plan& plan, const emu::KernelIdentity& identity) {
  const GpuMode mode = plan.request.is_checked ? plan.options.gpu : GpuMode::off;
  if (mode == GpuMode::off ? plan.request.is_for_gpu_alone() : mode != GpuMode::replay) {
    choose_live_gpu(plan, identity);
  }
  if (mode == GpuMode::off && plan.gpu == nullptr) {
    plan.no_gpu = {fact::NoGpu::Why::turned_off};
  }
  if (mode == GpuMode::replay ||
      (plan.no_gpu && plan.no_gpu->why == fact::NoGpu::Why::none_found)) {
    choose_recording(plan, identity);
  }
  plan.target = plan.options.target.value_or(plan.target);
  if (plan.gpu == nullptr) {
    const Build* build = select_build(*identity.image, plan.target.architecture);
    take_snapshot(plan, identity, build != nullptr ? *build : identity.image->builds.front());
  }
  const bool wanted_gpu =
      plan.gpu != nullptr || plan.no_gpu->why == fact::NoGpu::Why::unusable_recording;
  if (plan.setup.holds_ptx_addresses && wanted_gpu) {
    plan.gpu = nullptr;
    plan.recorded.reset();
    plan.no_gpu = {fact::NoGpu::Why::holds_addresses};
  }
}

/// Returns why the executor that the options ask for cannot run the launch, if it cannot.
std::optional<Fact> choose_executor(Plan& plan) {
  const bool needs_ptx = !has_source_build(*plan.setup.job.build) || plan.setup.holds_ptx_addresses;
  if (needs_ptx && plan.options.executor == ExecutorKind::source) {
    return fact::NotEmulated{fact::NotEmulated::Why::needs_ptx};
  }
  if (needs_ptx || plan.options.executor == ExecutorKind::ptx ||
      (plan.options.executor == ExecutorKind::automatic &&
       plan.setup.job.build->mode == BuildMode::fast)) {
    plan.executor = ExecutorKind::ptx;
  }
  return std::nullopt;
}

}  // namespace

Plan make_plan(const LaunchRequest& request, const LaunchInputs& inputs) {
  Plan plan{request, inputs};
  std::optional<Fact> problem = problem_with(request);
  if (const std::optional<emu::KernelIdentity>& identity = request.identity) {
    const Kernel* kernel = find_kernel(identity->image->builds.front(), identity->name);
    plan.kernel_name = cut_to_line(kernel != nullptr ? kernel->display_name : identity->name);
    if (!problem) {
      choose_gpu_and_build(plan, *identity);
      problem = plan.setup.problem ? plan.setup.problem : choose_executor(plan);
    }
  }
  if (!problem && plan.gpu == nullptr && plan.setup.lacks_contents()) {
    problem = plan.no_gpu;
  }
  for (std::size_t region = 0; region < plan.setup.uses.size(); ++region) {
    add_rules_by_name(plan.suppressions, plan.setup.uses[region].line,
                      plan.setup.job.regions[region].name);
  }
  if (problem) {
    plan.obstacles = {{.kind = Kind::unsupported, .severity = Severity::warning, .fact = *problem}};
  } else {
    plan.obstacles = emu::check_layouts(plan.setup.layout_conflicts);
  }
  return plan;
}

std::string recordings_folder(const Options& options, const Image& image) {
  if (!options.recordings.empty()) {
    return options.recordings;
  }
  if (!image.recordings.empty()) {
    return image.recordings;
  }
  // The warpdiff command chooses the folder for a program that has none of its own.
  return warpdiff_recordings != nullptr ? warpdiff_recordings
                                        : environment("WARPDIFF_PROGRAM_RECORDINGS");
}

}  // namespace warpdiff::detail::harness
