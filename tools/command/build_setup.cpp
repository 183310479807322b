#include "tools/command/build_setup.hpp"

#include <fmt/core.h>

#include "core/model/options.hpp"
#include "device/client/live_gpu.hpp"

namespace warpdiff::detail {
namespace {

/// As warpdiff_add_test's, so that the two share recordings.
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
    if (const std::optional<GpuIdentity> gpu = LiveGpu::shared().availability().gpu) {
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
  if (emulator == "debug") {
    lines.add("option", "-O0");
  }
  lines.add_all("nvcc_option", request.nvcc_options);
  return lines;
}

std::string recipe_of(const BuildSetup& setup, const HostCompiler& host, KeyedLines lines) {
  lines.add("cxx_version", host.version);
  // The command holds the compile step, so another command is another compiler.
  const auto built = std::filesystem::last_write_time(setup.installation.command);
  lines.add("command", std::to_string(built.time_since_epoch().count()));
  // Relative paths have been made absolute in these.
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

BuildSetup set_up_build(const BuildRequest& request, const std::string& emulator,
                        const Installation& installation) {
  const HostCompiler host = find_host_compiler(request.host_compiler);
  BuildSetup setup{.request = request, .installation = installation, .toolkit = find_toolkit(host)};
  const KeyedLines settings = settings_of(setup, host, emulator);
  setup.settings = parse_settings(settings.text());
  setup.recipe = recipe_of(setup, host, settings);
  return setup;
}

}  // namespace warpdiff::detail
