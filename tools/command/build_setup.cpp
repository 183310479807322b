#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <sstream>

#include "core/model/options.hpp"
#include "device/client/live_gpu.hpp"
#include "tools/command/build.hpp"
#include "tools/compile/options.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

/// Splits a comma-separated list, which nvcc accepts where g++ takes one value.
Arguments split_list(const std::string& list) {
  std::istringstream items(list);
  Arguments values;
  for (std::string value; std::getline(items, value, ',');) {
    if (!value.empty()) {
      values.push_back(value);
    }
  }
  return values;
}

std::optional<Language> language_of(const fs::path& path) {
  const fs::path extension = path.extension();
  if (extension == ".cu") {
    return Language::cuda;
  }
  if (extension == ".cpp" || extension == ".cc" || extension == ".cxx") {
    return Language::cpp;
  }
  return extension == ".c" ? std::optional(Language::c) : std::nullopt;
}

bool is_link_input(const fs::path& path) {
  return path.extension() == ".o" || path.extension() == ".a" || path.extension() == ".so" ||
         path.filename().string().find(".so.") != std::string::npos;
}

fs::path existing_file(const std::string& word) {
  if (!fs::is_regular_file(word)) {
    throw Error(fs::exists(word) ? fmt::format("{} is not a file", word)
                                 : fmt::format("there is no file {}", word));
  }
  // Only the folder is resolved: the compiler also treats a symbolic link as a file of its own.
  const fs::path path = fs::absolute(word);
  return fs::canonical(path.parent_path()) / path.filename();
}

/// `value` is the value of -arch ("sm_80") or of -gencode ("arch=compute_80,code=sm_80").
void add_architecture(const std::string& value, BuildRequest& request) {
  if (value == "all" || value == "all-major") {
    return;  // The default build already runs on every newer GPU.
  }
  const std::size_t virtual_name = value.find("compute_");
  const std::size_t start = value.find('_', virtual_name == std::string::npos ? 0 : virtual_name);
  const std::string name = value.substr(start + 1, value.find(',', start + 1) - start - 1);
  if (name != "native" && (start == std::string::npos || name.find_first_of("123456789") != 0)) {
    throw Error(fmt::format("`{}` names no architecture such as sm_80", value));
  }
  request.architectures.push_back(name);
}

void add_link_option(const Option& option, BuildRequest& request) {
  if (option.name == "-L") {
    for (const std::string& folder : split_list(option.value)) {
      request.library_folders.push_back(fs::absolute(folder));
    }
  } else if (option.name == "-l") {
    for (const std::string& library : split_list(option.value)) {
      // warpdiff replaces these libraries, and the program must start on a machine with no driver.
      if (!library.starts_with("cudart") && library != "cudadevrt" && library != "cuda") {
        request.link_inputs.push_back("-l" + library);
      }
    }
  } else {
    for (const std::string& word : forwarded_words(option.value)) {
      request.link_inputs = join({request.link_inputs, {"-Xlinker", word}});
    }
  }
}

void add_option(const Option& option, BuildRequest& request) {
  if (option.is_any({"-arch", "-gencode"})) {
    add_architecture(option.value, request);
  } else if (option.name == "-ccbin") {
    request.host_compiler = option.value;
  } else if (option.name == "-I") {
    for (const std::string& folder : split_list(option.value)) {
      request.include_folders.push_back(fs::absolute(folder));
    }
  } else if (option.name == "-O") {
    request.host_options.push_back("-O" + option.value);
  } else if (option.role == OptionRole::forwarded) {
    request.host_options = join({request.host_options, forwarded_words(option.value)});
  } else if (option.role == OptionRole::linker) {
    add_link_option(option, request);
  } else if (option.role != OptionRole::driver && !option.is_any({"-g", "-code"})) {
    request.nvcc_options = join({request.nvcc_options, option.words});
  }
}

bool takes_all_for_cuda(const std::vector<Option>& options) {
  return std::ranges::any_of(
      options, [](const Option& option) { return option.name == "-x" && option.value == "cu"; });
}

/// The same default as warpdiff_add_test's, so that the two can share recordings.
constexpr const char* default_architecture = "80";

/// Text in the form of the compile step's settings: a `key=value` line for each value.
class KeyedLines {
 public:
  void add(std::string_view key, const std::string& value) {
    if (value.find('\n') != std::string::npos) {
      throw Error(fmt::format("a build cannot take a line break, as in `{}`", value));
    }
    text_ += fmt::format("{}={}\n", key, value);
  }

  template <class Value>
  void add_all(std::string_view key, const std::vector<Value>& values) {
    for (const Value& value : values) {
      add(key, value);
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

Arguments chosen_architectures(Arguments names) {
  if (std::erase(names, "native") > 0) {
    if (const std::optional<device::GpuIdentity> gpu = device::LiveGpu().availability().gpu) {
      names.push_back(std::to_string(gpu->target.architecture));
    }
  }
  return names.empty() ? Arguments{default_architecture} : names;
}

KeyedLines settings_of(const BuildSetup& setup, const HostCompiler& host,
                       const std::string& emulator) {
  const BuildRequest& request = setup.request;
  KeyedLines lines;
  lines.add("cxx", host.cxx);
  lines.add("objcopy", host.objcopy);
  lines.add("nvcc", setup.toolkit.nvcc);
  lines.add("nvcc_version", setup.toolkit.version);
  lines.add("nvcc_host_compiler", host.cxx);
  lines.add_all("toolkit_include", setup.toolkit.include_folders);
  lines.add("public_includes", setup.installation.public_includes);
  lines.add("support", setup.installation.support);
  lines.add("recordings", request.sources.front().path.parent_path() / "recordings");
  lines.add("host_branches", "FALSE");
  lines.add("emulator", emulator);
  lines.add_all("architecture", chosen_architectures(request.architectures));
  lines.add_all("include", request.include_folders);
  lines.add("include", setup.installation.public_includes);
  lines.add_all("option", request.host_options);
  lines.add_all("nvcc_option", request.nvcc_options);
  return lines;
}

std::string cache_key_of(const BuildSetup& setup, const HostCompiler& host, KeyedLines lines) {
  lines.add("cxx_version", host.version);
  // The compile step is linked into this command, so a rebuilt command invalidates the cache.
  const auto built = std::filesystem::last_write_time(setup.installation.command);
  lines.add("command", std::to_string(built.time_since_epoch().count()));
  // In these options, relative paths have been made absolute.
  lines.add_all("preprocessor", setup.settings.preprocessor_options);
  lines.add_all("library_folder", setup.request.library_folders);
  lines.add_all("link", setup.request.link_inputs);
  for (const SourceFile& source : setup.request.sources) {
    lines.add(source.language == Language::cuda ? "cuda_source" : "source", source.path);
  }
  for (const char* variable : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "C_INCLUDE_PATH",
                               "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"}) {
    lines.add(variable, environment(variable));
  }
  return lines.text();
}

}  // namespace

BuildRequest parse_build_request(const Arguments& words) {
  const std::vector<Option> options = parse_nvcc_options(words);
  const bool all_is_cuda = takes_all_for_cuda(options);
  BuildRequest request;
  // A word with no dash may be the value of an option that warpdiff does not know.
  bool may_be_value = false;
  for (const Option& option : options) {
    const std::string& word = option.name;
    if (word.starts_with('-')) {
      add_option(option, request);
    } else if (is_link_input(word)) {
      request.link_inputs.push_back(existing_file(word));
    } else if (const std::optional<Language> language = language_of(word)) {
      request.sources.push_back({existing_file(word), all_is_cuda ? Language::cuda : *language});
    } else if (may_be_value) {
      request.nvcc_options.push_back(word);
    } else {
      throw Error(fmt::format(
          "`{}` is neither an option nor a source; the program's own arguments go after --", word));
    }
    may_be_value = word.starts_with('-') && option.value.empty();
  }
  if (request.sources.empty()) {
    throw Error("name a source to build, as in: warpdiff run app.cu");
  }
  return request;
}

BuildSetup set_up_build(const BuildRequest& request, const std::string& emulator,
                        const Installation& installation) {
  const HostCompiler host = find_host_compiler(request.host_compiler);
  BuildSetup setup{.request = request, .installation = installation, .toolkit = find_toolkit(host)};
  const KeyedLines settings = settings_of(setup, host, emulator);
  setup.settings = parse_settings(settings.text());
  setup.cache_key = cache_key_of(setup, host, settings);
  return setup;
}

}  // namespace warpdiff::detail::tools
