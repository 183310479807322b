#include "tools/compile/image_pass.hpp"

#include <algorithm>
#include <future>

#include "core/os/files.hpp"
#include "tools/compile/hook_calls.hpp"
#include "tools/compile/image_flags.hpp"
#include "tools/compile/image_link.hpp"
#include "tools/compile/preprocess.hpp"
#include "tools/compile/rewrite/inline_ptx.hpp"
#include "tools/compile/rewrite/rewrite.hpp"

namespace warpdiff::detail {
namespace {

/// -fstack-usage writes a line for each function: its place and name, bytes and kind, with tabs.
std::size_t largest_frame(const std::filesystem::path& stack_usage) {
  std::size_t largest = 0;
  for (const std::string& line : split_lines(read_text(stack_usage))) {
    const std::size_t before_bytes = line.rfind('\t', line.rfind('\t') - 1);
    if (before_bytes != std::string::npos) {
      largest = std::max<std::size_t>(largest, std::stoull(line.substr(before_bytes)));
    }
  }
  return largest;
}

Build compile_in_mode(const Task& task, const Architecture& architecture, const Unit& unit,
                      const std::set<std::string>& ptx_places, BuildMode mode) {
  const Settings& settings = task.settings;
  ImageText rewritten = rewrite_for_image(unit, ptx_places, mode);
  const std::string stem = emulator_stem(architecture, mode);
  write_text(task.folder / (stem + ".ii"), rewritten.text);
  const int gcc_major_version = std::stoi(run_tool({settings.cxx, "-dumpversion"}, task.folder));
  run_tool(join({{settings.cxx, settings.standard},
                 image_flags(mode, gcc_major_version),
                 {"-S", stem + ".ii", "-o", stem + ".s"}}),
           task.folder);
  const std::filesystem::path assembly = task.folder / (stem + ".s");
  // gdb knows to step over a call that goes through the PLT.
  if (mode != BuildMode::debug) {
    write_text(assembly, shorten_hook_calls(read_text(assembly)));
  }
  run_tool({settings.cxx, "-c", stem + ".s", "-o", stem + ".o"}, task.folder);
  std::filesystem::remove(assembly);
  edit_object(task, stem + ".o");
  return {.architecture = architecture.number,
          .mode = mode,
          .emulator_frame_bytes = largest_frame(task.folder / (stem + ".su")),
          .subscripts = std::move(rewritten.subscripts)};
}

}  // namespace

EmulatorCode compile_for_emulator(const Task& task, const Architecture& architecture,
                                  const Unit& device) {
  const std::set<std::string> ptx_places = asm_places(device);
  const std::unique_ptr<Unit> host_branches =
      task.settings.host_branches ? preprocess_host_branches(task, architecture) : nullptr;
  const auto compile_as = [&](BuildMode mode) {
    return compile_in_mode(task, architecture, host_branches ? *host_branches : device, ptx_places,
                           mode);
  };
  if (task.settings.mode != BuildMode::debug) {
    return {compile_as(task.settings.mode)};
  }
  // Some hooks need the optimiser, and a verdict must not change with the build mode.
  std::future<Build> debug_build = std::async(std::launch::async, compile_as, BuildMode::debug);
  return {compile_as(BuildMode::checked), debug_build.get()};
}

std::string emulator_stem(const Architecture& architecture, BuildMode mode) {
  return (mode == BuildMode::debug ? "debug_" : "emulator_") + architecture.name;
}

}  // namespace warpdiff::detail
