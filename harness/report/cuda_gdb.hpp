#pragma once

#include <string>

#include "core/findings/report_data.hpp"

namespace warpdiff::detail {

/// Whether a finding fails its launch, and tells of something that the GPU did.
bool is_gpu_finding(const Diagnostic& finding);

/// The name of the script, in Options::save_dir, that opens such a launch in cuda-gdb.
std::string cuda_gdb_script(const LaunchInfo& launch);

/// Saves the launch of the report's first GPU finding, and opens it. Empty if there is none.
std::string cuda_gdb_command(const ReportData& data, const std::string& test_name);

}  // namespace warpdiff::detail
