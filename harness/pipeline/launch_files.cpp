#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/findings/phrases.hpp"
#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "device/client/live_gpu.hpp"
#include "device/client/session.hpp"
#include "device/recording/recorded_gpu.hpp"
#include "harness/npy/npy.hpp"
#include "harness/pipeline/pipeline.hpp"
#include "harness/pipeline/policy.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/phrases.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr std::string_view script_text = R"(file {worker}
set args < {launch} > /dev/null
set breakpoint pending on
break {kernel}
run
)";

/// Writes the launch in the form that the GPU worker reads, and a script that runs the worker on it
/// in cuda-gdb. Only a process's first launch of each kernel and shape is saved. A failure is
/// printed to stderr, and changes no verdict.
void save_for_cuda_gdb(const Job& job, int gpu_architecture, const std::filesystem::path& folder) {
  // Launches are checked one at a time, so this needs no lock.
  static auto& saved = *new std::set<std::filesystem::path>;
  try {
    const std::filesystem::path script =
        absolute(folder) / cuda_gdb_script({job.kernel->display_name, job.shape});
    if (!saved.insert(script).second) {
      return;
    }
    const std::vector<std::string> worker = device::installed_worker();
    if (worker.empty()) {
      throw Error(device::no_worker);
    }
    const std::filesystem::path launch = std::filesystem::path(script).replace_extension("launch");
    std::filesystem::create_directories(script.parent_path());
    write_bytes(launch, device::lone_request(job, gpu_architecture));
    write_text(script, fmt::format(script_text, fmt::arg("worker", in_quotes(worker.front())),
                                   fmt::arg("launch", shell_word(launch.string())),
                                   fmt::arg("kernel", job.kernel->gpu_symbol)));
  } catch (const std::runtime_error& error) {
    print_to_stderr(fmt::format("warpdiff: the launch was not saved for cuda-gdb: {}\n",
                                printable(error.what())));
  }
}

/// A buffer may be far larger than the disk, since its untouched bytes cost no memory.
constexpr std::size_t largest_saved_region = std::size_t{1} << 30;

/// Gives `name` for the number 1, and `name-2`, `name-3` and so on for later numbers.
std::string numbered(const std::string& name, int number) {
  return number == 1 ? name : fmt::format("{}-{}", name, number);
}

std::filesystem::path make_numbered_folder(const std::filesystem::path& first) {
  // Each search continues from the last number used, unless that folder has been deleted. Launches
  // are checked one at a time, so this needs no lock.
  static auto& last_numbers = *new std::map<std::filesystem::path, int>;
  int& number = last_numbers[first];
  if (!std::filesystem::exists(numbered(first, number))) {
    number = 0;
  }
  while (!std::filesystem::create_directory(numbered(first, ++number))) {
  }
  return numbered(first, number);
}

void save_region(const std::string& path, const Region& region, const Contents& bytes) {
  const std::vector<std::size_t> flat{bytes.size() / region.element.size};
  write_npy(path, region.element, region.shape.empty() ? flat : region.shape, bytes.to_bytes());
}

/// Writes each region as .npy files in a new folder: its input, and the result of each side.
fact::LaunchSaved save_launch(const std::filesystem::path& root, const Job& job,
                              const LaunchFiles& files) try {
  std::filesystem::create_directories(root);
  const std::filesystem::path folder =
      make_numbered_folder(root / file_name_for(job.kernel->display_name));
  fact::LaunchSaved saved{folder};
  std::map<std::string, int> namesakes;
  std::set<std::string> stems;
  for (std::size_t index = 0; index < job.regions.size(); ++index) {
    const Region& region = job.regions[index];
    if (region.bytes.size() > largest_saved_region) {
      saved.too_large.push_back(region.name);
      continue;
    }
    const std::string name = file_name_for(region.name);
    std::string stem;
    do {
      stem = folder / numbered(name, ++namesakes[name]);
    } while (!stems.insert(stem).second);
    save_region(stem + ".input.npy", region, region.bytes);
    if (!files.emulated.empty()) {
      save_region(stem + ".emulator.npy", region, files.emulated[index]);
    }
    if (files.gpu && !files.gpu->results.empty()) {
      save_region(stem + ".gpu.npy", region, files.gpu->results.front()[index]);
    }
  }
  return saved;
} catch (const std::runtime_error& problem) {
  return {.error = problem.what()};
}

}  // namespace

void save_files(LaunchResult& result, const Options& options) {
  const std::optional<LaunchFiles> files = std::exchange(result.files, std::nullopt);
  if (!files) {
    return;
  }
  std::vector<Diagnostic>& findings = result.report.findings;
  try {
    if (files->gpu && options.gpu == GpuMode::record) {
      device::RecordedGpu folder(recordings_folder(options, *result.job.image));
      folder.store(result.job, *files->gpu);
      for (const auto& [job, outcome] : files->variant_runs) {
        folder.store(job, outcome);
      }
    }
  } catch (const Error& error) {
    findings.push_back(*warning_for({fact::NoGpu::Why::cannot_record, {error.what()}}));
    result.is_repeatable = false;
  }
  if (options.save_dir.empty()) {
    return;
  }
  const auto error = std::ranges::find(findings, Severity::error, &Diagnostic::severity);
  if (error != findings.end()) {
    error->details.emplace_back(save_launch(options.save_dir, result.job, *files));
  }
  if (files->gpu && std::ranges::any_of(findings, is_gpu_finding)) {
    save_for_cuda_gdb(result.job, files->gpu->gpu.target.architecture, options.save_dir);
  }
}

}  // namespace warpdiff::detail::harness
