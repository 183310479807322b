#include "tools/command/toolchain.hpp"

#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "core/model/options.hpp"
#include "core/os/process.hpp"
#include "tools/compile/options.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_gcc = 11;

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

fs::path find_nvcc() {
  Arguments candidates{"nvcc"};
  if (const std::string home = environment("CUDA_HOME"); !home.empty()) {
    candidates.push_back(fs::path(home) / "bin/nvcc");
  }
  for (const std::string& name :
       join({candidates, {WARPDIFF_BUILD_NVCC, "/usr/local/cuda/bin/nvcc"}})) {
    if (const std::optional<fs::path> nvcc = find_program(name)) {
      // nvcc finds its parts from the path that it is run by. A link may also lead to ccache.
      const fs::path real = fs::canonical(*nvcc);
      return real.filename() == "nvcc" ? real : *nvcc;
    }
  }
  throw Error(
      "there is no nvcc on the PATH, in CUDA_HOME or in /usr/local/cuda; install the CUDA Toolkit "
      "from https://developer.nvidia.com/cuda-downloads, which needs no GPU");
}

/// The -ccbin that nvcc would take from its variables, as conda sets them. Empty if there is none.
std::string host_compiler_from_environment() {
  std::string choice = environment("NVCC_CCBIN");
  const std::string flags =
      environment("NVCC_PREPEND_FLAGS") + ' ' + environment("NVCC_APPEND_FLAGS");
  for (const Option& option : parse_nvcc_options(split_as_shell(flags).words)) {
    choice = option.name == "-ccbin" ? option.value : choice;
  }
  return choice;
}

/// The text from the end of `start` to the end of that line. Empty if `start` is not in the text.
std::string rest_of_line(const std::string& text, std::string_view start) {
  const std::size_t found = text.find(start);
  if (found == std::string::npos) {
    return {};
  }
  const std::size_t first = found + start.size();
  return text.substr(first, text.find('\n', first) - first);
}

/// The existing folders that are named by options such as "-I/usr/local/cuda/include".
Arguments folders_in(const std::string& options, std::string_view flag) {
  Arguments folders;
  for (const std::string& word : split_as_shell(options).words) {
    if (word.starts_with(flag) && fs::exists(word.substr(flag.size()))) {
      folders.push_back(fs::canonical(word.substr(flag.size())));
    }
  }
  return folders;
}

}  // namespace

std::optional<fs::path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return is_program(name) ? std::optional(fs::absolute(name)) : std::nullopt;
  }
  std::istringstream folders(environment("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (const fs::path candidate = fs::path(folder) / name; is_program(candidate)) {
      return fs::absolute(candidate);
    }
  }
  return std::nullopt;
}

HostCompiler find_host_compiler(const std::string& option) {
  const std::string choice = option.empty() ? host_compiler_from_environment() : option;
  const std::string name =
      choice.empty() || fs::is_directory(choice) ? (fs::path(choice) / "g++").string() : choice;
  const std::optional<fs::path> cxx = find_program(name);
  if (!cxx) {
    throw Error(fmt::format("there is no {}; install GCC {} or newer: apt-get install g++", name,
                            oldest_gcc));
  }
  const std::string macros = run_tool({*cxx, "-x", "c++", "-dM", "-E", "/dev/null"}, ".");
  const std::string major = rest_of_line(macros, "#define __GNUC__ ");
  if (major.empty() || std::stoi(major) < oldest_gcc) {
    throw Error(fmt::format("{} is not GCC {} or newer; name one that is with -ccbin",
                            cxx->string(), oldest_gcc));
  }
  const std::optional<fs::path> objcopy = find_program("objcopy");
  if (!objcopy) {
    throw Error("there is no objcopy on the PATH; install it: apt-get install binutils");
  }
  return {.cxx = *cxx,
          .version = fmt::format("{}.{}.{}", major, rest_of_line(macros, "#define __GNUC_MINOR__ "),
                                 rest_of_line(macros, "#define __GNUC_PATCHLEVEL__ ")),
          .objcopy = *objcopy};
}

Toolkit find_toolkit(const HostCompiler& host) {
  const fs::path nvcc = find_nvcc();
  // nvcc may be a wrapper script outside its toolkit, so the folders are read from a dry run.
  const std::string plan = run_tool({nvcc, "-ccbin", host.cxx, "--dryrun", "-E", "any.cu"}, ".");
  Toolkit toolkit{.nvcc = nvcc,
                  .version = rest_of_line(run_tool({nvcc, "--version"}, "."), ", V"),
                  .include_folders = folders_in(rest_of_line(plan, "#$ INCLUDES="), "-I"),
                  .library_folders = folders_in(rest_of_line(plan, "#$ LIBRARIES="), "-L")};
  if (toolkit.version.empty()) {
    throw Error(fmt::format("{} does not give its version as nvcc does", nvcc.string()));
  }
  constexpr int own_major = CUDART_VERSION / 1000;
  if (!toolkit.version.starts_with(fmt::format("{}.", own_major))) {
    throw Error(
        fmt::format("{} is of CUDA {}, and this warpdiff was built for CUDA {}; put that version's "
                    "nvcc first on the PATH, or build warpdiff with this one",
                    nvcc.string(), toolkit.version, own_major));
  }
  return toolkit;
}

Installation find_installation() {
  const fs::path command = fs::canonical("/proc/self/exe");
  const fs::path prefix = command.parent_path().parent_path();
  std::error_code ignored;
  const bool is_build_tree = fs::equivalent(prefix, WARPDIFF_BUILD_PREFIX, ignored);
  const fs::path source = WARPDIFF_SOURCE_FOLDER;
  Installation found{.command = command,
                     .library = prefix / "lib/libwarpdiff.so",
                     .public_includes = (is_build_tree ? source : prefix) / "include",
                     .support = is_build_tree ? source : prefix / "share/warpdiff"};
  for (const fs::path& file :
       {found.library, found.public_includes / "warpdiff", found.support / "emu/source/cuda"}) {
    if (!fs::exists(file)) {
      throw Error(
          fmt::format("{} is missing; install warpdiff again, and move its prefix only as a whole",
                      file.string()));
    }
  }
  return found;
}

}  // namespace warpdiff::detail::tools
