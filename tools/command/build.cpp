#include "tools/command/build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>
#include <thread>

#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "tools/compile/compile.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

Arguments folder_options(const BuildSetup& setup) {
  std::vector<fs::path> folders = setup.request.library_folders;
  // nvcc lists its folder of stub libraries first. Reversing the list prefers the real libraries.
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

/// The user's object files and static libraries. If one changes, the program is linked again.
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

/// Links to a new file and renames that to `program`, because the old program may be running.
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
            // A program that never calls CUDA needs the library too, to report that nothing was
            // launched.
            {"-Wl,--no-as-needed", library},
            // An object that nvcc built needs the real cudart to register its kernels.
            {"-Wl,--as-needed", "-lcudart"}});
  fs::create_directories(program.parent_path());
  print_to_stderr(run_tool(command, "."));
  fs::rename(fresh, program);

  StepFiles files{.inputs = linked_files(setup.request), .outputs = {program}};
  files.inputs.insert(objects.begin(), objects.end());
  files.inputs.insert(wraps);
  return files;
}

/// How a source is compiled: by g++ alone, to an image of its own, or to a part of a shared image.
enum class Product { host_code, whole_image, part_of_image };

struct SourceTask {
  CompileTask task;
  Product product = Product::host_code;
  bool is_c = false;
};

/// One task for each source. The parts of relocatable device code share one image symbol.
std::vector<SourceTask> tasks_of(const BuildSetup& setup, const fs::path& folder) {
  const bool in_parts = setup.settings.relocatable;
  const Product of_cuda = in_parts ? Product::part_of_image : Product::whole_image;
  std::vector<SourceTask> tasks;
  for (const SourceFile& source : setup.request.sources) {
    const std::size_t index = tasks.size();
    tasks.push_back(
        {.task = {.settings = setup.settings,
                  .source = source.path,
                  .image_symbol = fmt::format("warpdiff_image_{}", in_parts ? 0 : index),
                  .folder = folder / std::to_string(index)},
         .product = source.language == Language::cuda ? of_cuda : Product::host_code,
         .is_c = source.language == Language::c});
  }
  return tasks;
}

/// Adds to `inputs` each path in `folders` where a new header would hide one that was read.
std::set<std::string> with_hiding_paths(const std::set<std::string>& inputs,
                                        const std::vector<fs::path>& folders) {
  std::set<std::string> all = inputs;
  for (const std::string& input : inputs) {
    for (const fs::path& found_in : folders) {
      if (const std::string start = found_in / ""; input.starts_with(start)) {
        for (const fs::path& folder : folders) {
          all.insert(folder / input.substr(start.size()));
        }
      }
    }
  }
  return all;
}

StepFiles compile_source(const SourceTask& source, std::vector<fs::path> include_folders) {
  const CompileTask& task = source.task;
  print_to_stderr(fmt::format("warpdiff: building {}\n", task.source.filename().string()));
  StepFiles files{.outputs = {task.folder / output::host_object}};
  if (source.product == Product::whole_image) {
    print_to_stderr(compile(task));
    files.outputs.insert(task.folder / output::image_object);
  } else if (source.product == Product::part_of_image) {
    print_to_stderr(compile_part(task));
    files.outputs.insert(task.folder / output::part);
  } else {
    print_to_stderr(compile_host_code(task, source.is_c));
  }
  include_folders.push_back(task.source.parent_path());
  files.inputs =
      with_hiding_paths(parse_depfile(read_text(task.folder / output::depfile)), include_folders);
  return files;
}

void compile_sources(const std::vector<SourceTask>& sources, const BuildRequest& request) {
  // Each source already runs several compilers at once, so fewer sources than cores are started.
  const std::size_t at_once = std::max(std::thread::hardware_concurrency() / 2, 1U);
  std::deque<std::future<void>> running;
  const auto leave_running = [&running](std::size_t count) {
    for (; running.size() > count; running.pop_front()) {
      running.front().get();
    }
  };
  for (const SourceTask& source : sources) {
    leave_running(at_once - 1);
    running.push_back(std::async(std::launch::async, [&] {
      run_if_changed(source.task.folder,
                     [&] { return compile_source(source, request.include_folders); });
    }));
  }
  leave_running(0);
}

StepFiles link_device_code(const CompileTask& task, const std::vector<fs::path>& part_folders) {
  print_to_stderr(link_parts(task, part_folders));
  StepFiles files{.outputs = {task.folder / output::image_object}};
  for (const fs::path& folder : part_folders) {
    files.inputs.insert(folder / output::part);
  }
  return files;
}

}  // namespace

fs::path build_program(const BuildSetup& setup) {
  const CacheEntry entry(setup.cache_key);
  const std::vector<SourceTask> sources = tasks_of(setup, entry.folder());
  compile_sources(sources, setup.request);

  Arguments objects;
  std::vector<fs::path> part_folders;
  for (const SourceTask& source : sources) {
    objects.push_back(source.task.folder / output::host_object);
    if (source.product == Product::whole_image) {
      objects.push_back(source.task.folder / output::image_object);
    } else if (source.product == Product::part_of_image) {
      part_folders.push_back(source.task.folder);
    }
  }
  if (!part_folders.empty()) {
    const CompileTask whole{.settings = setup.settings,
                            .image_symbol = sources.front().task.image_symbol,
                            .folder = entry.folder() / "parts"};
    run_if_changed(whole.folder, [&] { return link_device_code(whole, part_folders); });
    objects.push_back(whole.folder / output::image_object);
  }

  fs::path program = entry.folder() / "bin" / sources.front().task.source.stem();
  run_if_changed(entry.folder(), [&] { return link_program(setup, objects, program); });
  return program;
}

}  // namespace warpdiff::detail::tools
