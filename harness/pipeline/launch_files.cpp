#include "harness/pipeline/launch_files.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <set>
#include <stdexcept>

#include "core/os/files.hpp"
#include "harness/npy/npy.hpp"
#include "harness/pipeline/cuda_gdb_script.hpp"

namespace warpdiff::detail {
namespace {

/// A buffer may be far larger than the disk, since its untouched bytes cost no memory.
constexpr std::size_t largest_saved_region = std::size_t{1} << 30;

/// `name`, then `name-2` and so on.
std::string numbered(const std::string& name, int number) {
  return number == 1 ? name : fmt::format("{}-{}", name, number);
}

std::filesystem::path make_numbered_folder(const std::filesystem::path& first) {
  // Each search goes on from the last, unless that folder is gone. Launches take turns.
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

std::string save_launch(const std::string& parent, const Job& job, const Memory& emulated,
                        const Memory& on_gpu) try {
  const std::filesystem::path root = parent;
  std::filesystem::create_directories(root);
  const std::filesystem::path folder =
      make_numbered_folder(root / file_name_for(job.kernel->display_name));
  std::string sentence = "its inputs and outputs are saved in " + folder.string();
  std::map<std::string, int> namesakes;
  std::set<std::string> stems;
  for (std::size_t index = 0; index < job.regions.size(); ++index) {
    const Region& region = job.regions[index];
    if (region.bytes.size() > largest_saved_region) {
      sentence += fmt::format("; not `{}`, which is over 1 GiB", region.name);
      continue;
    }
    const std::string name = file_name_for(region.name);
    std::string stem;
    do {
      stem = folder / numbered(name, ++namesakes[name]);
    } while (!stems.insert(stem).second);
    save_region(stem + ".input.npy", region, region.bytes);
    if (!emulated.empty()) {
      save_region(stem + ".emulator.npy", region, emulated[index]);
    }
    if (!on_gpu.empty()) {
      save_region(stem + ".gpu.npy", region, on_gpu[index]);
    }
  }
  return sentence;
} catch (const std::runtime_error& problem) {
  return fmt::format("its inputs and outputs could not be saved: {}", problem.what());
}

}  // namespace

void save_files(LaunchResult& result, const Options& options) {
  const std::optional<LaunchFiles> files = std::exchange(result.files, std::nullopt);
  if (!files) {
    return;
  }
  std::vector<Diagnostic>& findings = result.report.findings;
  const auto error = std::ranges::find(findings, Severity::error, &Diagnostic::severity);
  if (error != findings.end()) {
    error->details.push_back(
        save_launch(options.save_dir, result.job, files->emulated, files->on_gpu));
  }
  if (files->cuda_gdb_architecture) {
    save_for_cuda_gdb(result.job, *files->cuda_gdb_architecture, options.save_dir);
  }
}

}  // namespace warpdiff::detail
