#pragma once

// The reports that a command's processes keep up to date in a folder while they run
// (harness/cudart/whole_program.cpp).

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/findings/report_data.hpp"

namespace warpdiff::detail::tools {

/// The reports in the order in which their processes first called CUDA.
std::vector<ReportData> read_process_reports(const std::filesystem::path& folder);

/// Tells of each new finding in a line, and now and then of how many launches have been checked.
class News {
 public:
  News(std::filesystem::path folder, bool has_budget)
      : folder_(std::move(folder)), has_budget_(has_budget) {}

  /// Call this each second.
  void tell();

 private:
  struct Known {
    std::filesystem::file_time_type time;
    std::uint64_t launches = 0;
  };

  std::filesystem::path folder_;
  bool has_budget_;
  int seconds_ = 0;
  std::map<std::filesystem::path, Known> files_;
  std::set<std::string> headlines_;
  std::uint64_t told_launches_ = 0;
};

}  // namespace warpdiff::detail::tools
