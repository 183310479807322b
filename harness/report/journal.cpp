#include "harness/report/journal.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <warpdiff/detail/current_test.hpp>
#include "core/model/options.hpp"
#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail::harness {
namespace {

namespace fs = std::filesystem;

/// One test's file in WARPDIFF_REPORT_DIR. Its name has a random part, so that processes on other
/// machines or in containers can share the folder.
class RecordFile {
 public:
  RecordFile(const std::filesystem::path& folder, std::string_view test_name);

  /// Replaces the file. On failure, warns once on stderr and leaves an empty marker file, which
  /// fits even on a full disk. The marker makes the run inconclusive until a later write succeeds.
  void replace(const std::string& json);
  void remove() const;

 private:
  std::filesystem::path path_;
  std::filesystem::path loss_marker_;
  bool has_failed_ = false;
};

RecordFile::RecordFile(const fs::path& folder, std::string_view test_name) {
  // A test may change its working folder, or remove it.
  std::error_code error;
  const fs::path whole = fs::absolute(folder, error);
  std::random_device random;
  const std::string stem =
      fmt::format("{}-{}-{:08x}{:08x}", file_name_for(test_name), ::getpid(), random(), random());
  path_ = (error ? folder : whole) / (stem + ".json");
  loss_marker_ = path_.parent_path() / (stem + "-could-not-be-written.json");
}

void RecordFile::replace(const std::string& json) {
  try {
    fs::create_directories(path_.parent_path());
    replace_file(path_, Bytes(json.begin(), json.end()));
    fs::remove(loss_marker_);
  } catch (const std::system_error& error) {
    const std::ofstream marker(loss_marker_);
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
  fs::remove(loss_marker_, ignored);
}

using Clock = std::chrono::steady_clock;

thread_local std::vector<Report>* diverted_reports = nullptr;

std::string report_folder() {
  return environment("WARPDIFF_REPORT_DIR");
}

class Journal {
 public:
  void begin_test(const std::string& name, SourcePlace place) {
    const std::scoped_lock lock(mutex_);
    start_record({.test = name, .place = std::move(place), .state = TestState::running});
  }

  void end_test(TestState state) {
    const std::scoped_lock lock(mutex_);
    record_.state = state;
    start_record({});
  }

  void add(const ReportData& data) {
    const std::scoped_lock lock(mutex_);
    if (folder_ != report_folder()) {
      start_record({.test = record_.test, .place = record_.place, .state = record_.state});
    }
    // The file is written at once, so that a crash loses no finding.
    if (add_report(record_, data) || is_exiting_) {
      save();
    }
  }

  void finish() {
    const std::scoped_lock lock(mutex_);
    is_exiting_ = true;
    save();
  }

  std::string test_name() {
    const std::scoped_lock lock(mutex_);
    return record_.test;
  }

 private:
  /// Closes the previous record, and starts this one in the folder that WARPDIFF_REPORT_DIR names
  /// now.
  void start_record(TestRecord record) {
    if (record_.reports != 0) {
      save();
    } else if (file_) {
      file_->remove();
    }
    record_ = std::move(record);
    record_.report.program = program_invocation_name;
    folder_ = report_folder();
    file_.reset();
    start_ = Clock::now();
    // If the process dies before the test's first report, this file says so.
    save();
  }

  void save() {
    if (folder_.empty() || (record_.reports == 0 && record_.state != TestState::running)) {
      return;
    }
    record_.seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    if (!file_) {
      file_.emplace(folder_, name_of(record_));
    }
    file_->replace(render_json(record_));
  }

  std::mutex mutex_;
  TestRecord record_;
  Clock::time_point start_ = Clock::now();
  std::string folder_;
  /// Created when the record is first saved.
  std::optional<RecordFile> file_;
  bool is_exiting_ = false;
};

/// Never destroyed, since a report may be published while the program exits.
Journal& journal() {
  static Journal* current = [] {
    // A child must not write its parent's file.
    ::pthread_atfork(nullptr, nullptr, [] { current = new Journal; });
    static_cast<void>(std::atexit(finish_journal));
    return new Journal;
  }();
  return *current;
}

}  // namespace

void publish(const Report& report) {
  if (diverted_reports != nullptr) {
    diverted_reports->push_back(report);
  } else if (!report_folder().empty()) {
    journal().add(report.detail_data());
  }
}

std::string current_test_name() {
  return journal().test_name();
}

void finish_journal() {
  journal().finish();
}

bool reports_are_diverted() {
  return diverted_reports != nullptr;
}

ReportDiversion::ReportDiversion(std::vector<Report>& into)
    : outer_(std::exchange(diverted_reports, &into)) {}

ReportDiversion::~ReportDiversion() {
  diverted_reports = outer_;
}

}  // namespace warpdiff::detail::harness

// Declared in <warpdiff/detail/current_test.hpp>.
namespace warpdiff::detail {

using namespace harness;

void begin_test(const std::string& name, const std::string& file, int line) {
  journal().begin_test(name, {.file = file, .line = line});
}

void end_test(bool failed) {
  journal().end_test(failed ? TestState::failed : TestState::passed);
}

std::string failure_text(const Report& report, bool only_printed) {
  // An exploration diverts reports and keeps this text in a finding, where colour codes would be
  // noise.
  const bool may_colour = only_printed && diverted_reports == nullptr;
  return render_text(report.detail_data(), current_test_name(),
                     may_colour ? colour_for(stdout) : Colour::off);
}

}  // namespace warpdiff::detail
