#include "harness/report/cuda_gdb.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "harness/report/phrases.hpp"

namespace warpdiff::detail {

bool is_gpu_finding(const Diagnostic& finding) {
  if (finding.severity != Severity::error && finding.kind != Kind::timeout) {
    return false;
  }
  const bool is_difference = finding.kind == Kind::output_mismatch ||
                             finding.kind == Kind::error_mismatch ||
                             finding.kind == Kind::gpu_nondeterminism;
  return is_difference ? finding.cause != Cause::host_branch : !finding.consequences.empty();
}

std::string cuda_gdb_script(const LaunchInfo& launch) {
  constexpr std::size_t longest_name = 100;
  std::string name = launch.kernel.substr(0, longest_name);
  std::ranges::replace_if(
      name, [](unsigned char character) { return std::isalnum(character) == 0; }, '_');
  const dim3 grid = launch.shape.grid;
  const dim3 block = launch.shape.block;
  return fmt::format("{}-{}x{}x{}-{}x{}x{}.gdb", name, grid.x, grid.y, grid.z, block.x, block.y,
                     block.z);
}

std::string cuda_gdb_command(const ReportData& data, const std::string& test_name) {
  const auto finding = std::ranges::find_if(data.findings, is_gpu_finding);
  const LaunchInfo* launch = finding == data.findings.end() ? nullptr : launch_of(*finding, data);
  if (launch == nullptr || data.gpu.source == GpuSource::none) {
    return {};
  }
  return fmt::format("WARPDIFF_SAVE_DIR=warpdiff-saved {}; cuda-gdb -x warpdiff-saved/{}",
                     replay_command(data, test_name), cuda_gdb_script(*launch));
}

}  // namespace warpdiff::detail
