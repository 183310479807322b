#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/explore/case.hpp"

// A test's failing cases, as docs/exploring.md describes the file. Reading and saving throw Error.

namespace warpdiff::detail {

/// An empty `folder` means the one beside this program.
std::filesystem::path saved_cases_path(const std::string& folder, const std::string& test_name);

/// The newest first. None if there is no such file.
std::vector<Case> read_saved_cases(const std::filesystem::path& path);
/// Adds a case unless it is there already, and keeps all else in the file.
void save_case(const std::filesystem::path& path, const Case& failing);

}  // namespace warpdiff::detail
