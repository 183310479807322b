#pragma once

#include <string>
#include "core/findings/phrases.hpp"
#include "core/findings/report_data.hpp"

// The words that the formats share. None of it is escaped yet.

namespace warpdiff::detail {

/// "data-race".
std::string dashed(Kind kind);
/// "error[data-race]".
std::string label_of(const Diagnostic& finding);
/// "tile[255]", as far as it is known.
std::string element_of(const Access& access);
std::string trimmed_source(const SourcePlace& place);
/// Its details, cause and consequences, a sentence each.
std::vector<std::string> further_lines(const Finding& finding);

std::string launch_line(const LaunchInfo& launch);
std::string gpu_line(const GpuSummary& gpu);
std::string exploration_line(const ExplorationSummary& exploration);
/// `test_name` is the GoogleTest test to name, or empty.
std::string replay_command(const ReportData& data, const std::string& test_name);

/// Whether a finding fails its launch, and tells of something that the GPU did.
bool is_gpu_finding(const Diagnostic& finding);

/// The name of the script, in Options::save_dir, that opens such a launch in cuda-gdb.
std::string cuda_gdb_script(const LaunchInfo& launch);

/// Saves the launch of the report's first GPU finding, and opens it. Empty if there is none.
std::string cuda_gdb_command(const ReportData& data, const std::string& test_name);

}  // namespace warpdiff::detail
