#include "harness/report/record_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <system_error>
#include <utility>

#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "core/os/whole_files.hpp"
#include "harness/report/escaping.hpp"

namespace warpdiff::detail {

namespace fs = std::filesystem;

RecordFile::RecordFile(const fs::path& folder, std::string_view test_name) {
  // A test may change its working folder, or remove it.
  std::error_code error;
  const fs::path whole = fs::absolute(folder, error);
  std::random_device random;
  const std::string stem =
      fmt::format("{}-{}-{:08x}{:08x}", file_name_for(test_name), ::getpid(), random(), random());
  path_ = (error ? folder : whole) / (stem + ".json");
  sign_of_loss_ = path_.parent_path() / (stem + "-could-not-be-written.json");
}

void RecordFile::replace(const std::string& json) {
  try {
    fs::create_directories(path_.parent_path());
    replace_file(path_, Bytes(json.begin(), json.end()));
    fs::remove(sign_of_loss_);
  } catch (const std::system_error& error) {
    const std::ofstream sign(sign_of_loss_);
    if (!std::exchange(has_failed_, true)) {
      print_to_stderr(
          fmt::format("warpdiff: cannot write a report into WARPDIFF_REPORT_DIR ({}): {}\n",
                      printable(path_.parent_path().string()), error.code().message()));
    }
  }
}

void RecordFile::remove() const {
  std::error_code ignored;
  fs::remove(path_, ignored);
  fs::remove(sign_of_loss_, ignored);
}

}  // namespace warpdiff::detail
