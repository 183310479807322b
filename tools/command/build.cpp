#include "tools/command/build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>
#include <thread>

#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "tools/command/cache.hpp"
#include "tools/command/link.hpp"
#include "tools/compile/compile.hpp"
#include "tools/compile/depfile.hpp"

namespace warpdiff::detail {
namespace {

namespace fs = std::filesystem;

/// What the compile step makes of a source.
enum class Product { host_code, whole_image, part_of_image };

struct SourceTask {
  Task task;
  Product product = Product::host_code;
  bool is_c = false;
};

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

/// As nvcc does, it hands the file to the host compiler, with the toolkit's headers in reach.
std::string compile_host_code(const Task& task, bool is_c) {
  const Settings& settings = task.settings;
  Arguments command{settings.cxx, "-g", "-DWARPDIFF_EMULATOR"};
  for (const fs::path& folder : settings.toolkit_includes) {
    command = join({command, {"-isystem", folder, "-isystem", folder / "cccl"}});
  }
  return run_tool(
      join({command,
            is_c ? Arguments{"-x", "c"} : Arguments{settings.standard},
            settings.preprocessor_options,
            settings.host_options,
            // A finding's line on the host is read from the call stack.
            {"-fno-optimize-sibling-calls"},
            {"-MD", "-MF", output::depfile, "-c", task.source, "-o", output::host_object}}),
      task.folder);
}

/// Adds each place in `folders` where a new header would be found instead of one that was read.
std::set<std::string> with_shadows(const std::set<std::string>& inputs,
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
  const Task& task = source.task;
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
      with_shadows(parse_depfile(read_text(task.folder / output::depfile)), include_folders);
  return files;
}

void compile_sources(const std::vector<SourceTask>& sources, const BuildRequest& request) {
  // Each source's passes run at once already.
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

StepFiles link_device_code(const Task& task, const std::vector<fs::path>& part_folders) {
  print_to_stderr(link_parts(task, part_folders));
  StepFiles files{.outputs = {task.folder / output::image_object}};
  for (const fs::path& folder : part_folders) {
    files.inputs.insert(folder / output::part);
  }
  return files;
}

}  // namespace

fs::path build_program(const BuildSetup& setup) {
  const CacheEntry entry(setup.recipe);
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
    const Task whole{.settings = setup.settings,
                     .image_symbol = sources.front().task.image_symbol,
                     .folder = entry.folder() / "parts"};
    run_if_changed(whole.folder, [&] { return link_device_code(whole, part_folders); });
    objects.push_back(whole.folder / output::image_object);
  }

  fs::path program = entry.folder() / "bin" / sources.front().task.source.stem();
  run_if_changed(entry.folder(), [&] { return link_program(setup, objects, program); });
  return program;
}

}  // namespace warpdiff::detail
