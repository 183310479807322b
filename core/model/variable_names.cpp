#include "core/model/variable_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include "core/os/process.hpp"

namespace warpdiff::detail::inline core {
namespace {

constexpr std::string_view variable_prefix = "WARPDIFF_";

constexpr auto users_variables = std::to_array<std::string_view>(
    {"BUDGET",   "CASE",     "EXECUTOR",      "EXPLORE_CASES", "EXPLORE_DIR", "EXPLORE_SECONDS",
     "GPU",      "KERNELS",  "MAX_LAUNCHES",  "RECORDINGS",    "REPORT_DIR",  "SAMPLE",
     "SAVE_DIR", "SCHEDULE", "SEED",          "SHAKE",         "SOURCES",     "SUPPRESSIONS",
     "TARGET",   "TIMEOUT",  "WARNINGS_FAIL", "WORKER"});

/// Those of CMake, of the command's programs, and of warpdiff's own scripts and tests.
constexpr auto other_variables = std::to_array<std::string_view>(
    {"ROOT", "DIR", "PROGRAM_RECORDINGS", "PROGRAM_REPORT", "PROGRAM_TARGET", "ALL_KERNELS",
     "BUNDLE", "CONFORMANCE_ROWS", "JOBS", "LOGS", "PROGRAM_SECONDS", "TEST_DATA_SEEDS",
     "TEST_PROGRAMS", "UPDATE_GOLDEN", "WERROR"});

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced =
          std::exchange(diagonal, row[column]) + (letter == to[column - 1] ? 0 : 1);
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string unknown_variable_warnings() {
  std::string warnings;
  for (const std::string& entry : own_environment()) {
    if (!entry.starts_with(variable_prefix)) {
      continue;
    }
    const std::string name = entry.substr(0, entry.find('=')).substr(variable_prefix.size());
    if (std::ranges::count(users_variables, name) + std::ranges::count(other_variables, name) ==
        0) {
      const std::string_view nearest = std::ranges::min(
          users_variables, {}, [&](std::string_view known) { return edit_distance(name, known); });
      warnings += fmt::format(
          "warpdiff: warning: {0}{1} is set, and means nothing; the nearest real variable is "
          "{0}{2}\n",
          variable_prefix, name, nearest);
    }
  }
  return warnings;
}

}  // namespace warpdiff::detail::inline core
