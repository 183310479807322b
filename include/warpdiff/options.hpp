#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <warpdiff/target.hpp>

namespace warpdiff {

/// Where the GPU's side of a launch comes from.
enum class GpuMode {
  automatic,  ///< A live GPU, else a matching recording, else the emulator alone.
  off,        ///< The emulator alone.
  require,    ///< A live GPU.
  record,     ///< A live GPU, whose outcome is stored.
  replay,     ///< A matching recording.
};

/// The order in which the emulator runs blocks and threads.
enum class Schedule {
  forward,
  reverse,
  random,      ///< Shuffled by the seed.
  preemptive,  ///< Shuffled by the seed, and threads are also switched at memory accesses.
};

/// Which form of a kernel the emulator runs.
enum class ExecutorKind {
  automatic,  ///< The source, with the PTX as a second opinion; else the PTX.
  source,     ///< The C++ source, as g++ compiled it.
  ptx,        ///< The PTX that nvcc made.
};

namespace detail {
// Each function reads its WARPDIFF_* variable, and throws Error if the value is not valid.
GpuMode default_gpu_mode();
std::string default_recordings();
std::uint64_t default_seed();
double default_timeout();
Schedule default_schedule();
std::string default_suppressions();
bool default_warnings_fail();
int default_shaken_runs();
std::uint64_t default_max_launches();
std::string default_kernels();
std::string default_save_dir();
std::uint64_t default_sampled_blocks();
std::uint64_t default_explored_cases();
double default_explore_seconds();
std::string default_explore_folder();
std::string default_only_case();
ExecutorKind default_executor();
}  // namespace detail

/// What warpdiff::explore tries.
struct ExploreOptions {
  /// WARPDIFF_EXPLORE_CASES: how many cases are drawn.
  std::uint64_t cases = detail::default_explored_cases();
  /// WARPDIFF_EXPLORE_SECONDS: no case is drawn after this long; 0 is no limit.
  double seconds = detail::default_explore_seconds();
  /// WARPDIFF_EXPLORE_DIR: where failing cases are saved. Empty means beside the test program.
  std::string folder = detail::default_explore_folder();
  /// WARPDIFF_CASE: the one case to run, as a report gives it. Empty means to explore.
  std::string only_case = detail::default_only_case();
  /// How many of the first cases GpuMode::record stores and GpuMode::replay compares.
  std::uint64_t recorded_cases = 8;
};

/// Each member's default comes from the environment variable that its comment names, if that is
/// set.
struct Options {
  /// WARPDIFF_GPU
  GpuMode gpu = detail::default_gpu_mode();
  /// WARPDIFF_RECORDINGS. Empty means the folder that warpdiff_add_test chose.
  std::string recordings = detail::default_recordings();
  /// WARPDIFF_SEED
  std::uint64_t seed = detail::default_seed();
  /// WARPDIFF_TIMEOUT: the seconds that one run of a launch may take, on either side. At its
  /// default, the emulator counts only the CPU time in which no thread ends.
  double timeout = detail::default_timeout();
  /// The GPU whose limits the emulator models. If unset, it is the live or recorded GPU, or else
  /// Target's defaults.
  std::optional<Target> target = std::nullopt;
  /// How often the GPU runs each launch, to catch results that vary.
  int gpu_runs = 3;
  /// Also run a functor's host branches, where they differ from its device branches.
  bool check_host_branches = true;
  /// WARPDIFF_SCHEDULE
  Schedule schedule = detail::default_schedule();
  /// The most TBB workers that the emulator uses; 0 is one for each core.
  int workers = 0;
  /// WARPDIFF_SUPPRESSIONS: a file of intended findings.
  std::string suppressions = detail::default_suppressions();
  /// WARPDIFF_WARNINGS_FAIL: warnings become errors.
  bool warnings_fail = detail::default_warnings_fail();
  /// WARPDIFF_SHAKE: how often the GPU runs a launch that has a race or an unset read again, with
  /// random delays, so that the bug shows.
  int shaken_runs = detail::default_shaken_runs();
  /// WARPDIFF_MAX_LAUNCHES: the most launches that one call of observe checks.
  std::uint64_t max_launches = detail::default_max_launches();
  /// WARPDIFF_KERNELS: which kernels observe checks, by name. Empty means all.
  std::string kernels = detail::default_kernels();
  /// WARPDIFF_SAVE_DIR: where a launch that fails leaves its inputs and outputs. Empty is nowhere.
  std::string save_dir = detail::default_save_dir();
  /// WARPDIFF_SAMPLE: the emulator runs only this many of a launch's blocks. 0 is all.
  std::uint64_t sampled_blocks = detail::default_sampled_blocks();
  ExploreOptions explore = {};
  /// WARPDIFF_EXECUTOR
  ExecutorKind executor = detail::default_executor();
};

}  // namespace warpdiff
