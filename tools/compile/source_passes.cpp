// Runs the three passes of a source build at once.

#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "tools/compile/passes.hpp"

namespace warpdiff::detail::tools {
namespace {

/// The passes that are running for one architecture.
struct PendingBuild {
  Architecture architecture;
  std::shared_future<GpuCode> gpu;
  FutureUnit device;
  std::shared_future<EmulatorCode> emulator;
};

PendingBuild start_passes(const CompileTask& task, const Architecture& architecture,
                          const FutureUnit& device) {
  PendingBuild pending{.architecture = architecture, .device = device};
  pending.gpu = std::async(std::launch::async, compile_for_gpu, std::cref(task), architecture);
  pending.emulator = std::async(std::launch::async, [&task, architecture, device] {
    return compile_for_emulator(task, architecture, *device.get());
  });
  return pending;
}

/// Runs the host pass. Returns the architectures whose __CUDA_ARCH__ changes code that the host and
/// the device share, such as a __host__ __device__ function.
std::set<int> run_host_pass(const CompileTask& task, const std::vector<PendingBuild>& builds) {
  const std::unique_ptr<TranslationUnit> host = preprocess_for_host(task);
  HostRewrite rewrite{task.image_symbol};
  std::set<int> differing;
  for (const PendingBuild& pending : builds) {
    const TranslationUnit& device = *pending.device.get();
    rewrite.ptx_places.merge(asm_places(device));
    if (task.settings.host_branches) {
      continue;
    }
    BranchDifferences differences = compare_branches(*host, device);
    rewrite.device_only_bodies.merge(differences.device_only_bodies);
    if (differences.in_common_code) {
      differing.insert(pending.architecture.number);
    }
  }
  compile_for_host(task, *host, rewrite);
  refuse_calls_of_missing_device_functions(task, *host);
  return differing;
}

void add_builds(const PendingBuild& pending, bool host_branches_differ, Image& image) {
  const EmulatorCode& emulator = pending.emulator.get();
  Build& build = image.builds.emplace_back(emulator.build);
  build.ptx = pending.gpu.get().ptx;
  build.recipe = pending.gpu.get().recipe;
  build.host_branches_differ = host_branches_differ;
  if (emulator.debug_build) {
    image.debug_builds.push_back(*emulator.debug_build);
  }
  if (emulator.locals_build) {
    image.locals_builds.push_back(*emulator.locals_build);
  }
  for (const std::string& path : pending.device.get()->source.users_files()) {
    image.sources.try_emplace(path);
  }
}

}  // namespace

CompiledSource run_passes(const CompileTask& task, const FutureUnit& first_device) {
  std::vector<PendingBuild> builds;
  for (const Architecture& architecture : task.settings.architectures) {
    const FutureUnit device = builds.empty()
                                  ? first_device
                                  : std::async(std::launch::async, preprocess_device_branches,
                                               std::cref(task), architecture)
                                        .share();
    builds.push_back(start_passes(task, architecture, device));
  }
  std::future<std::set<int>> host_pass =
      std::async(std::launch::async, run_host_pass, std::cref(task), std::cref(builds));

  CompiledSource compiled{task.folder};
  for (const PendingBuild& pending : builds) {
    add_warnings(pending.gpu.get().warnings, compiled.warnings);
  }
  const std::set<int> differing = host_pass.get();
  for (const PendingBuild& pending : builds) {
    add_builds(pending, differing.contains(pending.architecture.number), compiled.image);
  }
  register_variables(task, compiled.image.builds.front().ptx);
  return compiled;
}

}  // namespace warpdiff::detail::tools
