#include "harness/report/phrases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <cctype>
#include "core/findings/phrases.hpp"
#include "core/model/options.hpp"
#include "harness/report/escaping.hpp"

namespace warpdiff::detail::harness {
namespace {

std::string covered_share(const KernelCoverage& coverage) {
  return fmt::format("{} of {} launches and {} of {} blocks", coverage.checked_launches,
                     coverage.launches, coverage.checked_blocks, coverage.blocks);
}

}  // namespace

std::string dashed(Kind kind) {
  return replaced(to_string(kind), "_", "-");
}

std::string label_of(const Diagnostic& finding) {
  return fmt::format("{}[{}]", to_string(finding.severity), dashed(finding.kind));
}

std::string element_of(const Access& access) {
  return access.element ? fmt::format("{}[{}]", access.memory, *access.element) : access.memory;
}

std::string trimmed_source(const SourcePlace& place) {
  std::string text = replaced(place.text, "\t", " ");
  text.erase(text.find_last_not_of(" \r\n") + 1);
  text.erase(0, text.find_first_not_of(' '));
  return text;
}

std::vector<std::string> further_lines(const Finding& finding) {
  std::vector<std::string> lines = finding.details;
  if (!finding.cause.empty()) {
    lines.push_back("cause: " + finding.cause);
  }
  for (const Consequence& consequence : finding.consequences) {
    lines.push_back(consequence.message);
  }
  return lines;
}

std::string launch_line(const LaunchInfo& launch) {
  std::string line = fmt::format("kernel {}, grid {}, block {}", launch.kernel,
                                 coordinates(launch.shape.grid), coordinates(launch.shape.block));
  if (launch.shape.shared_bytes != 0) {
    line += fmt::format(", {} bytes of dynamic shared memory", launch.shape.shared_bytes);
  }
  return line;
}

std::string gpu_line(const GpuSummary& gpu) {
  if (gpu.source == GpuSource::none) {
    return gpu.absence.empty() ? "no GPU was compared" : "no GPU was compared: " + gpu.absence;
  }
  return fmt::format("compared with {} ({}{})", gpu.name, to_string(gpu.source),
                     gpu.driver.empty() ? "" : ", driver " + gpu.driver);
}

std::string executor_line(const ExecutorCounts& counts) {
  const std::uint64_t launches = counts.source + counts.ptx;
  if (launches == 0) {
    return {};
  }
  const auto share = [&](std::uint64_t count) {
    return count == launches ? "" : fmt::format(" in {} of {} launches", count, launches);
  };
  std::string line = counts.source == 0 ? "ran from PTX" : "ran from source" + share(counts.source);
  if (counts.source != 0 && counts.ptx != 0) {
    line += fmt::format(" and from PTX in {}", counts.ptx);
  }
  if (counts.second_opinions != 0) {
    line += ", with a second opinion from PTX" + share(counts.second_opinions);
  }
  if (counts.gpu_equals_ptx != 0) {
    line += "; the GPU's bits equal the PTX run's" + share(counts.gpu_equals_ptx);
  }
  return line;
}

std::string budget_remark(std::span<const KernelCoverage> coverage) {
  KernelCoverage all;
  for (const KernelCoverage& kernel : coverage) {
    all.launches += kernel.launches;
    all.checked_launches += kernel.checked_launches;
    all.blocks += kernel.blocks;
    all.checked_blocks += kernel.checked_blocks;
  }
  return coverage.empty() ? "" : "; the budget covered " + covered_share(all);
}

std::string coverage_line(const KernelCoverage& coverage) {
  constexpr std::size_t most_shown = 8;
  std::string line = fmt::format("{}: {}", coverage.kernel, covered_share(coverage));
  if (const auto& lines = coverage.lines_never_run; lines && !lines->empty()) {
    const std::size_t shown = std::min(lines->size(), most_shown);
    line += fmt::format("; never ran {}", fmt::join(std::span(*lines).first(shown), ", "));
    line += shown == lines->size() ? "" : fmt::format(" and {} more", lines->size() - shown);
  }
  return line;
}

std::string exploration_line(const ExplorationSummary& exploration) {
  const std::string line = "explored " + counted(exploration.cases, "case");
  return exploration.failing_case.empty() ? line
                                          : line + "; the case shown: " + exploration.failing_case;
}

std::string replay_command(const ReportData& data, const std::string& test_name) {
  std::string line = fmt::format("WARPDIFF_SEED={}", data.seed);
  if (data.exploration && !data.exploration->failing_case.empty()) {
    line += " WARPDIFF_CASE=" + shell_word(data.exploration->failing_case);
  }
  if (data.schedule != Schedule::random) {
    line += " WARPDIFF_SCHEDULE=" + core::to_string(data.schedule);
  }
  if (data.executor != ExecutorKind::automatic) {
    line += " WARPDIFF_EXECUTOR=" + core::to_string(data.executor);
  }
  if (!data.command.empty()) {
    line += " " + data.command;
  } else if (!data.program.empty()) {
    line += " " + shell_word(data.program);
  }
  if (!test_name.empty()) {
    line += " --gtest_filter=" + shell_word(test_name);
  }
  return line;
}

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
  if (launch == nullptr || data.gpu.source != GpuSource::live) {
    return {};
  }
  return fmt::format("WARPDIFF_SAVE_DIR=warpdiff-saved {}; cuda-gdb -x warpdiff-saved/{}",
                     replay_command(data, test_name), cuda_gdb_script(*launch));
}

}  // namespace warpdiff::detail::harness
