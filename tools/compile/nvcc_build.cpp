// The nvcc build: nvcc compiles a source in the ordinary way, host code and all, and the object is
// then bound to warpdiff's runtime. At run time the object registers its own PTX, as any of nvcc's
// does. The embedded Image only describes the element types of buffers.

#include <fmt/format.h>

#include "core/os/elf/elf_file.hpp"
#include "core/os/files.hpp"
#include "tools/compile/passes.hpp"
#include "tools/debug_info/debug_info.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

constexpr const char* nvcc_object = "nvcc.o";

/// The host side gets the macros that it has in a source build, so the same host code is compiled.
constexpr std::string_view host_side_macros = R"(#ifndef __CUDA_ARCH__
#define WARPDIFF_EMULATOR 1
#define WARPDIFF_DETAIL_HOST_PASS 1
#endif
)";

/// Options for PTX and a cubin of each architecture.
Arguments code_options(const Settings& settings) {
  Arguments options;
  for (const Architecture& architecture : settings.architectures) {
    options.push_back(
        fmt::format("-gencode=arch=compute_{0},code=[compute_{0},sm_{0}]", architecture.name));
  }
  return options;
}

/// Writes the source that nvcc is given, and the response file for its host compiler.
void write_inputs(const CompileTask& task, const std::string& stem) {
  constexpr std::string_view include = "-include";
  std::string text(host_side_macros);
  Arguments options = {"-DWARPDIFF_DETAIL_NVCC_BUILD",
                       "-DWARPDIFF_DETAIL_IMAGE=" + task.image_symbol,
                       "-I" + task.settings.public_includes.string()};
  for (const std::string& option : task.settings.options.preprocessor) {
    // The host compiler also compiles nvcc's output, and must not include the file there again.
    if (option.starts_with(include)) {
      text += fmt::format("#include \"{}\"\n", option.substr(include.size()));
    } else {
      options.push_back(option);
    }
  }
  write_text(task.folder / (stem + ".cu"),
             fmt::format("{}#include \"{}\"\n", text, task.source.string()));
  write_text(task.folder / (stem + ".options"),
             response_file(join({options, host_flags(task.settings)})));
}

/// The objects to link for relocatable device code, besides the sources' own.
Arguments link_device_code(const CompileTask& task, const Arguments& objects) {
  run_nvcc(task, join({nvcc_command(task.settings),
                       code_options(task.settings),
                       {"-Xcompiler", "-fPIC", "-dlink", "-o", "device_link.o"},
                       objects}));
  Arguments inputs = {"device_link.o"};
  for (const fs::path folder : task.settings.toolkit_includes) {
    for (const char* libraries : {"lib", "lib64"}) {
      if (const fs::path runtime = folder / ".." / libraries / "libcudadevrt.a";
          fs::exists(runtime)) {
        inputs.push_back(runtime);
      }
    }
  }
  return inputs;
}

}  // namespace

NvccObject compile_with_nvcc(const CompileTask& task) {
  const Settings& settings = task.settings;
  // nvcc makes the names of private symbols from the file's name, so each source gets its own.
  const std::string stem = fmt::format("nvcc_{:x}", std::hash<std::string>{}(task.source.string()));
  write_inputs(task, stem);
  // The intermediate files are kept only for their PTX.
  const fs::path kept = task.folder / "kept";
  fs::remove_all(kept);
  fs::create_directory(kept);
  NvccObject object{task.folder};
  object.warnings = run_nvcc(
      task,
      join({nvcc_command(settings),
            source_options(settings),
            code_options(settings),
            {"--extended-lambda", "-Xcompiler", "@" + stem + ".options", "-MD", "-MF", "nvcc.d",
             "--keep", "--keep-dir", "kept", "-c", stem + ".cu", "-o", nvcc_object}}));
  for (const fs::path& path : fs::directory_iterator(kept)) {
    if (path.extension() == ".ptx" && has_kernels_that_need_nvcc(read_text(path))) {
      object.has_kernels_that_need_it = true;
    }
  }
  fs::remove_all(kept);
  return object;
}

void link_nvcc_objects(const CompileTask& task, const std::vector<NvccObject>& objects) {
  const Settings& settings = task.settings;
  Arguments inputs;
  for (const NvccObject& object : objects) {
    // The copies have plain names, because nvcc cannot take every path.
    inputs.push_back(fmt::format("input_{}.o", inputs.size()));
    fs::copy_file(object.folder / nvcc_object, task.folder / inputs.back(),
                  fs::copy_options::overwrite_existing);
  }
  const Arguments more =
      settings.options.relocatable ? link_device_code(task, inputs) : Arguments{};
  join_host_objects(task, join({inputs, more}));
  for (const std::string& input : inputs) {
    fs::remove(task.folder / input);
  }
  rename_runtime_calls(task);
  // With the section's usual name, the runtime would take the program for one that uses a real GPU.
  run_tool(
      {settings.objcopy, output::host_object, "--rename-section", ".nv_fatbin=.warpdiff_fatbin"},
      task.folder);

  const fs::path host_object = task.folder / output::host_object;
  Image image{settings.nvcc_version, settings.recordings};
  Build& build = image.builds.emplace_back();
  build.architecture = settings.architectures.front().number;
  // Reading the debug information is slow, and only a source that makes a Buffer names the image.
  if (ElfFile(host_object).undefined_symbols().contains(task.image_symbol)) {
    build.elements = read_element_types(host_object);
  }
  embed_image(task, image);
}

}  // namespace warpdiff::detail::tools
