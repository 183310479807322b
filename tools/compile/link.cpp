// Makes the embedded Image from the outputs of the three passes.

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <map>
#include <optional>

#include "core/os/elf/dwarf.hpp"
#include "core/os/elf/elf_file.hpp"
#include "core/os/files.hpp"
#include "core/ptx/link.hpp"
#include "tools/compile/options.hpp"
#include "tools/compile/passes.hpp"
#include "tools/debug_info/debug_info.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

/// The gap around each __device__ variable, so that an overrun does not land in a neighbour.
constexpr int gap_bytes = 256;

/// The image's link address. Debug information puts discarded functions at address 0, so real code
/// must start far above that.
constexpr std::string_view base_address = "0x10000000";

/// The section of the default linker script in which an input section would land.
std::optional<std::string_view> output_section(std::string_view input) {
  for (const std::string_view output : {".rodata", ".data.rel.ro", ".data", ".bss"}) {
    if (input.starts_with(output)) {
      return output;
    }
  }
  return std::nullopt;
}

/// An addition to the default linker script, which puts a gap on both sides of each variable.
std::string linker_script(const std::vector<fs::path>& objects) {
  std::set<std::string> sections;
  for (const fs::path& object : objects) {
    const ElfFile file(object);
    for (const ElfSymbol& symbol : file.symbols()) {
      if (!symbol.is_function) {
        sections.emplace(symbol.section);
      }
    }
  }
  std::map<std::string_view, std::string> placements;
  for (const std::string& section : sections) {
    if (const std::optional<std::string_view> output = output_section(section)) {
      placements[*output] +=
          fmt::format("    warpdiff_mark = .; *(\"{}\") . += . == warpdiff_mark ? 0 : {};\n",
                      section, gap_bytes);
    }
  }
  std::string script;
  for (const auto& [output, lines] : placements) {
    script += fmt::format(
        "SECTIONS {{\n  {0}.variables : {{\n    . += {1};\n{2}  }}\n}}\nINSERT AFTER {0};\n",
        output, gap_bytes, lines);
  }
  return script;
}

/// Links the emulator image, `stem`.so. Only the code that kernels reach is kept. The hooks stay
/// undefined, and bind to libwarpdiff.so when the image is loaded.
fs::path link_image(const CompileTask& task, const std::string& stem,
                    const std::vector<fs::path>& objects) {
  write_text(task.folder / (stem + ".ld"), linker_script(objects));
  write_text(task.folder / (stem + ".exports"), "{ local: *; };\n");
  run_tool(join({{task.settings.cxx, "-shared", "-nostartfiles", "-fuse-ld=bfd"},
                 Arguments(objects.begin(), objects.end()),
                 {"-o", stem + ".so", "-Wl,--script=" + stem + ".ld",
                  "-Wl,--version-script=" + stem + ".exports", "-Wl,--gc-sections", "-Wl,-z,now",
                  fmt::format("-Wl,-Ttext-segment={}", base_address),
                  "-Wl,--compress-debug-sections=zlib"}}),
           task.folder);
  return task.folder / (stem + ".so");
}

constexpr std::string_view embedding = R"(
  .section .rodata
  .balign 16
  .globl {0}
  .hidden {0}
  .type {0}, @object
{0}:
  .incbin "embedded.bin"
  .size {0}, . - {0}
  .section .note.GNU-stack, "", @progbits
)";

/// Makes output::image_object, which defines the task's image symbol.
void embed_image(const CompileTask& task, const Image& image) {
  write_bytes(task.folder / "embedded.bin", encode_image(image));
  write_text(task.folder / "embedded.s", fmt::format(embedding, task.image_symbol));
  run_tool({task.settings.cxx, "-c", "embedded.s", "-o", output::image_object}, task.folder);
}

std::vector<fs::path> in_each(const std::vector<CompiledSource>& sources, const std::string& name) {
  std::vector<fs::path> paths;
  paths.reserve(sources.size());
  for (const CompiledSource& source : sources) {
    paths.push_back(source.folder / name);
  }
  return paths;
}

/// One object file with the symbols and debug information of all the sources' host objects.
fs::path joined_host_object(const CompileTask& task, const std::vector<CompiledSource>& sources) {
  const std::vector<fs::path> objects = in_each(sources, output::host_object);
  if (objects.size() == 1) {
    return objects.front();
  }
  run_tool(join({{task.settings.cxx, "-r", "-nostdlib", "-fuse-ld=bfd", "-o", "hosts.o"},
                 Arguments(objects.begin(), objects.end())}),
           task.folder);
  return task.folder / "hosts.o";
}

/// Merges the sources' builds at `index` of `list` into one. The PTX and recipe are left empty.
Build joined_build(const std::vector<CompiledSource>& sources, std::vector<Build> Image::*list,
                   std::size_t index) {
  const Build& first = (sources.front().image.*list).at(index);
  Build joined{.architecture = first.architecture, .mode = first.mode};
  for (const CompiledSource& source : sources) {
    const Build& build = (source.image.*list).at(index);
    joined.emulator_frame_bytes = std::max(joined.emulator_frame_bytes, build.emulator_frame_bytes);
    joined.host_branches_differ = joined.host_branches_differ || build.host_branches_differ;
    joined.subscripts.insert(joined.subscripts.end(), build.subscripts.begin(),
                             build.subscripts.end());
  }
  return joined;
}

/// Throws if several sources each have a private variable of one name. Variables are matched by
/// name between the emulator and the GPU, and an unmatched variable would not be reset between GPU
/// runs.
void refuse_duplicate_names(const std::vector<Variable>& variables) {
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

/// Links and describes one Build for each architecture, and embeds the resulting Image.
class ImageMaker {
 public:
  ImageMaker(const CompileTask& task, const std::vector<CompiledSource>& sources)
      : task_(task),
        sources_(sources),
        host_object_(joined_host_object(task, sources)),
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
    Build build = joined_build(sources_, &Image::builds, index);
    add_gpu_source(index, build);
    std::future<MachineCode> assembly =
        std::async(std::launch::async, assemble_for_gpu, std::cref(task_), architecture, build.ptx);
    PassOutputs outputs{.host_object = host_object_,
                        .emulator_image = link(architecture, build.mode),
                        .ptx = build.ptx,
                        .ptxas_options = ptxas_options(task_.settings.nvcc_options)};
    MachineCode code = assembly.get();
    build.cubins = std::move(code.cubins);
    outputs.ptxas_logs = std::move(code.ptxas_logs);
    add_emulator_image(outputs, build);
    if (sources_.size() > 1) {
      refuse_duplicate_names(build.variables);
    }
    image_.builds.push_back(std::move(build));

    if (task_.settings.mode == BuildMode::debug) {
      outputs.emulator_image = link(architecture, BuildMode::debug);
      add_emulator_image(outputs, image_.debug_builds.emplace_back(
                                      joined_build(sources_, &Image::debug_builds, index)));
    }
    return code.warnings;
  }

  /// Sets the build's PTX and recipe. A recipe rebuilds one source, so relocatable code has none.
  void add_gpu_source(std::size_t index, Build& build) const {
    if (!task_.settings.relocatable) {
      build.ptx = sources_.front().image.builds[index].ptx;
      build.recipe = sources_.front().image.builds[index].recipe;
      return;
    }
    std::vector<std::string> modules;
    modules.reserve(sources_.size());
    for (const CompiledSource& source : sources_) {
      modules.push_back(source.image.builds[index].ptx);
    }
    build.ptx = with_device_runtime_stubs(ptx::link(modules));
  }

  [[nodiscard]] fs::path link(const Architecture& architecture, BuildMode mode) const {
    const std::string stem = emulator_stem(architecture, mode);
    return link_image(task_, stem, in_each(sources_, stem + ".o"));
  }

  void add_emulator_image(const PassOutputs& outputs, Build& build) {
    build.emulator = read_bytes(outputs.emulator_image);
    read_debug_info(outputs, build);
    for (const std::string& path : files_with_code(ElfFile(outputs.emulator_image))) {
      if (is_users_file(path)) {
        image_.sources[path] = split_lines(read_text(path));
      }
    }
  }

  /// Compares files and not strings, because the debug information and the preprocessor may spell a
  /// path differently.
  [[nodiscard]] bool is_users_file(const fs::path& path) const {
    return std::ranges::any_of(sources_, [&](const CompiledSource& source) {
      return std::ranges::any_of(source.image.sources, [&](const auto& file) {
        std::error_code ignored;
        return fs::equivalent(path, file.first, ignored);
      });
    });
  }

  const CompileTask& task_;
  const std::vector<CompiledSource>& sources_;
  fs::path host_object_;
  Image image_;
};

}  // namespace

std::string make_image(const CompileTask& task, const std::vector<CompiledSource>& sources) {
  return ImageMaker(task, sources).run();
}

}  // namespace warpdiff::detail::tools
