#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <warpdiff/finding.hpp>
#include <warpdiff/options.hpp>

#include "core/findings/fact.hpp"
#include "core/findings/phrases.hpp"
#include "core/model/job.hpp"

// Facts about a launch as a whole, and about how it went on the GPU.

namespace warpdiff::detail::inline core::fact {

/// The GPU that a fact is about.
struct WhichGpu {
  std::string name;
  bool is_live = false;

  /// For example, "on the GPU (NVIDIA H100, live)".
  [[nodiscard]] std::string phrase() const;
};

/// Why no GPU was compared, or why its result was not recorded.
struct NoGpu {
  enum class Why {
    launch_not_run,
    turned_off,
    /// There is no GPU and no recording, and Options::gpu requires neither.
    none_found,
    /// `mode` requires a live GPU.
    required,
    too_old,
    run_failed,
    unusable_recording,
    cannot_record,
    /// The launch's memory holds addresses that mean something only to the PTX executor.
    holds_addresses,
    /// The launch needs the heap as the program has filled or sized it.
    needs_heap,
  };

  Why why{};
  /// The device layer's own explanations. For `too_old`, the GPU's name.
  std::vector<std::string> reasons;
  GpuMode mode{};
  int gpu_architecture = 0;
  int oldest_built_architecture = 0;

  /// The message is also the text of GpuSummary::absence.
  [[nodiscard]] Words words() const;
  /// Only a failed run has a subject. The other reasons may name a launch's own recording, which
  /// would keep the findings of different launches from being merged.
  [[nodiscard]] std::string subject() const {
    return why == Why::run_failed ? reasons.front() : "";
  }
};

/// The emulator did not run the launch, or did not run all of it.
struct NotEmulated {
  enum class Why {
    not_compiled,
    not_described,
    refused_by_compile_step,
    grid_too_large,
    /// Options::executor asks for the source, and only the PTX can run.
    needs_ptx,
    launch_stopped_at_allowed_finding,
    threads_stopped_at_allowed_finding,
  };

  Why why{};
  /// The kernel's name for `not_described`, and Kernel::problem for `refused_by_compile_step`.
  std::string text;
  std::uint64_t blocks = 0;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(why)) + text; }
};

/// Where Options::save_dir holds the launch's memory.
struct LaunchSaved {
  std::string folder;
  /// The regions that were left out for their size.
  std::vector<std::string> too_large;
  std::optional<std::string> error;

  [[nodiscard]] Words words() const;
};

struct GpuLaunchFailed {
  WhichGpu gpu;
  Status status{};
  std::string error_name;
  int error_code = 0;
  /// A finding that the user suppressed may have caused the failure.
  bool may_follow_suppressed = false;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return error_name; }
};

/// The launch completed on the GPU, although it faulted or hung in the emulator.
struct GpuCompleted {
  WhichGpu gpu;
  bool emulator_hung = false;

  [[nodiscard]] Words words() const;
};

struct NoFaultInEmulator {
  [[nodiscard]] Words words() const;
};

/// The kernel changed the guard bytes around a buffer on the GPU.
struct GuardOverwritten {
  WhichGpu gpu;
  std::string memory;
  std::uint64_t changed_bytes = 0;
  std::int64_t nearest_element = 0;

  [[nodiscard]] Words words() const;
};

/// An out-of-bounds, misaligned or wild access that the instrumented kernel caught on the GPU.
struct GpuBadAccess {
  /// What the address was derived from.
  enum class Base { unknown, null, stack_frame, shared_variable, global_memory };

  WhichGpu gpu;
  /// The lowest thread that made the access, with its place, memory and element.
  Access access;
  std::size_t bytes = 0;
  bool is_misaligned = false;
  Base base{};
  /// In bytes from the base.
  std::int64_t offset = 0;
  std::size_t memory_bytes = 0;
  /// 0 if only the emulator knows the memory's element type.
  std::size_t element_bytes = 0;

  [[nodiscard]] Words words() const;
};

/// A thread trapped or failed an assert on the GPU.
struct GpuTrap {
  WhichGpu gpu;
  Access access;

  [[nodiscard]] Words words() const;
};

/// How many threads made a bad access on the GPU, besides the thread that the finding names.
struct MoreGpuThreads {
  std::uint64_t count = 0;

  [[nodiscard]] Words words() const;
};

struct InstrumentedRunFailed {
  WhichGpu gpu;
  std::string reason;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return reason; }
};

/// The instrumented kernel left other values in a buffer than the uninstrumented kernel did.
struct InstrumentedRunDiffers {
  WhichGpu gpu;
  std::string memory;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return memory; }
};

/// Instructions that may access memory, and that could not be instrumented.
struct UncheckedInstructions {
  std::size_t count = 0;
  std::string first_opcode;
  SourcePlace first_place;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return first_opcode + short_place(first_place); }
};

/// What runs with injected delays showed of a race or an uninitialised read.
struct DelayedRuns {
  int runs = 0;
  int deviant_runs = 0;
  /// The GPU's output differed from the emulator's even without delays.
  bool showed_without_delays = false;
  /// The first deviation, such as "out[3] was 7 in place of 9". Empty if a thread faulted instead.
  std::string example;

  [[nodiscard]] Words words() const;
};

}  // namespace warpdiff::detail::inline core::fact
