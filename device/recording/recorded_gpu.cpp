#include "device/recording/recorded_gpu.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/os/files.hpp"
#include "device/recording/format.hpp"
#include "device/recording/key.hpp"

namespace warpdiff::detail::device {
namespace {

namespace fs = std::filesystem;

/// Throws if the log cannot be written, since pruning deletes recordings that are not in the log.
void log_replay(const fs::path& path) {
  if (const char* log = std::getenv(replay_log_variable)) {
    // A single write in append mode is never interleaved with other processes' writes.
    if (!(std::ofstream(log, std::ios::app) << fs::absolute(path).string() + '\n' << std::flush)) {
      throw Error(fmt::format("its use cannot be noted in {}", log));
    }
  }
}

GpuAnswer replay(const fs::path& path, const Job& job, const RecordingKey& key) {
  try {
    log_replay(path);
    const Bytes file = read_plain_file(path, recording_size_limit(job));
    return {.state = GpuAnswer::State::answered, .outcome = decode_recording(file, job, key)};
  } catch (const std::exception& error) {
    return {
        .state = GpuAnswer::State::damaged,
        .reason = fmt::format("the recording {} cannot be used: {}", path.string(), error.what())};
  }
}

/// The alphabetically first recording whose name starts with `prefix`, or an empty path.
fs::path first_recording(const fs::path& folder, const std::string& prefix) {
  fs::path first;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.filename().string().starts_with(prefix) && path.extension() == recording_extension &&
        (first.empty() || path < first)) {
      first = path;
    }
  }
  return first;
}

GpuAnswer explain_miss(const fs::path& folder, const Job& job, const RecordingName& name) {
  if (const fs::path stale = first_recording(folder, name.of_toolchain); !stale.empty()) {
    return {.state = GpuAnswer::State::stale,
            .reason = fmt::format("the recording {} is stale: the code of {} has changed since",
                                  stale.string(), job.kernel->display_name)};
  }
  if (!first_recording(folder, name.of_launch).empty()) {
    return {
        .state = GpuAnswer::State::absent,
        .reason = fmt::format("{} has this launch only from another nvcc or architecture, "
                              "not from nvcc {} for compute_{}",
                              folder.string(), job.image->nvcc_version, job.build->architecture)};
  }
  return {.state = GpuAnswer::State::absent,
          .reason = fmt::format("{} has no recording of this launch", folder.string())};
}

}  // namespace

RecordedGpu::RecordedGpu(fs::path folder) : folder_(folder.empty() ? "." : std::move(folder)) {}

std::vector<const Build*> RecordedGpu::builds_to_try(const Image& image) {
  std::vector<const Build*> newest_first;
  for (const Build& build : image.builds) {
    newest_first.insert(newest_first.begin(), &build);
  }
  return newest_first;
}

GpuAnswer RecordedGpu::run(const Job& job, const GpuSettings& /*settings*/) {
  const RecordingKey key = key_of(job);
  const RecordingName name = name_of(job.kernel->display_name, key);
  const fs::path path = folder_ / name.whole;
  // Only "not found" is a miss. Any other error is reported when replay() opens the file.
  std::error_code ignored;
  if (fs::symlink_status(path, ignored).type() == fs::file_type::not_found) {
    return explain_miss(folder_, job, name);
  }
  return replay(path, job, key);
}

void RecordedGpu::store(const Job& job, const GpuOutcome& outcome) {
  try {
    const RecordingKey key = key_of(job);
    const Bytes file = encode_recording(job, key, outcome);
    fs::create_directories(folder_);
    replace_file(folder_ / name_of(job.kernel->display_name, key).whole, file);
  } catch (const std::runtime_error& error) {
    throw Error(fmt::format("warpdiff: cannot store the recording of {} in the folder {}: {}",
                            job.kernel->display_name, folder_.string(), error.what()));
  }
}

}  // namespace warpdiff::detail::device
