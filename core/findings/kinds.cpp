#include <warpdiff/finding.hpp>

#include <algorithm>
#include <array>
#include <ostream>
#include <string_view>

#include "core/findings/kinds.hpp"
#include "core/findings/report_data.hpp"

namespace warpdiff {
namespace {

constexpr auto kind_names = std::to_array<std::string_view>({
    "out_of_bounds",
    "misaligned",
    "invalid_pointer",
    "uninitialized_read",
    "data_race",
    "barrier_divergence",
    "warp_mask",
    "deadlock",
    "timeout",
    "invalid_launch",
    "assertion",
    "stack_overflow",
    "undefined_arithmetic",
    "restrict_alias",
    "layout_mismatch",
    "output_mismatch",
    "error_mismatch",
    "gpu_nondeterminism",
    "unsupported",
    "unwritten_output",
    "gpu_unavailable",
    "unusable_recording",
    "invalid_copy",
    "invalid_free",
    "leak",
    "unchecked_error",
    "not_checked",
});
static_assert(kind_names.size() == static_cast<std::size_t>(Kind::not_checked) + 1);

constexpr auto cause_names = std::to_array<std::string_view>({"",
                                                              "atomic_order",
                                                              "clock",
                                                              "double_free",
                                                              "exception",
                                                              "expectation",
                                                              "fast_math",
                                                              "flush_to_zero",
                                                              "fma_contraction",
                                                              "host_branch",
                                                              "host_dereference",
                                                              "integer_overflow",
                                                              "math_library",
                                                              "optimization",
                                                              "overlap",
                                                              "reference",
                                                              "rounding",
                                                              "uninitialized_pointer",
                                                              "unknown",
                                                              "wrong_direction",
                                                              "compilers"});
static_assert(cause_names.size() == static_cast<std::size_t>(detail::Cause::compilers) + 1);

template <class Enum, std::size_t Count>
std::string name_of(Enum value, const std::array<std::string_view, Count>& names) {
  return std::string(names.at(static_cast<std::size_t>(value)));
}

}  // namespace

std::string to_string(Kind kind) {
  return name_of(kind, kind_names);
}

std::string to_string(Severity severity) {
  return name_of(severity, std::to_array<std::string_view>({"error", "warning", "note"}));
}

std::string to_string(Verdict verdict) {
  return name_of(verdict, std::to_array<std::string_view>({"clean", "bug", "inconclusive"}));
}

std::string to_string(Operation operation) {
  return name_of(operation, std::to_array<std::string_view>(
                                {"read", "write", "atomic", "wait", "execute", "call"}));
}

std::ostream& operator<<(std::ostream& stream, Kind kind) {
  return stream << to_string(kind);
}

std::ostream& operator<<(std::ostream& stream, Severity severity) {
  return stream << to_string(severity);
}

std::ostream& operator<<(std::ostream& stream, Verdict verdict) {
  return stream << to_string(verdict);
}

namespace detail::inline core {

std::string to_string(Cause cause) {
  return name_of(cause, cause_names);
}

std::optional<Cause> cause_named(std::string_view name) {
  const auto* found = std::ranges::find(cause_names, name);
  return found != cause_names.end() ? std::optional(static_cast<Cause>(found - cause_names.begin()))
                                    : std::nullopt;
}

std::optional<Kind> kind_named(std::string name) {
  std::ranges::replace(name, '-', '_');
  const auto* found = std::ranges::find(kind_names, name);
  if (found == kind_names.end()) {
    return std::nullopt;
  }
  return static_cast<Kind>(found - kind_names.begin());
}

bool is_inconclusive(Kind kind) {
  return kind == Kind::timeout || kind == Kind::unsupported || kind == Kind::gpu_unavailable ||
         kind == Kind::unusable_recording || kind == Kind::not_checked;
}

Verdict verdict_of(const std::vector<Diagnostic>& findings) {
  Verdict verdict = Verdict::clean;
  for (const Diagnostic& finding : findings) {
    if (finding.severity == Severity::error) {
      return Verdict::bug;
    }
    if (finding.severity == Severity::warning && is_inconclusive(finding.kind)) {
      verdict = Verdict::inconclusive;
    }
  }
  return verdict;
}

Verdict worse_of(Verdict first, Verdict second) {
  return first == Verdict::clean || second == Verdict::bug ? second : first;
}

const LaunchInfo* launch_of(const Diagnostic& finding, const ReportData& data) {
  return finding.launch < data.launches.size() ? &data.launches[finding.launch] : nullptr;
}

std::string kernel_of(const Diagnostic& finding, const ReportData& data) {
  const LaunchInfo* launch = launch_of(finding, data);
  return launch != nullptr ? launch->kernel : "";
}

ExecutorCounts& ExecutorCounts::operator+=(const ExecutorCounts& other) {
  source += other.source;
  ptx += other.ptx;
  second_opinions += other.second_opinions;
  gpu_equals_ptx += other.gpu_equals_ptx;
  return *this;
}

std::string to_string(GpuSource source) {
  return name_of(source, std::to_array<std::string_view>({"none", "live", "recorded"}));
}

}  // namespace detail::inline core

}  // namespace warpdiff
