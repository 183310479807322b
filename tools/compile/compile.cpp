#include "tools/compile/compile.hpp"

#include <future>
#include <memory>
#include <vector>

#include "core/os/files.hpp"
#include "tools/compile/depfile.hpp"
#include "tools/compile/gpu_pass.hpp"
#include "tools/compile/host_binding.hpp"
#include "tools/compile/host_pass.hpp"
#include "tools/compile/image_pass.hpp"
#include "tools/compile/part.hpp"
#include "tools/compile/preprocess.hpp"
#include "tools/compile/rewrite/host_branches.hpp"
#include "tools/compile/rewrite/inline_ptx.hpp"

namespace warpdiff::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* beyond_the_vocabulary =
    "warpdiff: nvcc accepts this source, and the host compiler does not. If the error is in device "
    "code, the emulator lacks what it uses (docs/vocabulary.md); give it a C++ branch under "
    "`#ifdef WARPDIFF_EMULATOR`\n";

/// The work under way for one architecture.
struct PendingBuild {
  Architecture architecture;
  std::shared_future<GpuCode> gpu;
  std::shared_future<std::unique_ptr<Unit>> device;
  std::shared_future<EmulatorCode> emulator;
};

PendingBuild start_passes(const Task& task, const Architecture& architecture) {
  PendingBuild pending{architecture};
  pending.gpu = std::async(std::launch::async, compile_for_gpu, std::cref(task), architecture);
  pending.device =
      std::async(std::launch::async, preprocess_device_branches, std::cref(task), architecture);
  pending.emulator = std::async(std::launch::async, [&task, architecture, device = pending.device] {
    return compile_for_emulator(task, architecture, *device.get());
  });
  return pending;
}

/// Returns the architectures whose device branches differ from the host's.
std::set<int> run_host_pass(const Task& task, const std::vector<PendingBuild>& builds) {
  const std::unique_ptr<Unit> host = preprocess_for_host(task);
  HostRewrite rewrite{task.image_symbol};
  std::set<int> differing;
  for (const PendingBuild& pending : builds) {
    const Unit& device = *pending.device.get();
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
  return differing;
}

void add_users_files(const Source& source, Image& image) {
  std::set<std::string> paths;
  for (TokenIndex index = 0; index < source.size(); ++index) {
    if (source.origin(index) == Origin::user) {
      paths.insert(source.file(index));
    }
  }
  for (const std::string& path : paths) {
    // A #line directive may name a file that does not exist.
    if (!source.is_library_file(path) && fs::is_regular_file(path)) {
      image.sources.try_emplace(path);
    }
  }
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
  add_users_files(pending.device.get()->source, image);
}

/// Merges the passes' depfiles. The relative paths in them are the task's own files.
void write_depfile(const Task& task) {
  std::set<std::string> inputs;
  for (const fs::directory_entry& entry : fs::directory_iterator(task.folder)) {
    if (entry.path().extension() == ".d") {
      inputs.merge(parse_depfile(read_text(entry.path())));
    }
  }
  std::erase_if(inputs, [](const std::string& path) { return !path.starts_with('/'); });
  write_text(task.folder / output::depfile,
             format_depfile(task.folder / output::host_object, inputs));
}

/// An earlier run may have been for other architectures.
void remove_old_depfiles(const Task& task) {
  for (const fs::directory_entry& entry : fs::directory_iterator(task.folder)) {
    if (entry.path().extension() == ".d") {
      fs::remove(entry.path());
    }
  }
}

struct Compiled {
  Part part;
  std::string warnings;
};

/// Runs the three passes at once.
Compiled run_passes(const Task& task) {
  fs::create_directories(task.folder);
  remove_old_depfiles(task);

  std::vector<PendingBuild> builds;
  for (const Architecture& architecture : task.settings.architectures) {
    builds.push_back(start_passes(task, architecture));
  }
  std::future<std::set<int>> host_pass =
      std::async(std::launch::async, run_host_pass, std::cref(task), std::cref(builds));

  Compiled compiled{{task.folder}};
  for (const PendingBuild& pending : builds) {
    add_warnings(pending.gpu.get().warnings, compiled.warnings);
  }
  try {
    const std::set<int> differing = host_pass.get();
    for (const PendingBuild& pending : builds) {
      add_builds(pending, differing.contains(pending.architecture.number), compiled.part.image);
    }
  } catch (const ToolFailure& failure) {
    throw ToolFailure(failure.what(), failure.output() + beyond_the_vocabulary);
  }
  register_variables(task, compiled.part.image.builds.front().ptx);
  write_depfile(task);
  return compiled;
}

}  // namespace

std::string compile(const Task& task) {
  const Compiled compiled = run_passes(task);
  return compiled.warnings + make_image(task, {compiled.part});
}

std::string compile_part(const Task& task) {
  const Compiled compiled = run_passes(task);
  write_bytes(task.folder / output::part, encode_image(compiled.part.image));
  return compiled.warnings;
}

std::string link_parts(const Task& task, const std::vector<fs::path>& folders) {
  fs::create_directories(task.folder);
  std::vector<Part> parts;
  parts.reserve(folders.size());
  for (const fs::path& folder : folders) {
    parts.push_back({folder, decode_image(read_bytes(folder / output::part).data())});
  }
  return make_image(task, parts);
}

}  // namespace warpdiff::detail
