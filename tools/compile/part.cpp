#include "tools/compile/part.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "core/os/files.hpp"
#include "core/ptx/link.hpp"
#include "tools/compile/gpu_pass.hpp"
#include "tools/compile/host_pass.hpp"
#include "tools/compile/image_link.hpp"
#include "tools/compile/image_pass.hpp"
#include "tools/debug_info/describe.hpp"
#include "tools/debug_info/device_runtime.hpp"

namespace warpdiff::detail {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> in_each(const std::vector<Part>& parts, const std::string& name) {
  std::vector<fs::path> paths;
  paths.reserve(parts.size());
  for (const Part& part : parts) {
    paths.push_back(part.folder / name);
  }
  return paths;
}

/// One object with the symbols and debug information of all the parts' host objects.
fs::path joined_host_object(const Task& task, const std::vector<Part>& parts) {
  const std::vector<fs::path> objects = in_each(parts, output::host_object);
  if (objects.size() == 1) {
    return objects.front();
  }
  run_tool(join({{task.settings.cxx, "-r", "-nostdlib", "-fuse-ld=bfd", "-o", "hosts.o"},
                 Arguments(objects.begin(), objects.end())}),
           task.folder);
  return task.folder / "hosts.o";
}

/// The parts' builds at one index of one list, as one. It has no PTX and no recipe.
Build joined_build(const std::vector<Part>& parts, std::vector<Build> Image::*list,
                   std::size_t index) {
  const Build& first = (parts.front().image.*list).at(index);
  Build joined{.architecture = first.architecture, .mode = first.mode};
  for (const Part& part : parts) {
    const Build& build = (part.image.*list).at(index);
    joined.emulator_frame_bytes = std::max(joined.emulator_frame_bytes, build.emulator_frame_bytes);
    joined.host_branches_differ = joined.host_branches_differ || build.host_branches_differ;
    joined.subscripts.insert(joined.subscripts.end(), build.subscripts.begin(),
                             build.subscripts.end());
  }
  return joined;
}

/// Variables are matched by name between the two sides, and one that has no match would keep on
/// the GPU what an earlier run left in it.
void refuse_namesakes(const std::vector<Variable>& variables) {
  for (const Variable& variable : variables) {
    if (variable.writable && variable.gpu_symbol.empty() &&
        std::ranges::count(variables, variable.name, &Variable::name) > 1) {
      throw Error(
          fmt::format("several sources of relocatable device code each have a variable `{}` of "
                      "their own; give them different names, or declare it extern in all but one",
                      variable.name));
    }
  }
}

class ImageMaker {
 public:
  ImageMaker(const Task& task, const std::vector<Part>& parts)
      : task_(task),
        parts_(parts),
        host_object_(joined_host_object(task, parts)),
        image_{task.settings.nvcc_version, task.settings.recordings} {}

  std::string run() && {
    std::string warnings;
    for (std::size_t index = 0; index < task_.settings.architectures.size(); ++index) {
      add_warnings(add_builds(index), warnings);
    }
    embed_image(task_, image_);
    return warnings;
  }

 private:
  std::string add_builds(std::size_t index) {
    const Architecture& architecture = task_.settings.architectures[index];
    Build build = joined_build(parts_, &Image::builds, index);
    add_gpu_source(index, build);
    std::future<MachineCode> assembly =
        std::async(std::launch::async, assemble_for_gpu, std::cref(task_), architecture, build.ptx);
    PassOutputs outputs{.host_object = host_object_,
                        .emulator_image = link(architecture, build.mode),
                        .ptx = build.ptx,
                        .ptxas_options = ptxas_options(task_.settings)};
    MachineCode code = assembly.get();
    build.cubins = std::move(code.cubins);
    outputs.ptxas_logs = std::move(code.ptxas_logs);
    add_emulator_image(outputs, build);
    if (parts_.size() > 1) {
      refuse_namesakes(build.variables);
    }
    image_.builds.push_back(std::move(build));

    if (task_.settings.mode == BuildMode::debug) {
      outputs.emulator_image = link(architecture, BuildMode::debug);
      add_emulator_image(outputs, image_.debug_builds.emplace_back(
                                      joined_build(parts_, &Image::debug_builds, index)));
    }
    return code.warnings;
  }

  /// A recipe builds one source, so relocatable device code has none.
  void add_gpu_source(std::size_t index, Build& build) const {
    if (!task_.settings.relocatable) {
      build.ptx = parts_.front().image.builds[index].ptx;
      build.recipe = parts_.front().image.builds[index].recipe;
      return;
    }
    std::vector<std::string> modules;
    modules.reserve(parts_.size());
    for (const Part& part : parts_) {
      modules.push_back(part.image.builds[index].ptx);
    }
    build.ptx = with_device_runtime_stubs(ptx::link(modules));
  }

  [[nodiscard]] fs::path link(const Architecture& architecture, BuildMode mode) const {
    const std::string stem = emulator_stem(architecture, mode);
    return link_image(task_, stem, in_each(parts_, stem + ".o"));
  }

  void add_emulator_image(const PassOutputs& outputs, Build& build) {
    build.emulator = read_bytes(outputs.emulator_image);
    describe_build(outputs, build);
    for (const std::string& path : files_with_code(outputs.emulator_image)) {
      if (is_users_file(path)) {
        image_.sources[path] = split_lines(read_text(path));
      }
    }
  }

  /// The debug information may spell a path in another way than the preprocessor.
  [[nodiscard]] bool is_users_file(const fs::path& path) const {
    return std::ranges::any_of(parts_, [&](const Part& part) {
      return std::ranges::any_of(part.image.sources, [&](const auto& source) {
        std::error_code ignored;
        return fs::equivalent(path, source.first, ignored);
      });
    });
  }

  const Task& task_;
  const std::vector<Part>& parts_;
  fs::path host_object_;
  Image image_;
};

}  // namespace

std::string make_image(const Task& task, const std::vector<Part>& parts) {
  return ImageMaker(task, parts).run();
}

}  // namespace warpdiff::detail
