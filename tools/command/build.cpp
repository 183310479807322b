#include "tools/command/build.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <future>
#include <thread>

#include "core/model/options.hpp"
#include "core/model/serial.hpp"
#include "core/os/interruption.hpp"
#include "core/os/standard_error.hpp"
#include "device/client/live_gpu.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

/// A request, together with the tools that build it on this machine.
struct BuildSetup {
  BuildRequest request;
  Installation installation;
  HostCompiler host;
  Toolkit toolkit;
};

Arguments chosen_architectures(Arguments names) {
  if (std::erase(names, "native") > 0) {
    if (const std::optional<device::GpuIdentity> gpu = device::LiveGpu().availability().gpu) {
      names.push_back(std::to_string(gpu->target.architecture));
    }
  }
  return names.empty() ? Arguments{default_architecture} : names;
}

SettingValues setting_values(const BuildSetup& setup, const std::string& emulator) {
  const auto& [request, installation, host, toolkit] = setup;
  return {{"cxx", {host.cxx}},
          {"objcopy", {host.objcopy}},
          {"nvcc", {toolkit.nvcc}},
          {"nvcc_version", {toolkit.version}},
          {"nvcc_host_compiler", {host.cxx}},
          {"toolkit_include", toolkit.include_folders},
          {"public_includes", {installation.public_includes}},
          {"support", {installation.support}},
          {"recordings", {""}},  // The command names the folder when it runs the program.
          {"host_branches", {"FALSE"}},
          {"emulator", {emulator}},
          {"architecture", chosen_architectures(request.architectures)}};
}

/// Everything that determines what is made of some sources, except for the contents of files.
std::string cache_key(const BuildSetup& setup, SettingValues values,
                      const std::vector<SourceFile>& sources) {
  const SortedOptions& options = setup.request.options;
  // The compile step is linked into this command, so a rebuilt command invalidates the cache.
  const auto built = fs::last_write_time(setup.installation.command).time_since_epoch();
  values.insert(
      {{"tools", {setup.host.version, std::to_string(built.count())}},
       {"language", {options.standard, options.older_standard, options.relocatable ? "-rdc" : ""}},
       {"preprocessor", options.preprocessor},
       {"nvcc_option", options.nvcc},
       {"host_option", options.host}});
  for (const SourceFile& source : sources) {
    values["source"].push_back(source.path);
    values["language"].push_back(std::to_string(static_cast<int>(source.language)));
  }
  for (const char* variable : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "C_INCLUDE_PATH",
                               "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"}) {
    values[variable] = {environment(variable)};
  }
  std::string text;
  for (const auto& [key, list] : values) {
    for (const std::string& value : list) {
      if (value.find('\n') != std::string::npos) {
        throw Error(fmt::format("a build cannot take a line break, as in `{}`", value));
      }
      text += fmt::format("{}={}\n", key, value);
    }
  }
  return text;
}

Arguments folder_options(const BuildSetup& setup) {
  // nvcc lists its folder of stub libraries first. Reversing the list prefers the real libraries.
  const Arguments& toolkits = setup.toolkit.library_folders;
  Arguments options;
  for (const std::string& folder : join({setup.request.options.library_folders,
                                         Arguments(toolkits.rbegin(), toolkits.rend()),
                                         {setup.installation.library.parent_path()}})) {
    options.push_back("-L" + folder);
    if (!folder.ends_with("/stubs")) {
      options = join({options, {"-Xlinker", "-rpath", "-Xlinker", folder}});
    }
  }
  return options;
}

/// The user's object files and static libraries. If one changes, the program is linked again.
std::set<std::string> linked_files(const SortedOptions& options) {
  std::set<std::string> files;
  for (const std::string& input : options.link_inputs) {
    if (input.starts_with('/')) {
      files.insert(input);
    } else if (input.starts_with("-l")) {
      for (const std::string& folder : options.library_folders) {
        files.insert(fmt::format("{}/lib{}.a", folder, input.substr(2)));
      }
    }
  }
  return files;
}

/// Links to a new file and renames that to `program`, because the old program may be running.
StepFiles link_program(const BuildSetup& setup, const Arguments& objects, const fs::path& program) {
  const fs::path& library = setup.installation.library;
  const fs::path wraps = library.parent_path() / "warpdiff-wrap.rsp";
  const fs::path fresh = program.string() + ".new";
  const Arguments command =
      join({{setup.host.cxx, "-o", fresh, "-pthread", "-Wl,@" + wraps.string()},
            setup.request.options.host,
            objects,
            setup.request.options.link_inputs,
            folder_options(setup),
            // A program that never calls CUDA needs the library too, to report that nothing was
            // launched.
            {"-Wl,--no-as-needed", library},
            // The loader finds the libraries that it needs, where a linker with a sysroot may not.
            {"-Wl,--allow-shlib-undefined"},
            // An object that nvcc built needs the real cudart to register its kernels.
            {"-Wl,--as-needed", "-lcudart"}});
  print_to_stderr(run_tool(command, "."));
  fs::rename(fresh, program);

  StepFiles files{.inputs = linked_files(setup.request.options), .outputs = {program}};
  files.inputs.insert(objects.begin(), objects.end());
  files.inputs.insert(wraps);
  return files;
}

/// One task for each source, in a cache entry of its own, which is added to `entries`. The parts of
/// relocatable device code share one image symbol.
std::vector<CompileTask> tasks_of(const BuildSetup& setup, const SettingValues& values,
                                  const Settings& settings, std::vector<CacheEntry>& entries) {
  const bool in_parts = settings.options.relocatable;
  std::vector<CompileTask> tasks;
  // Every process locks its entries in the order of their keys, so none waits for ever.
  std::map<std::string, std::size_t> by_key;
  for (const SourceFile& source : setup.request.sources) {
    if (by_key.try_emplace(cache_key(setup, values, {source}), tasks.size()).second) {
      tasks.push_back(
          {.settings = settings,
           .source = source.path,
           .language = source.language,
           .is_part = in_parts && source.language == Language::cuda,
           .image_symbol = fmt::format("warpdiff_image_{:x}",
                                       in_parts ? 0 : checksum(bytes_of(source.path.string())))});
    }
  }
  for (const auto& [key, index] : by_key) {
    tasks[index].folder = entries.emplace_back(lock_cache_entry(key)).folder / "objects";
  }
  return tasks;
}

/// The names of the headers that a file asks for with __has_include.
Arguments headers_asked_for(const std::string& path) {
  const std::string text = read_text(path);
  Arguments names;
  for (std::size_t at = 0; (at = text.find("__has_include", at)) != std::string::npos; ++at) {
    const std::size_t open = text.find_first_of("\"<\n", at);
    if (open != std::string::npos && text[open] != '\n') {
      names.push_back(text.substr(open + 1, text.find_first_of("\">\n", open + 1) - open - 1));
    }
  }
  return names;
}

/// The files that a compilation read, and each path in an include folder where a new header would
/// hide one of those files, or would answer a __has_include.
std::set<std::string> inputs_of(const CompileTask& task) {
  std::vector<fs::path> folders{task.source.parent_path()};
  for (const std::string& option : task.settings.options.preprocessor) {
    if (option.starts_with("-I")) {
      folders.emplace_back(option.substr(2));
    }
  }
  std::set<std::string> inputs;
  const auto add_asked_headers = [&](const fs::path& input) {
    for (const std::string& name : headers_asked_for(input)) {
      inputs.insert(input.parent_path() / name);
      for (const fs::path& folder : folders) {
        inputs.insert(folder / name);
      }
    }
  };
  for (const std::string& input : parse_depfile(read_text(task.folder / output::depfile))) {
    inputs.insert(input);
    for (const fs::path& found_in : folders) {
      if (const std::string start = found_in / ""; input.starts_with(start)) {
        for (const fs::path& folder : folders) {
          inputs.insert(folder / input.substr(start.size()));
        }
        add_asked_headers(input);
      }
    }
  }
  return inputs;
}

std::set<std::string> objects_in(const fs::path& folder) {
  std::set<std::string> objects;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.extension() == ".o") {
      objects.insert(path);
    }
  }
  return objects;
}

StepFiles compile_source(const CompileTask& task) {
  print_to_stderr(fmt::format("warpdiff: building {}\n", task.source.filename().string()));
  print_to_stderr(compile(task));
  StepFiles files{.inputs = inputs_of(task), .outputs = objects_in(task.folder)};
  if (task.is_part) {
    files.outputs.insert(task.folder / output::part);
  }
  return files;
}

void compile_sources(const std::vector<CompileTask>& tasks) {
  // Each source already runs several compilers at once, so fewer sources than cores are started.
  const std::size_t at_once = std::max(std::thread::hardware_concurrency() / 2, 1U);
  std::deque<std::future<void>> running;
  const auto leave_running = [&running](std::size_t count) {
    for (; running.size() > count; running.pop_front()) {
      running.front().get();
    }
  };
  for (const CompileTask& task : tasks) {
    leave_running(at_once - 1);
    running.push_back(std::async(std::launch::async, run_if_changed, task.folder,
                                 [&task] { return compile_source(task); }));
  }
  leave_running(0);
}

StepFiles link_device_code(const CompileTask& task, const std::vector<CompileTask>& parts) {
  print_to_stderr(link_parts(task, parts));
  StepFiles files{.outputs = objects_in(task.folder)};
  for (const CompileTask& part : parts) {
    files.inputs.insert(part.folder / output::part);
    files.inputs.merge(objects_in(part.folder));
  }
  return files;
}

}  // namespace

fs::path build_program(const BuildRequest& request, const std::string& emulator,
                       const Installation& installation) {
  const HostCompiler host = find_host_compiler(request.options.host_compiler);
  const BuildSetup setup{request, installation, host, find_toolkit(host)};
  SettingValues values = setting_values(setup, emulator);
  Settings settings = make_settings(values, request.options);
  settings.options.preprocessor.push_back("-I" + installation.public_includes.string());

  std::vector<CacheEntry> source_entries;
  const std::vector<CompileTask> tasks = tasks_of(setup, values, settings, source_entries);
  values.insert({{"program", {"linked"}},
                 {"library_folder", request.options.library_folders},
                 {"link", request.options.link_inputs}});
  const CacheEntry entry = lock_cache_entry(cache_key(setup, values, request.sources));
  // An interrupted step fails, and then removes what it leaves.
  const DeferredInterrupt at_ctrl_c(/*is_wanted=*/true);
  const DeferredInterrupt at_termination(/*is_wanted=*/true, SIGTERM);
  compile_sources(tasks);

  Arguments objects;
  const auto add_objects = [&objects](const CompileTask& task) {
    objects.push_back(task.folder / output::host_object);
    if (task.language == Language::cuda) {
      objects.push_back(task.folder / output::image_object);
    }
  };
  std::vector<CompileTask> parts;
  for (const CompileTask& task : tasks) {
    if (task.is_part) {
      parts.push_back(task);
    } else {
      add_objects(task);
    }
  }
  if (!parts.empty()) {
    const CompileTask whole{.settings = settings,
                            .image_symbol = parts.front().image_symbol,
                            .folder = entry.folder / "parts"};
    run_if_changed(whole.folder, [&] { return link_device_code(whole, parts); });
    add_objects(whole);
  }

  fs::path program = entry.folder / "bin" / tasks.front().source.stem();
  run_if_changed(program.parent_path(), [&] { return link_program(setup, objects, program); });
  return program;
}

}  // namespace warpdiff::detail::tools
