#include "usage.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>

namespace usage {
namespace {

namespace fs = std::filesystem;

/// A line of the process's status, such as "VmRSS:".
long megabytes_in(const fs::path& process, const std::string& key) {
  std::ifstream status(process / "status");
  for (std::string word; status >> word;) {
    if (long kilobytes = 0; word == key && status >> kilobytes) {
      return kilobytes / 1024;
    }
  }
  throw std::runtime_error(process.string() + "/status has no " + key);
}

long entries_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), {});
}

long lines_in(const fs::path& path) {
  std::ifstream file(path);
  return std::count(std::istreambuf_iterator<char>(file), {}, '\n');
}

/// The fields after the name in a process's `stat` file. Empty if the process is gone.
std::vector<std::string> stat_of(const fs::path& process) {
  std::string line;
  std::getline(std::ifstream(process / "stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  return {std::istream_iterator<std::string>(fields), {}};
}

}  // namespace

Holdings of(pid_t process) {
  const fs::path folder = "/proc/" + std::to_string(process);
  return {megabytes_in(folder, "VmRSS:"), entries_in(folder / "fd"), entries_in(folder / "task"),
          lines_in(folder / "maps")};
}

std::vector<pid_t> children() {
  constexpr std::size_t parent_field = 1;
  constexpr std::size_t start_time_field = 19;
  std::map<pid_t, long> start_times;
  std::vector<pid_t> found;
  for (const fs::path process : fs::directory_iterator("/proc")) {
    const std::string name = process.filename();
    const bool is_process = name.find_first_not_of("0123456789") == std::string::npos;
    const auto fields = is_process ? stat_of(process) : std::vector<std::string>();
    if (fields.size() > start_time_field && std::stoi(fields[parent_field]) == ::getpid()) {
      found.push_back(std::stoi(name));
      start_times[found.back()] = std::stol(fields[start_time_field]);
    }
  }
  std::sort(found.begin(), found.end(), [&](pid_t first, pid_t second) {
    return std::pair(start_times[first], first) < std::pair(start_times[second], second);
  });
  return found;
}

Peak::Peak()
    : is_kept_(std::ofstream("/proc/self/clear_refs") << "5" << std::flush),
      start_(megabytes_in("/proc/self", "VmRSS:")) {}

long Peak::megabytes() const {
  return is_kept_ ? megabytes_in("/proc/self", "VmHWM:") - start_ : -1;
}

}  // namespace usage
