#include "tools/compile/compile.hpp"

#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "core/os/files.hpp"
#include "tools/compile/passes.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

std::string escaped_for_make(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    if (c == ' ' || c == '\t' || c == '#') {
      escaped += '\\';
    } else if (c == '$') {
      escaped += '$';
    }
    escaped += c;
  }
  return escaped;
}

constexpr const char* unsupported_by_emulator =
    "warpdiff: nvcc accepts this source, and the host compiler does not. If the error is in device "
    "code, the emulator lacks what it uses (docs/intrinsics.md); give it a C++ branch under "
    "`#ifdef WARPDIFF_EMULATOR`\n";

/// The passes that are running for one architecture.
struct PendingBuild {
  Architecture architecture;
  std::shared_future<GpuCode> gpu;
  std::shared_future<std::unique_ptr<TranslationUnit>> device;
  std::shared_future<EmulatorCode> emulator;
};

PendingBuild start_passes(const CompileTask& task, const Architecture& architecture) {
  PendingBuild pending{architecture};
  pending.gpu = std::async(std::launch::async, compile_for_gpu, std::cref(task), architecture);
  pending.device =
      std::async(std::launch::async, preprocess_device_branches, std::cref(task), architecture);
  pending.emulator = std::async(std::launch::async, [&task, architecture, device = pending.device] {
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
  for (const std::string& path : pending.device.get()->source.users_files()) {
    image.sources.try_emplace(path);
  }
}

std::vector<fs::path> depfiles_in(const fs::path& folder) {
  std::vector<fs::path> paths(fs::directory_iterator(folder), {});
  std::erase_if(paths, [](const fs::path& path) { return path.extension() != ".d"; });
  return paths;
}

/// Merges the passes' depfiles into one. Relative paths are left out: they name intermediate files.
void write_depfile(const CompileTask& task) {
  std::set<std::string> inputs;
  for (const fs::path& path : depfiles_in(task.folder)) {
    inputs.merge(parse_depfile(read_text(path)));
  }
  std::erase_if(inputs, [](const std::string& path) { return !path.starts_with('/'); });
  write_text(task.folder / output::depfile,
             format_depfile(task.folder / output::host_object, inputs));
}

/// Runs the three passes at once.
CompiledSource run_passes(const CompileTask& task) {
  fs::create_directories(task.folder);
  // An earlier run, perhaps for other architectures, may have left depfiles that would be merged.
  for (const fs::path& path : depfiles_in(task.folder)) {
    fs::remove(path);
  }

  std::vector<PendingBuild> builds;
  for (const Architecture& architecture : task.settings.architectures) {
    builds.push_back(start_passes(task, architecture));
  }
  std::future<std::set<int>> host_pass =
      std::async(std::launch::async, run_host_pass, std::cref(task), std::cref(builds));

  CompiledSource compiled{task.folder};
  for (const PendingBuild& pending : builds) {
    add_warnings(pending.gpu.get().warnings, compiled.warnings);
  }
  try {
    const std::set<int> differing = host_pass.get();
    for (const PendingBuild& pending : builds) {
      add_builds(pending, differing.contains(pending.architecture.number), compiled.image);
    }
  } catch (const ToolFailure& failure) {
    throw ToolFailure(failure.what(), failure.output() + unsupported_by_emulator);
  }
  register_variables(task, compiled.image.builds.front().ptx);
  write_depfile(task);
  return compiled;
}

}  // namespace

std::set<std::string> parse_depfile(std::string_view text) {
  std::set<std::string> paths;
  std::string path;
  for (std::size_t index = text.find(':') + 1; index < text.size(); ++index) {
    const std::string_view rest = text.substr(index);
    if (rest.starts_with("\\ ") || rest.starts_with("\\\t") || rest.starts_with("\\#") ||
        rest.starts_with("$$")) {
      path += text[++index];
    } else if (rest.front() == ' ' || rest.front() == '\n' || rest.starts_with("\\\n")) {
      paths.insert(std::exchange(path, {}));
    } else {
      path += rest.front();
    }
  }
  paths.insert(path);
  paths.erase("");
  return paths;
}

std::string format_depfile(const std::filesystem::path& target,
                           const std::set<std::string>& prerequisites) {
  std::string text = escaped_for_make(target.string()) + ":";
  for (const std::string& path : prerequisites) {
    text += " \\\n  " + escaped_for_make(path);
  }
  return text + "\n";
}

std::string compile(const CompileTask& task) {
  if (task.language != Language::cuda) {
    return compile_host_code(task);
  }
  const CompiledSource compiled = run_passes(task);
  if (task.is_part) {
    write_bytes(task.folder / output::part, encode_image(compiled.image));
    return compiled.warnings;
  }
  return compiled.warnings + make_image(task, {compiled});
}

std::string link_parts(const CompileTask& task, const std::vector<fs::path>& folders) {
  fs::create_directories(task.folder);
  std::vector<CompiledSource> parts;
  parts.reserve(folders.size());
  for (const fs::path& folder : folders) {
    parts.push_back({folder, decode_image(read_bytes(folder / output::part).data())});
  }
  return make_image(task, parts);
}

}  // namespace warpdiff::detail::tools
