#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <map>
#include <set>

#include "core/findings/phrases.hpp"
#include "core/model/options.hpp"
#include "core/os/files.hpp"
#include "device/recording/format.hpp"
#include "device/recording/recorded_gpu.hpp"
#include "harness/report/escaping.hpp"
#include "tools/command/foreground.hpp"
#include "tools/command/subcommands.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

/// A temporary file younger than this may belong to a test that is still recording.
constexpr std::chrono::minutes longest_write(10);

struct StoredRecording {
  enum class State { sound, renamed, damaged, unreadable };

  fs::path path;
  State state = State::sound;
  /// The recording's caption if it is sound, or else what is wrong with it.
  std::string text;
  device::RecordingKey key;

  [[nodiscard]] bool is_whole() const { return state == State::sound || state == State::renamed; }
};

/// The paths in a folder, sorted by name.
std::set<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) {
    throw Error(fmt::format("cannot read the folder {}: {}", folder.string(), error.message()));
  }
  return {begin(entries), end(entries)};
}

StoredRecording inspect(const fs::path& path) {
  using State = StoredRecording::State;
  try {
    device::RecordingHeader header =
        device::decode_header(read_plain_file(path, std::numeric_limits<std::size_t>::max()));
    const std::string kernel = header.caption.substr(0, header.caption.find(" on "));
    if (const std::string own_name = device::name_of(kernel, header.key).whole;
        path.filename() != own_name) {
      return {path, State::renamed, "no test finds it unless it is called " + own_name,
              std::move(header.key)};
    }
    return {path, State::sound, std::move(header.caption), std::move(header.key)};
  } catch (const device::NewerFormat& error) {
    return {path, State::unreadable, error.what()};
  } catch (const Malformed& error) {
    return {path, State::damaged, error.what()};
  } catch (const std::runtime_error& error) {
    return {path, State::unreadable, error.what()};
  }
}

std::vector<StoredRecording> recordings_in(const fs::path& folder) {
  std::vector<StoredRecording> recordings;
  for (const fs::path& path : entries_of(folder)) {
    if (path.extension() == device::recording_extension) {
      recordings.push_back(inspect(path));
    }
  }
  return recordings;
}

void print_file(const fs::path& path, std::string_view text) {
  fmt::print("{}  {}\n", harness::printable(path.filename().string()), harness::printable(text));
}

void print_recording(const StoredRecording& recording) {
  constexpr std::array labels{"", "renamed: ", "damaged: ", "unreadable: "};
  print_file(recording.path, labels.at(static_cast<std::size_t>(recording.state)) + recording.text);
}

/// Runs the tests in replay mode, and returns the names of the folder's recordings that they used.
std::set<std::string> names_used_by(const Arguments& tests, const fs::path& folder) {
  for (const char* variable :
       {"GTEST_FILTER", "GTEST_TOTAL_SHARDS", "WARPDIFF_CASE", "WARPDIFF_KERNELS"}) {
    if (!environment(variable).empty()) {
      throw Error(
          fmt::format("{} is set, which would leave tests out, so nothing was removed", variable));
    }
  }
  const ScratchFolder scratch;
  const fs::path log = scratch.path() / "replayed";
  write_text(log, "");
  if (const std::optional<std::string> failure =
          run_in_foreground(tests, {{"WARPDIFF_GPU", "replay"}, {device::replay_log_variable, log}})
              .failure) {
    throw Error(fmt::format("{} {} under WARPDIFF_GPU=replay, so nothing was removed",
                            tests.front(), *failure));
  }
  std::set<std::string> names;
  for (const std::string& line : split_lines(read_text(log))) {
    const fs::path path = line;
    std::error_code ignored;
    if (fs::equivalent(path.parent_path(), folder, ignored)) {
      names.insert(path.filename());
    }
  }
  if (names.empty()) {
    throw Error(fmt::format("{} replayed nothing from {}, so nothing was removed", tests.front(),
                            folder.string()));
  }
  return names;
}

/// The recordings that the tests did not use. A recording from another toolchain is kept as long as
/// the tests still make its launch, because other machines replay it.
std::vector<fs::path> unused_among(const std::vector<StoredRecording>& recordings,
                                   const std::set<std::string>& used_names) {
  std::set<std::string> launches;
  std::set<std::string> toolchains;
  for (const StoredRecording& recording : recordings) {
    if (used_names.contains(recording.path.filename())) {
      launches.insert(recording.key.launch);
      toolchains.insert(recording.key.launch + recording.key.toolchain);
    }
  }
  std::vector<fs::path> unused;
  for (const StoredRecording& recording : recordings) {
    const device::RecordingKey& key = recording.key;
    const bool is_for_others =
        launches.contains(key.launch) && !toolchains.contains(key.launch + key.toolchain);
    if (recording.is_whole() && !is_for_others && !used_names.contains(recording.path.filename())) {
      unused.push_back(recording.path);
    }
  }
  return unused;
}

bool is_abandoned(const fs::path& path) {
  return path.filename().string().starts_with(temporary_prefix) &&
         fs::file_time_type::clock::now() - fs::last_write_time(path) > longest_write;
}

}  // namespace

ExitStatus list_recordings(const fs::path& folder) {
  const std::vector<StoredRecording> recordings = recordings_in(folder);
  std::ranges::for_each(recordings, print_recording);
  fmt::print("{} in {}\n", counted(recordings.size(), "recording"), folder.string());
  return ExitStatus::clean;
}

ExitStatus verify_recordings(const fs::path& folder) {
  const std::vector<StoredRecording> recordings = recordings_in(folder);
  std::size_t sound = 0;
  for (const StoredRecording& recording : recordings) {
    if (recording.state == StoredRecording::State::sound) {
      ++sound;
    } else {
      print_recording(recording);
    }
  }
  fmt::print("sound: {} of {} in {}\n", sound, counted(recordings.size(), "recording"),
             folder.string());
  return sound == recordings.size() ? ExitStatus::clean : ExitStatus::bug;
}

ExitStatus prune_recordings(const fs::path& folder, const Arguments& tests, bool dry_run) {
  const std::vector<StoredRecording> recordings = recordings_in(folder);
  std::map<fs::path, std::string> reasons;
  if (!tests.empty()) {
    for (const fs::path& path : unused_among(recordings, names_used_by(tests, folder))) {
      reasons[path] = "no test used it";
    }
  }
  for (const StoredRecording& recording : recordings) {
    if (recording.state == StoredRecording::State::damaged) {
      reasons[recording.path] = recording.text;
    }
  }
  for (const fs::path& path : entries_of(folder)) {
    if (is_abandoned(path)) {
      reasons[path] = "a write was interrupted";
    }
  }
  for (const auto& [path, reason] : reasons) {
    if (!dry_run) {
      fs::remove(path);
    }
    print_file(path, reason);
  }
  fmt::print("{} {} from {}\n", dry_run ? "would remove" : "removed",
             counted(reasons.size(), "file"), folder.string());
  return ExitStatus::clean;
}

}  // namespace warpdiff::detail::tools
