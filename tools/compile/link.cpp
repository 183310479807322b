// Makes the embedded Image from the outputs of the three passes.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <future>
#include <iterator>
#include <map>
#include <span>

#include "core/os/elf/dwarf.hpp"
#include "core/os/elf/elf_file.hpp"
#include "core/os/files.hpp"
#include "core/ptx/link.hpp"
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

/// The output sections that hold variables. An input section goes to the first of these that is a
/// prefix of its name.
constexpr std::array<std::string_view, 4> data_sections{".rodata", ".data.rel.ro", ".data", ".bss"};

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
    const auto* const output = std::ranges::find_if(
        data_sections, [&](std::string_view name) { return section.starts_with(name); });
    if (output != data_sections.end()) {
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

std::vector<fs::path> in_each(const std::vector<CompiledSource>& sources, const std::string& name) {
  std::vector<fs::path> paths;
  paths.reserve(sources.size());
  for (const CompiledSource& source : sources) {
    paths.push_back(source.folder / name);
  }
  return paths;
}

/// Links an emulator image, and returns its path. Only the code that kernels reach is kept. The
/// hooks stay undefined, and bind to libwarpdiff.so when the image is loaded.
fs::path link_image(const CompileTask& task, const std::vector<CompiledSource>& sources,
                    const std::string& stem) {
  const std::vector<fs::path> objects = in_each(sources, stem + ".o");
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

/// Merges the sources' builds at `index` of `list` into one, which has the first source's PTX.
Build joined_build(const std::vector<CompiledSource>& sources, std::vector<Build> Image::*list,
                   std::size_t index) {
  Build joined = (sources.front().image.*list).at(index);
  for (const CompiledSource& source : std::span(sources).subspan(1)) {
    const Build& build = (source.image.*list).at(index);
    joined.emulator_frame_bytes = std::max(joined.emulator_frame_bytes, build.emulator_frame_bytes);
    joined.host_branches_differ = joined.host_branches_differ || build.host_branches_differ;
    joined.subscripts.insert(joined.subscripts.end(), build.subscripts.begin(),
                             build.subscripts.end());
    std::ranges::copy(build.unordered_effects, std::back_inserter(joined.unordered_effects));
  }
  return joined;
}

std::string linked_ptx(const std::vector<CompiledSource>& sources, std::size_t index) {
  std::vector<std::string> modules(sources.size());
  std::ranges::transform(sources, modules.begin(), [&](const CompiledSource& source) {
    return source.image.builds[index].ptx;
  });
  return ptx::with_device_runtime_stubs(ptx::link(modules));
}

/// Throws if several sources each have a private variable of one name. Such a variable cannot be
/// matched to its GPU copy, which would then not be reset between runs.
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

/// Compares the files themselves, because DWARF and the preprocessor may spell a path differently.
bool is_users_file(const std::vector<CompiledSource>& sources, const fs::path& path) {
  return std::ranges::any_of(sources, [&](const CompiledSource& source) {
    return std::ranges::any_of(source.image.sources, [&](const auto& file) {
      std::error_code ignored;
      return fs::equivalent(path, file.first, ignored);
    });
  });
}

/// Fills in a build from its linked emulator image, and adds the user's lines to `image`.
void add_emulator_image(const std::vector<CompiledSource>& sources, const PassOutputs& outputs,
                        Build& build, Image& image) {
  build.emulator = read_bytes(outputs.emulator_image);
  read_debug_info(outputs, build);
  for (const std::string& path : files_with_code(ElfFile(outputs.emulator_image))) {
    if (is_users_file(sources, path)) {
      image.sources[path] = split_lines(read_text(path));
    }
  }
}

/// Whether a function sets up a frame with red zones, at whose start it stores this number.
bool guards_its_locals(const ElfFile& file, const ElfSymbol& function) {
  constexpr std::array<std::uint8_t, 4> frame_magic{0xb3, 0x8a, 0xb5, 0x41};
  const auto code = file.bytes_at({function.address, function.size});
  return std::search(code.begin(), code.end(), frame_magic.begin(), frame_magic.end()) !=
         code.end();
}

/// Gives the locals build the checked build's kernels and variables, at its own addresses.
void describe_locals_build(const Build& checked, const fs::path& checked_image,
                           const fs::path& own_image, Build& locals) {
  const ElfFile original(checked_image);
  const ElfFile own(own_image);
  std::map<std::string_view, ElfSymbol> by_name;
  for (const ElfSymbol& symbol : own.symbols()) {
    by_name.emplace(symbol.name, symbol);
  }
  std::map<Address, ElfSymbol> twins;
  for (const ElfSymbol& symbol : original.symbols()) {
    if (const auto twin = by_name.find(symbol.name);
        twin != by_name.end() && twin->second.is_writable == symbol.is_writable) {
      twins.emplace(symbol.address, twin->second);
    }
  }
  locals.emulator = read_bytes(own_image);
  for (Kernel kernel : checked.kernels) {
    if (const auto twin = twins.find(kernel.emulator_address); twin != twins.end()) {
      kernel.emulator_address = twin->second.address;
      kernel.has_guarded_locals = guards_its_locals(own, twin->second);
      locals.kernels.push_back(std::move(kernel));
    }
  }
  for (Variable variable : checked.variables) {
    const auto twin = twins.find(variable.emulator_address);
    if (twin != twins.end() && twin->second.size == variable.size) {
      variable.emulator_address = twin->second.address;
      locals.variables.push_back(std::move(variable));
    }
  }
}

}  // namespace

void embed_image(const CompileTask& task, const Image& image) {
  write_bytes(task.folder / "embedded.bin", encode_image(image));
  write_text(task.folder / "embedded.s", fmt::format(embedding, task.image_symbol));
  run_tool({task.settings.cxx, "-c", "embedded.s", "-o", output::image_object}, task.folder);
}

void join_host_objects(const CompileTask& task, const Arguments& objects) {
  run_tool(join({{task.settings.cxx, "-r", "-nostdlib", "-fuse-ld=bfd", "-o", output::host_object},
                 objects}),
           task.folder);
}

LinkedImage make_image(const CompileTask& task, const std::vector<CompiledSource>& sources) {
  const Settings& settings = task.settings;
  if (sources.front().folder != task.folder) {
    const std::vector<fs::path> objects = in_each(sources, output::host_object);
    join_host_objects(task, {objects.begin(), objects.end()});
  }
  Image image{settings.nvcc_version, settings.recordings};
  LinkedImage linked;
  for (std::size_t index = 0; index < settings.architectures.size(); ++index) {
    const Architecture& architecture = settings.architectures[index];
    Build& build = image.builds.emplace_back(joined_build(sources, &Image::builds, index));
    if (settings.options.relocatable) {
      build.ptx = linked_ptx(sources, index);
    }
    std::future<MachineCode> assembly =
        std::async(std::launch::async, assemble_for_gpu, std::cref(task), architecture, build.ptx);
    PassOutputs outputs{
        .host_object = task.folder / output::host_object,
        .emulator_image = link_image(task, sources, emulator_stem(architecture, build.mode)),
        .ptx = build.ptx,
        .ptxas_options = ptxas_options(settings.options.nvcc)};
    MachineCode code = assembly.get();
    build.cubins = std::move(code.cubins);
    outputs.ptxas_logs = std::move(code.ptxas_logs);
    add_warnings(code.warnings, linked.warnings);
    refuse_calls_of_gpu_functions(outputs.emulator_image, build.ptx);
    add_emulator_image(sources, outputs, build, image);
    linked.has_kernels_that_need_nvcc |= has_kernels_that_need_nvcc(build);
    if (sources.size() > 1) {
      refuse_duplicate_names(build.variables);
    }

    if (settings.mode != BuildMode::fast) {
      Build& locals =
          image.locals_builds.emplace_back(joined_build(sources, &Image::locals_builds, index));
      describe_locals_build(build, outputs.emulator_image,
                            link_image(task, sources, emulator_stem(architecture, locals.mode)),
                            locals);
    }
    if (settings.mode == BuildMode::debug) {
      Build& debug =
          image.debug_builds.emplace_back(joined_build(sources, &Image::debug_builds, index));
      outputs.emulator_image = link_image(task, sources, emulator_stem(architecture, debug.mode));
      add_emulator_image(sources, outputs, debug, image);
    }
  }
  embed_image(task, image);
  return linked;
}

}  // namespace warpdiff::detail::tools
