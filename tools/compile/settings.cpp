#include "tools/compile/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "core/os/files.hpp"
#include "tools/compile/options.hpp"

namespace warpdiff::detail::tools {
namespace {

/// The values in a settings file, by key. A list repeats its key on one line for each element. The
/// key `more` names a further file of settings.
class Fields {
 public:
  explicit Fields(std::string_view text) {
    add(text);
    for (const std::string& path : list("more")) {
      add(read_text(path));
    }
  }

  [[nodiscard]] Arguments list(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? Arguments{} : found->second;
  }

  [[nodiscard]] std::string one(const std::string& key) const {
    const Arguments values = list(key);
    if (values.size() != 1) {
      throw Error(fmt::format("the settings need one `{}`, and have {}", key, values.size()));
    }
    return values.front();
  }

 private:
  void add(std::string_view text) {
    for (const std::string& line : split_lines(text)) {
      const std::size_t equals = line.find('=');
      if (equals != std::string::npos && equals + 1 < line.size()) {
        values_[line.substr(0, equals)].push_back(line.substr(equals + 1));
      }
    }
  }

  std::map<std::string, Arguments> values_;
};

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

void add_preprocessor_option(const std::string& flag, const std::string& value,
                             Settings& settings) {
  // A -include file that is not in the working directory is left for the compiler to search for.
  if (flag == "-I" || flag == "-isystem" ||
      (flag == "-include" && std::filesystem::exists(value))) {
    settings.preprocessor_options.push_back(flag + std::filesystem::absolute(value).string());
  } else if (value != "WARPDIFF_EMULATOR") {  // Meant for the target's .cpp files, not for nvcc.
    settings.preprocessor_options.push_back(flag + value);
  }
}

/// Adds an option if it applies to all passes, and returns whether it does.
bool add_common_option(const Option& option, Settings& settings) {
  if (option.role == OptionRole::preprocessor) {
    add_preprocessor_option(option.name, option.value, settings);
    return true;
  }
  if (option.role == OptionRole::standard) {
    const std::string year = option.value.substr(option.value.rfind('+') + 1);
    if (year.starts_with('2')) {
      settings.standard = "-std=c++20";
    } else if (year == "17" || year == "1z") {
      settings.standard = "-std=c++17";
    }
    return true;
  }
  return false;
}

void add_host_option(const Option& option, Settings& settings) {
  // Warning options are dropped: nvcc reads all of the source, and only its warnings are shown.
  const bool is_warning = option.name.starts_with("-pedantic") ||
                          (option.name.starts_with("-W") && option.name.find(',') != 3);
  if (!is_warning && !add_common_option(option, settings)) {
    settings.host_options = join({settings.host_options, option.words});
  }
}

void add_nvcc_option(const Option& option, Settings& settings) {
  if (option.role == OptionRole::architecture) {
    throw Error(fmt::format("NVCC_OPTIONS has {}: name the GPUs in ARCHITECTURES instead",
                            option.words.front()));
  }
  if (option.role == OptionRole::relocatable) {
    settings.relocatable = option.value != "false";
  } else if (!add_common_option(option, settings)) {
    settings.nvcc_options = join({settings.nvcc_options, option.words});
  }
}

/// Whether nvcc does not know the option, and would forward it to the host compiler.
bool is_for_gcc_alone(const Option& option) {
  const std::string& name = option.name;
  const bool is_nvccs =
      option.role != OptionRole::unknown || name.starts_with("-forward") || name == "-Werror";
  return !is_nvccs && (name.starts_with("-f") || name.starts_with("-m") || name.starts_with("-W") ||
                       name.starts_with("-p"));
}

/// Adds an option that CMake would give to nvcc, and which may be for host or device code.
void add_cuda_option(const Option& option, Settings& settings) {
  if (option.role == OptionRole::forwarded) {
    for (const Option& forwarded : parse_gcc_options(forwarded_words(option.value))) {
      add_host_option(forwarded, settings);
    }
  } else if (option.role == OptionRole::host_code || is_for_gcc_alone(option)) {
    add_host_option(option, settings);
  } else if (option.role != OptionRole::architecture && option.role != OptionRole::linker &&
             option.role != OptionRole::driver) {
    add_nvcc_option(option, settings);
  }
}

/// Adds one of a target's compile options. A project whose only language is CUDA lists nvcc's
/// options among these, with nothing to mark them.
void add_target_option(const Option& option, Settings& settings) {
  if (option.role != OptionRole::unknown) {
    add_cuda_option(option, settings);
  } else {
    add_host_option(option, settings);
  }
}

/// CMake's release flags define NDEBUG, which must not silently drop the kernels' assertions.
bool drops_assertions(const Option& option) {
  return option.name == "-D" && option.value == "NDEBUG";
}

void add_user_options(const Fields& fields, Settings& settings) {
  for (const std::string& definition : fields.list("definition")) {
    add_preprocessor_option("-D", definition, settings);
  }
  for (const std::string& folder : fields.list("include")) {
    add_preprocessor_option("-I", folder, settings);
  }
  for (const Option& option : parse_gcc_options(fields.list("build_flags"))) {
    if (!drops_assertions(option)) {
      add_host_option(option, settings);
    }
  }
  for (const Option& option : parse_nvcc_options(fields.list("cuda_build_flags"))) {
    if (!drops_assertions(option)) {
      add_cuda_option(option, settings);
    }
  }
  const std::vector<Option> options = parse_nvcc_options(fields.list("option"));
  for (const Option& option : options) {
    add_target_option(option, settings);
  }
  for (const Option& option : parse_nvcc_options(fields.list("cuda_option"))) {
    if (std::ranges::count(options, option.words, &Option::words) == 0) {
      add_cuda_option(option, settings);
    }
  }
  for (const Option& option : parse_nvcc_options(fields.list("nvcc_option"))) {
    add_nvcc_option(option, settings);
  }
}

/// Turns variable tracking off unless the user asked for debug information. With tracking on, gdb
/// breaks at a function's first instruction, and so also stops in the host program's copy of a
/// kernel.
void add_debugging_options(Settings& settings) {
  const auto asks_for_debug_information = [](const std::string& word) {
    return word.starts_with("-g");
  };
  if (settings.mode == BuildMode::debug) {
    settings.host_options.emplace_back("-O0");
  } else if (std::ranges::none_of(settings.host_options, asks_for_debug_information)) {
    settings.host_options.emplace_back("-fno-var-tracking");
  }
}

}  // namespace

Settings parse_settings(std::string_view text) {
  const Fields fields(text);
  Settings settings{.cxx = fields.one("cxx"),
                    .nvcc = fields.one("nvcc"),
                    .nvcc_host_compiler = fields.one("nvcc_host_compiler"),
                    .nvcc_version = fields.one("nvcc_version"),
                    .objcopy = fields.one("objcopy"),
                    .public_includes = fields.one("public_includes"),
                    .support = fields.one("support"),
                    .recordings = fields.one("recordings"),
                    .host_branches = fields.one("host_branches") == "TRUE",
                    .mode = build_mode_named(fields.list("emulator")),
                    .architectures = sorted_architectures(fields.list("architecture")),
                    .standard = standard_option(fields.list("standard"))};
  for (const std::string& folder : fields.list("toolkit_include")) {
    // Since CUDA 13, libcu++, CUB and Thrust are in a folder of their own.
    settings.toolkit_options =
        join({settings.toolkit_options, {"-isystem", folder, "-isystem", folder + "/cccl"}});
  }
  add_user_options(fields, settings);
  add_debugging_options(settings);
  return settings;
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
