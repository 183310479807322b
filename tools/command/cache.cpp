#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "core/model/options.hpp"
#include "core/model/serial.hpp"
#include "core/os/interruption.hpp"
#include "tools/command/build.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;
using FileClock = fs::file_time_type::clock;

constexpr std::chrono::days idle_lifetime(30);
/// Each entry has a lock file, whose modification time is the time of the entry's last use.
constexpr const char* lock_name = "lock";

fs::path preferred_folder() {
  if (const fs::path caches = environment("XDG_CACHE_HOME"); !caches.empty()) {
    return caches / "warpdiff";
  }
  if (const fs::path home = environment("HOME"); ::access(home.c_str(), W_OK) == 0) {
    return home / ".cache/warpdiff";
  }
  return fs::temp_directory_path() / fmt::format("warpdiff-cache-{}", ::geteuid());
}

void remove_idle_entries(const fs::path& cache) {
  for (const fs::directory_entry& entry : fs::directory_iterator(cache)) {
    std::error_code error;
    const fs::file_time_type used = fs::last_write_time(entry.path() / lock_name, error);
    if (!error && FileClock::now() - used > idle_lifetime) {
      fs::remove_all(entry.path(), error);
    }
  }
}

/// A hash of the files' names and contents.
std::string fingerprint(const std::vector<std::string>& paths) {
  Writer all;
  for (const std::string& path : paths) {
    all(path);
    std::error_code ignored;
    all(fs::is_regular_file(path, ignored) ? checksum(bytes_of(read_text(path))) : 0);
  }
  return fmt::format("{:016x}", checksum(all.view()));
}

/// Whether a manifest's files are unchanged. A manifest has a path on each line, and their
/// fingerprint on the last.
bool is_up_to_date(const fs::path& manifest) {
  if (!fs::exists(manifest)) {
    return false;
  }
  const std::vector<std::string> lines = split_lines(read_text(manifest));
  return !lines.empty() && lines.back() == fingerprint({lines.begin(), lines.end() - 1});
}

bool was_written_since(const std::string& path, fs::file_time_type start) {
  std::error_code error;
  const fs::file_time_type written = fs::last_write_time(path, error);
  return !error && start <= written && written <= FileClock::now();
}

}  // namespace

fs::path cache_folder() {
  fs::path folder = fs::absolute(preferred_folder());
  std::error_code error;
  fs::create_directories(folder, error);
  // Programs are run from the cache, so the folder must belong to this user.
  struct stat status {};
  if (error || ::stat(folder.c_str(), &status) != 0 || status.st_uid != ::geteuid()) {
    throw Error(fmt::format("cannot keep builds in {}: {}; set XDG_CACHE_HOME to another folder",
                            folder.string(), error ? error.message() : "it is another user's"));
  }
  return folder;
}

CacheEntry lock_cache_entry(std::string_view key) {
  fs::path folder = cache_folder() / fmt::format("{:016x}", checksum(bytes_of(key)));
  if (fs::create_directory(folder)) {
    remove_idle_entries(folder.parent_path());
  }
  const fs::path path = folder / lock_name;
  FileDescriptor lock(
      check_system(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), path.c_str()));
  fs::last_write_time(path, FileClock::now());
  check_system(TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_EX)), "flock");
  return {std::move(folder), std::move(lock)};
}

void run_if_changed(const fs::path& folder, const std::function<StepFiles()>& step) {
  const fs::path manifest = folder / "manifest";
  if (is_up_to_date(manifest)) {
    return;
  }
  fs::remove(manifest);
  fs::create_directories(folder);
  const fs::file_time_type start = FileClock::now();
  StepFiles files;
  try {
    throw_if_interrupted();
    files = step();
    throw_if_interrupted();
  } catch (...) {
    fs::remove_all(folder);
    throw;
  }

  std::vector<std::string> paths(files.inputs.begin(), files.inputs.end());
  paths.insert(paths.end(), files.outputs.begin(), files.outputs.end());
  const std::string text = fmt::format("{}\n{}\n", fmt::join(paths, "\n"), fingerprint(paths));
  // The step may have read the old contents of an input that changed meanwhile. Such a result is
  // not cached.
  if (std::ranges::none_of(files.inputs,
                           [&](const auto& path) { return was_written_since(path, start); })) {
    write_text(manifest, text);
  }
}

}  // namespace warpdiff::detail::tools
