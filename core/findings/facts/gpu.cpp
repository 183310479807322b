#include "core/findings/facts/gpu.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/model/options.hpp"

namespace warpdiff::detail::inline core::fact {
namespace {

constexpr const char* look_for_nvcc_code =
    "look for code that only nvcc compiles, such as inline PTX or a branch under `#ifndef "
    "WARPDIFF_EMULATOR`";

std::string target_of(const GpuBadAccess& bad) {
  using Base = GpuBadAccess::Base;
  if (bad.base == Base::unknown || bad.base == Base::null) {
    if (bad.is_misaligned) {
      return "at a misaligned address";
    }
    if (bad.base == Base::unknown) {
      return "through a pointer to none of the launch's memory";
    }
    return bad.offset == 0 ? "through a null pointer"
                           : fmt::format("through a null pointer plus {} bytes", bad.offset);
  }
  const char* space = bad.base == Base::shared_variable ? "shared " : "";
  const std::string memory = bad.base == Base::stack_frame
                                 ? "a stack frame"
                                 : fmt::format("{}`{}`", space, bad.access.memory);
  if (bad.is_misaligned) {
    return fmt::format("at byte {} of {}, which is misaligned", bad.offset, memory);
  }
  if (bad.element_bytes == 0) {
    return fmt::format("at byte {} of {}, which has {}", bad.offset, memory,
                       counted(bad.memory_bytes, "byte"));
  }
  return fmt::format("at element {} of {}, which has {}", bad.access.element.value_or(0), memory,
                     counted(bad.memory_bytes / bad.element_bytes, "element"));
}

}  // namespace

std::string WhichGpu::phrase() const {
  return fmt::format("on the GPU ({}, {})", name, is_live ? "live" : "recorded");
}

Words NoGpu::words() const {
  const std::string text = fmt::to_string(fmt::join(reasons, "; "));
  switch (why) {
    case Why::launch_not_run:
      return {"the kernel was not run"};
    case Why::turned_off:
      return {"WARPDIFF_GPU is off"};
    case Why::required:
      return {.message = fmt::format("WARPDIFF_GPU is {}, but {}", to_string(mode), text),
              .help = "run on a machine with a GPU, or set WARPDIFF_GPU to auto, replay or off"};
    case Why::too_old:
      return {.message = fmt::format("the {} is sm_{}, and the test was built for sm_{} {}", text,
                                     gpu_architecture, oldest_built_architecture,
                                     oldest_built_architecture > gpu_architecture
                                         ? "and newer"
                                         : "with features that later GPUs lack"),
              .help = fmt::format("give warpdiff_add_test `ARCHITECTURES {}`", gpu_architecture)};
    case Why::unusable_recording:
      return {text, {}, "run the test once on a machine with a GPU, with WARPDIFF_GPU=record"};
    case Why::holds_addresses:
      return {
          "the launch is given the address of a device function or variable, or one from a "
          "kernel's malloc or new, which would be "
          "another on a GPU, so only the emulator ran it"};
    case Why::needs_heap:
      return {
          "the launch uses a device heap that has been resized or whose blocks outlive launches, "
          "so only the emulator checked it"};
    case Why::cannot_record:
      return {text, {}, "name a folder that can be written in WARPDIFF_RECORDINGS"};
    default:
      return {text};
  }
}

Words NotEmulated::words() const {
  switch (why) {
    case Why::not_compiled:
      return {.message = "the function is not a __global__ one that warpdiff compiled",
              .help = "list the kernel's .cu file among warpdiff_add_test's SOURCES"};
    case Why::not_described:
      return {fmt::format("the compile step has no description of `{}`", text)};
    case Why::grid_too_large:
      return {.message = fmt::format("a grid of {} blocks is more than the emulator runs", blocks),
              .help = "test with a smaller launch"};
    case Why::needs_ptx:
      return {.message = "this launch can run only from PTX, and the source executor was asked for",
              .help = "leave WARPDIFF_EXECUTOR and Options::executor at their default"};
    case Why::launch_stopped_at_allowed_finding:
      return {"a finding that was allowed kept the emulator from finishing the launch"};
    case Why::threads_stopped_at_allowed_finding:
      return {
          "threads stopped at a finding that was allowed, and what they would have done next was "
          "not checked"};
    default:
      return {text};
  }
}

Words LaunchSaved::words() const {
  if (error) {
    return {"its inputs and outputs could not be saved: " + *error};
  }
  std::string sentence = "its inputs and outputs are saved in " + folder;
  for (const std::string& name : too_large) {
    sentence += fmt::format("; not `{}`, which is over 1 GiB", name);
  }
  return {sentence};
}

Words GpuLaunchFailed::words() const {
  const std::string message =
      status == Status::timed_out
          ? gpu.phrase() + ", the launch did not end in time, and was killed"
          : fmt::format("{}, the launch failed with {} ({})", gpu.phrase(), error_name, error_code);
  if (may_follow_suppressed) {
    return {message + ", so no output was compared",
            {"a finding that was allowed may account for the failure"}};
  }
  return {message, {"the emulator found nothing to account for that"}, look_for_nvcc_code};
}

Words GpuCompleted::words() const {
  const char* ending = emulator_hung
                           ? "ended: it is faster, and nvcc may delete a loop that has no effect"
                           : "raised no error";
  return {fmt::format("{}, the launch {}", gpu.phrase(), ending)};
}

Words NoFaultInEmulator::words() const {
  return {"the emulator met no such fault"};
}

Words GuardOverwritten::words() const {
  return {fmt::format("{}, {} outside `{}` changed, the nearest in element {}", gpu.phrase(),
                      counted(changed_bytes, "byte"), memory, nearest_element),
          {"the hardware raised no error, and the emulator made no such write"},
          "look for code that only nvcc compiles"};
}

Words GpuBadAccess::words() const {
  return {
      .message = fmt::format("{}, {} of {} {}, by {}", gpu.phrase(), to_string(access.operation),
                             counted(bytes, "byte"), target_of(*this), performer_at_line(access)),
      .help = look_for_nvcc_code};
}

Words GpuTrap::words() const {
  return {
      fmt::format("{}, {} trapped or failed an assert", gpu.phrase(), performer_at_line(access))};
}

Words MoreGpuThreads::words() const {
  return {"and " + counted(count, "more thread")};
}

Words InstrumentedRunFailed::words() const {
  return {gpu.phrase() +
          ", addresses were not checked, because the instrumented kernel could not run: " + reason};
}

Words InstrumentedRunDiffers::words() const {
  return {fmt::format(
      "{}, the instrumented kernel left other values in `{}` than the original, so it may have "
      "checked other addresses",
      gpu.phrase(), memory)};
}

Words UncheckedInstructions::words() const {
  return {fmt::format("on the GPU, the addresses of {} were not checked, first `{}`{}",
                      counted(count, "instruction"), first_opcode, at_line(first_place))};
}

Words DelayedRuns::words() const {
  const std::string all = counted(runs, "shaken run");
  if (deviant_runs != 0) {
    return {fmt::format("reproduced on the GPU in {} of {}: {}", deviant_runs, all,
                        example.empty() ? "a thread faulted" : example)};
  }
  return {showed_without_delays ? "the GPU's result was the same in " + all
                                : fmt::format("latent: not seen in {} on the GPU", all)};
}

}  // namespace warpdiff::detail::inline core::fact
