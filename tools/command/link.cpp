#include "tools/command/link.hpp"

#include <fmt/core.h>

#include "core/os/standard_error.hpp"

namespace warpdiff::detail {
namespace {

namespace fs = std::filesystem;

Arguments folder_options(const BuildSetup& setup) {
  std::vector<fs::path> folders = setup.request.library_folders;
  // nvcc lists its stubs first.
  folders.insert(folders.end(), setup.toolkit.library_folders.rbegin(),
                 setup.toolkit.library_folders.rend());
  folders.push_back(setup.installation.library.parent_path());
  Arguments options;
  for (const fs::path& folder : folders) {
    options.push_back("-L" + folder.string());
    if (folder.filename() != "stubs") {
      options = join({options, {"-Xlinker", "-rpath", "-Xlinker", folder}});
    }
  }
  return options;
}

/// The user's files that the linker may copy code from.
std::set<std::string> linked_files(const BuildRequest& request) {
  std::set<std::string> files;
  for (const std::string& input : request.link_inputs) {
    if (input.starts_with('/')) {
      files.insert(input);
    } else if (input.starts_with("-l")) {
      for (const fs::path& folder : request.library_folders) {
        files.insert(folder / fmt::format("lib{}.a", input.substr(2)));
      }
    }
  }
  return files;
}

}  // namespace

StepFiles link_program(const BuildSetup& setup, const Arguments& objects, const fs::path& program) {
  const fs::path& library = setup.installation.library;
  const fs::path wraps = library.parent_path() / "warpdiff-wrap.rsp";
  const fs::path fresh = program.string() + ".new";
  const Arguments command =
      join({{setup.settings.cxx, "-o", fresh, "-pthread", "-Wl,@" + wraps.string()},
            setup.request.host_options,
            objects,
            setup.request.link_inputs,
            folder_options(setup),
            // Even a program that calls no CUDA needs the library, to report just that.
            {"-Wl,--no-as-needed", library},
            // An object that nvcc built registers its kernels with the real runtime.
            {"-Wl,--as-needed", "-lcudart"}});
  fs::create_directories(program.parent_path());
  print_to_stderr(run_tool(command, "."));
  fs::rename(fresh, program);

  StepFiles files{.inputs = linked_files(setup.request), .outputs = {program}};
  files.inputs.insert(objects.begin(), objects.end());
  files.inputs.insert(wraps);
  return files;
}

}  // namespace warpdiff::detail
