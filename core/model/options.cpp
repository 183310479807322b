#include "core/model/options.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <string_view>

#include <warpdiff/error.hpp>

#include "core/model/targets.hpp"

namespace warpdiff::detail::inline core {
namespace {

constexpr double usual_timeout = 30;
/// In seconds. A deadline this far off still fits a 64-bit count of nanoseconds.
constexpr double longest_timeout = 1e9;
constexpr std::string_view accepted_timeouts = "a number of seconds above 0 and at most 1e9";
constexpr std::string_view accepted_budgets = "a number of seconds up to 1e9, or 0 for no limit";

template <class Value>
struct Spelling {
  std::string_view text;
  Value value;
};

constexpr auto gpu_modes = std::to_array<Spelling<GpuMode>>({
    {"auto", GpuMode::automatic},
    {"off", GpuMode::off},
    {"require", GpuMode::require},
    {"record", GpuMode::record},
    {"replay", GpuMode::replay},
});

constexpr auto schedules = std::to_array<Spelling<Schedule>>({
    {"forward", Schedule::forward},
    {"reverse", Schedule::reverse},
    {"random", Schedule::random},
    {"preemptive", Schedule::preemptive},
});

constexpr auto executors = std::to_array<Spelling<ExecutorKind>>({
    {"auto", ExecutorKind::automatic},
    {"source", ExecutorKind::source},
    {"ptx", ExecutorKind::ptx},
});

constexpr auto switches = std::to_array<Spelling<bool>>({
    {"0", false},
    {"1", true},
    {"false", false},
    {"true", true},
    {"off", false},
    {"on", true},
});

[[noreturn]] void refuse(const char* variable, std::string_view accepted) {
  throw Error(fmt::format("warpdiff: {} is \"{}\", but must be {}", variable, environment(variable),
                          accepted));
}

template <class Value, std::size_t Count>
Value read_choice(const char* variable, const std::array<Spelling<Value>, Count>& spellings,
                  Value fallback) {
  const std::string text = environment(variable);
  if (text.empty()) {
    return fallback;
  }
  std::string accepted;
  for (const auto& spelling : spellings) {
    if (spelling.text == text) {
      return spelling.value;
    }
    accepted += accepted.empty() ? "one of " : ", ";
    accepted += spelling.text;
  }
  refuse(variable, accepted);
}

/// `accepted` tells the user which numbers fit the type and pass `is_valid`.
template <class Number>
Number read_number(const char* variable, std::string_view accepted, Number fallback,
                   bool (*is_valid)(double) = nullptr) {
  const std::string text = environment(variable);
  if (text.empty()) {
    return fallback;
  }
  Number number{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  if (parsed.ec != std::errc{} || parsed.ptr != end ||
      (is_valid != nullptr && !is_valid(static_cast<double>(number)))) {
    refuse(variable, accepted);
  }
  return number;
}

template <class Value, std::size_t Count>
std::string spell(Value value, const std::array<Spelling<Value>, Count>& spellings,
                  std::string_view member) {
  for (const auto& spelling : spellings) {
    if (spelling.value == value) {
      return std::string(spelling.text);
    }
  }
  throw Error(fmt::format("warpdiff: Options::{} is {}, which is none of its enumerators", member,
                          static_cast<int>(value)));
}

bool is_valid_timeout(double seconds) {
  return seconds > 0 && seconds <= longest_timeout;
}

bool is_valid_budget(double seconds) {
  return seconds == 0 || is_valid_timeout(seconds);
}

template <class Number>
void require_at_least(std::string_view member, Number value, Number least) {
  if (value < least) {
    throw Error(
        fmt::format("warpdiff: Options::{} is {}, but must be at least {}", member, value, least));
  }
}

void validate_target(const Target& target) {
  constexpr int oldest_architecture = 10;
  constexpr int warp_size = 32;
  require_at_least("target.architecture (major * 10 + minor)", target.architecture,
                   oldest_architecture);
  require_at_least("target.multiprocessors", target.multiprocessors, 1);
  require_at_least("target.threads_per_multiprocessor", target.threads_per_multiprocessor,
                   warp_size);
  require_at_least("target.blocks_per_multiprocessor", target.blocks_per_multiprocessor, 1);
  require_at_least("target.registers_per_block", target.registers_per_block, 1);
  require_at_least("target.max_shared_bytes", target.max_shared_bytes, std::size_t{1});
  require_at_least("target.shared_bytes_per_multiprocessor", target.shared_bytes_per_multiprocessor,
                   target.max_shared_bytes);
}

}  // namespace

void validate(const Options& options) {
  if (!is_valid_timeout(options.timeout)) {
    throw Error(fmt::format("warpdiff: Options::timeout is {}, but must be {}", options.timeout,
                            accepted_timeouts));
  }
  if (!is_valid_budget(options.explore.seconds)) {
    throw Error(fmt::format("warpdiff: Options::explore.seconds is {}, but must be {}",
                            options.explore.seconds, accepted_budgets));
  }
  require_at_least("explore.cases", options.explore.cases, std::uint64_t{1});
  require_at_least("gpu_runs", options.gpu_runs, 1);
  require_at_least("shaken_runs", options.shaken_runs, 0);
  require_at_least("workers", options.workers, 0);
  validate_target(options.target.value_or(default_target()));
}

bool limits_whole_runs(const Options& options) {
  return options.timeout != usual_timeout || !environment("WARPDIFF_TIMEOUT").empty();
}

double checking_budget() {
  return read_number("WARPDIFF_BUDGET", accepted_budgets, 0.0, is_valid_budget);
}

std::string to_string(GpuMode mode) {
  return spell(mode, gpu_modes, "gpu");
}

std::string to_string(ExecutorKind executor) {
  return spell(executor, executors, "executor");
}

std::string to_string(Schedule schedule) {
  return spell(schedule, schedules, "schedule");
}

}  // namespace warpdiff::detail::inline core

// Declared in <warpdiff/options.hpp>.
namespace warpdiff::detail {

GpuMode default_gpu_mode() {
  return read_choice("WARPDIFF_GPU", gpu_modes, GpuMode::automatic);
}

std::string default_recordings() {
  return environment("WARPDIFF_RECORDINGS");
}

std::uint64_t default_seed() {
  return read_number("WARPDIFF_SEED", "a whole number from 0 to 2^64 - 1", std::uint64_t{0});
}

double default_timeout() {
  return read_number("WARPDIFF_TIMEOUT", accepted_timeouts, usual_timeout, is_valid_timeout);
}

Schedule default_schedule() {
  return read_choice("WARPDIFF_SCHEDULE", schedules, Schedule::random);
}

ExecutorKind default_executor() {
  return read_choice("WARPDIFF_EXECUTOR", executors, ExecutorKind::automatic);
}

std::string default_suppressions() {
  return environment("WARPDIFF_SUPPRESSIONS");
}

bool default_warnings_fail() {
  return read_choice("WARPDIFF_WARNINGS_FAIL", switches, false);
}

int default_shaken_runs() {
  constexpr std::uint16_t usual_runs = 6;
  return read_number("WARPDIFF_SHAKE", "a whole number from 0 to 65535", usual_runs);
}

std::uint64_t default_max_launches() {
  return read_number("WARPDIFF_MAX_LAUNCHES", "a whole number from 0 to 2^64 - 1",
                     std::uint64_t{UINT64_MAX});
}

std::uint64_t default_sampled_blocks() {
  return read_number("WARPDIFF_SAMPLE", "a whole number of blocks, or 0 for all", std::uint64_t{0});
}

std::string default_kernels() {
  return environment("WARPDIFF_KERNELS");
}

std::string default_save_dir() {
  return environment("WARPDIFF_SAVE_DIR");
}

std::uint64_t default_explored_cases() {
  constexpr std::uint64_t usual_cases = 200;
  return read_number("WARPDIFF_EXPLORE_CASES", "a whole number from 1 to 2^64 - 1", usual_cases,
                     [](double cases) { return cases > 0; });
}

double default_explore_seconds() {
  return read_number("WARPDIFF_EXPLORE_SECONDS", accepted_budgets, 0.0, is_valid_budget);
}

std::string default_explore_folder() {
  return environment("WARPDIFF_EXPLORE_DIR");
}

std::string default_only_case() {
  return environment("WARPDIFF_CASE");
}

}  // namespace warpdiff::detail
