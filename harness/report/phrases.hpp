#pragma once

#include <span>
#include <string>
#include "core/findings/phrases.hpp"
#include "core/findings/report_data.hpp"

// The phrases that all formats share. Each format escapes them in its own way.

namespace warpdiff::detail::harness {

/// "data-race".
std::string dashed(Kind kind);
/// "error[data-race]".
std::string label_of(const Diagnostic& finding);
/// "tile[255]", or "tile" if the element is unknown.
std::string element_of(const Access& access);
std::string trimmed_source(const SourcePlace& place);
/// A finding's details, cause and consequences, as one line each.
std::vector<std::string> further_lines(const Finding& finding);

std::string launch_line(const LaunchInfo& launch);
std::string gpu_line(const GpuSummary& gpu);
/// Which executors ran the launches. Empty if none did.
std::string executor_line(const ExecutorCounts& counts);
std::string exploration_line(const ExplorationSummary& exploration);
/// `test_name` is the GoogleTest test to name, or empty.
std::string replay_command(const ReportData& data, const std::string& test_name);

/// Whether a finding is an error or a time-out that involves what the GPU did, so that cuda-gdb
/// could help.
bool is_gpu_finding(const Diagnostic& finding);

/// The name of the script, in Options::save_dir, that opens the launch in cuda-gdb.
std::string cuda_gdb_script(const LaunchInfo& launch);

/// A shell command that saves the launch of the report's first GPU finding and opens it in
/// cuda-gdb. Empty if there is no such finding.
std::string cuda_gdb_command(const ReportData& data, const std::string& test_name);

/// What follows the verdict on its line. Empty if there was no budget.
std::string budget_remark(std::span<const KernelCoverage> coverage);
/// "scan: 3 of 40 launches and 96 of 5120 blocks; never ran scan.cu:12".
std::string coverage_line(const KernelCoverage& coverage);

}  // namespace warpdiff::detail::harness
