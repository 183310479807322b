#include "tools/compile/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/model/options.hpp"
#include "core/os/files.hpp"

namespace warpdiff::detail::tools {
namespace {

void read_values(std::string_view text, SettingValues& values) {
  for (const std::string& line : split_lines(text)) {
    const std::size_t equals = line.find('=');
    if (equals != std::string::npos && equals + 1 < line.size()) {
      values[line.substr(0, equals)].push_back(line.substr(equals + 1));
    }
  }
}

int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// Sorts by number. "90a" replaces "90", because code that needs 90a does not compile for 90.
std::vector<Architecture> sorted_architectures(const Arguments& names) {
  std::map<int, std::string> by_number;
  for (const std::string& name : names) {
    std::string& chosen = by_number[leading_number(name)];
    chosen = std::max(chosen, name);
  }
  std::vector<Architecture> architectures;
  architectures.reserve(by_number.size());
  for (const auto& [number, name] : by_number) {
    architectures.push_back({number, name});
  }
  if (architectures.empty()) {
    throw Error("the settings name no architecture");
  }
  return architectures;
}

/// The newest C++ standard that CMake asks for (as "20" or "cxx_std_20"), limited to 17 or 20.
std::string standard_option(const Arguments& requests) {
  const bool wants_20 = std::ranges::any_of(requests, [](std::string_view request) {
    const int year = leading_number(request.substr(request.rfind('_') + 1));
    return year >= 20 && year != 98;
  });
  return wants_20 ? "-std=c++20" : "-std=c++17";
}

BuildMode build_mode_named(const Arguments& names) {
  const std::string name = names.empty() ? "checked" : names.back();
  const std::map<std::string, BuildMode> modes{
      {"checked", BuildMode::checked}, {"debug", BuildMode::debug}, {"fast", BuildMode::fast}};
  if (modes.contains(name)) {
    return modes.at(name);
  }
  throw Error(fmt::format("the emulator must be checked, debug or fast, and not `{}`", name));
}

Option with_role(Option option, OptionRole role) {
  option.role = role;
  return option;
}

/// Whether nvcc does not know the option, and would forward it to the host compiler.
bool is_for_gcc_alone(const Option& option) {
  const std::string& name = option.name;
  const bool is_nvccs =
      option.role != OptionRole::unknown || name.starts_with("-forward") || name == "-Werror";
  return !is_nvccs && (name.starts_with("-f") || name.starts_with("-m") || name.starts_with("-W") ||
                       name.starts_with("-p"));
}

/// Adds options that CMake would give to nvcc, which may be for host or device code.
void add_cuda_options(const std::vector<Option>& options, SortedOptions& sorted) {
  for (const Option& option : options) {
    sorted.add(is_for_gcc_alone(option) ? with_role(option, OptionRole::host_code) : option);
  }
}

/// Adds one of NVCC_OPTIONS. Only the GPU pass gets it, unless it is an option for all passes.
void add_nvcc_option(const Option& option, SortedOptions& sorted) {
  if (option.role == OptionRole::architecture) {
    throw Error(fmt::format("NVCC_OPTIONS has {}: name the GPUs in ARCHITECTURES instead",
                            option.words.front()));
  }
  const bool is_for_all =
      option.role == OptionRole::preprocessor || option.role == OptionRole::standard ||
      option.role == OptionRole::relocatable || option.role == OptionRole::ignored ||
      option.role == OptionRole::options_file;
  sorted.add(is_for_all ? option : with_role(option, OptionRole::device_code));
}

/// CMake's release flags define NDEBUG, which must not silently drop the kernels' assertions.
std::vector<Option> without_ndebug(std::vector<Option> options) {
  std::erase_if(options, [](const Option& option) {
    return option.name == "-D" && option.value == "NDEBUG";
  });
  return options;
}

SortedOptions sort_cmake_options(SettingValues values) {
  SortedOptions sorted{.standard = standard_option(values["standard"])};
  for (const std::string& definition : values["definition"]) {
    sorted.add({.name = "-D", .value = definition, .role = OptionRole::preprocessor});
  }
  for (const std::string& folder : values["include"]) {
    sorted.add({.name = "-I", .value = folder, .role = OptionRole::preprocessor});
  }
  for (const Option& option : without_ndebug(parse_gcc_options(values["build_flags"]))) {
    sorted.add(option);
  }
  add_cuda_options(without_ndebug(parse_nvcc_options(values["cuda_build_flags"])), sorted);

  // A target's compile options are mostly for g++. But a project whose only language is CUDA lists
  // nvcc's options there too, with nothing to mark them.
  std::vector<Option> cuda_options = parse_nvcc_options(values["cuda_option"]);
  for (const Option& option : parse_nvcc_options(values["option"])) {
    const bool is_known = option.role != OptionRole::unknown;
    sorted.add(is_known ? option : with_role(option, OptionRole::host_code));
    std::erase_if(cuda_options, [&](const Option& other) { return other.words == option.words; });
  }
  add_cuda_options(cuda_options, sorted);

  for (const Option& option : with_lists_split(parse_nvcc_options(values["nvcc_option"]))) {
    add_nvcc_option(option, sorted);
  }
  return sorted;
}

/// Keeps g++'s variable tracking off in host code, unless the user asked for debug information.
/// With tracking on, gdb would also stop in the host program's copy of a kernel.
void add_debugging_options(Settings& settings) {
  const auto asks_for_debug_information = [](const std::string& word) {
    return word.starts_with("-g");
  };
  if (settings.mode == BuildMode::debug) {
    settings.options.host.emplace_back("-O0");
  } else if (std::ranges::none_of(settings.options.host, asks_for_debug_information)) {
    settings.options.host.emplace_back("-fno-var-tracking");
  }
}

}  // namespace

Settings make_settings(SettingValues values, SortedOptions options) {
  const auto one = [&](const std::string& key) {
    const Arguments& list = values[key];
    if (list.size() != 1) {
      throw Error(fmt::format("the settings need one `{}`, and have {}", key, list.size()));
    }
    return list.front();
  };
  Settings settings{.cxx = one("cxx"),
                    .nvcc = one("nvcc"),
                    .nvcc_host_compiler = one("nvcc_host_compiler"),
                    .nvcc_version = one("nvcc_version"),
                    .objcopy = one("objcopy"),
                    .toolkit_includes = values["toolkit_include"],
                    .public_includes = one("public_includes"),
                    .support = one("support"),
                    .recordings = one("recordings"),
                    .host_branches = one("host_branches") == "TRUE",
                    .mode = build_mode_named(values["emulator"]),
                    .architectures = sorted_architectures(values["architecture"]),
                    .options = std::move(options)};
  // nvcc reads these by itself, and g++ has to see the same program.
  for (const char* variable : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}) {
    for (const Option& option :
         with_lists_split(parse_nvcc_options(split_as_shell(environment(variable)).words))) {
      if (option.role == OptionRole::preprocessor) {
        settings.options.add(option);
      }
    }
  }
  add_debugging_options(settings);
  return settings;
}

Settings parse_settings(std::string_view text) {
  SettingValues values;
  read_values(text, values);
  for (const std::string& path : Arguments(values["more"])) {
    read_values(read_text(path), values);
  }
  return make_settings(values, sort_cmake_options(values));
}

Arguments toolkit_options(const Settings& settings) {
  Arguments options;
  for (const std::string& folder : settings.toolkit_includes) {
    // A distribution's toolkit is in /usr/include, which must stay behind the C++ library's
    // headers.
    if (std::filesystem::weakly_canonical(folder) != "/usr/include") {
      options = join({options, {"-isystem", folder}});
    }
    // Since CUDA 13, libcu++, CUB and Thrust are in a folder of their own.
    options = join({options, {"-isystem", folder + "/cccl"}});
  }
  return options;
}

Arguments suffix_macros(const Architecture& architecture) {
  const int number = architecture.number;
  const std::string family = fmt::format("-D__CUDA_ARCH_FAMILY_SPECIFIC__={}0", number);
  if (architecture.name.ends_with('a')) {
    return {family, fmt::format("-D__CUDA_ARCH_SPECIFIC__={}0", number),
            fmt::format("-D__CUDA_ARCH_FEAT_SM{}_ALL", number)};
  }
  return architecture.name.ends_with('f') ? Arguments{family} : Arguments{};
}

}  // namespace warpdiff::detail::tools
