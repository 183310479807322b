#include "core/findings/facts/host.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/findings/phrases.hpp"

namespace warpdiff::detail::inline core::fact {
namespace {

std::string dead_memory(const std::optional<UnusableBuffer>& former) {
  return former ? former->words().message : "device memory that was never allocated";
}

std::string dead_subject(const std::optional<UnusableBuffer>& former) {
  return former ? allocation_line(former->name) : "";
}

std::string call_chain(const std::vector<SourcePlace>& places) {
  std::string text;
  for (const SourcePlace& place : places) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : ", called from ", base_name(place.file),
                        place.line);
  }
  return text;
}

}  // namespace

Words BadFree::words() const {
  const auto given = [&](const std::string& what, std::string help) {
    return Words{fmt::format("{} is given {}", call, what), {}, std::move(help)};
  };
  switch (reason) {
    case already_freed:
      return given(former.words().message, "free each allocation once");
    case not_from_cuda:
      return given("a pointer that CUDA did not allocate or register",
                   "memory from malloc or new goes back through free or delete");
    case device_variable:
    case harness_buffer:
      return given(fmt::format("`{}`, which is a {}", name,
                               reason == device_variable ? "device variable" : "Buffer"),
                   "free only what cudaMalloc and its kin gave");
    case not_the_start:
      return given(
          fmt::format("a pointer to element {} of `{}`, and not to its start", element, name),
          "keep the pointer that the allocation gave, and free that");
    case not_from_device_heap:
      return given("a pointer that device code did not allocate",
                   "memory from cudaMalloc goes back through cudaFree");
    case wrong_call:
      return given(fmt::format("`{}`, which is memory of another kind", name),
                   "call " + right_call);
    default:
      return {.message =
                  fmt::format("free, realloc or delete is given `{}`, which CUDA allocated", name),
              .help = "release it with cudaFree, or with cudaFreeHost if it is pinned"};
  }
}

std::string BadFree::subject() const {
  return std::to_string(reason) + call + allocation_line(name + former.name);
}

Words Leak::words() const {
  return {.message = fmt::format("`{}` is not freed: {} in {}", name, counted(bytes, "byte"),
                                 counted(allocations, "allocation")),
          .help = fmt::format("call {} when the memory is no longer needed", right_call)};
}

Words BadHostAccess::words() const {
  const char* const action = is_write ? "host code writes" : "host code reads";
  const char* const crash = "on a GPU machine the program crashes here";
  if (reason == no_buffer) {
    return {fmt::format("{} {}", action, dead_memory(former)),
            {crash},
            "free the memory after its last use"};
  }
  if (reason == device_memory) {
    return {fmt::format("{} `{}[{}]`, which is in device memory", action, name, element),
            {crash},
            "copy with cudaMemcpy, or allocate with cudaMallocManaged"};
  }
  Words overrun{.message = fmt::format("{} `{}[{}]`, outside its {}", action, name, element,
                                       counted(element_count, "element")),
                .help = "check the index against the allocation's size, which is in bytes"};
  if (reason == out_of_bounds_seen_later) {
    overrun.details = {"the line shown is the allocation's, since the store was seen only later"};
  }
  return overrun;
}

std::string BadHostAccess::subject() const {
  return (is_write ? "write" : "read") + dead_subject(former);
}

Words BadCopyOperand::words() const {
  const char* const role = is_source ? "source" : "destination";
  const auto points_to = [&](const std::string& what) {
    return Words{.message = fmt::format("the {} of {} is {}", role, call, what),
                 .help = "allocate the memory first, and free it after its last use"};
  };
  const auto wrong_side = [&](const char* stated, const std::string& truth) {
    return Words{
        .message =
            fmt::format("{} takes its {} to be on the {}, but it is {}", call, role, stated, truth),
        .help = "the destination comes first; check the order of the pointers, and the direction"};
  };
  const auto overrun = [&](const std::string& where) {
    return Words{.message = fmt::format("{} {} {} {}", call, is_source ? "reads" : "writes",
                                        counted(bytes, "byte"), where),
                 .help = "sizes are in bytes; check this one against the allocation's"};
  };
  switch (reason) {
    case pitch_too_small:
      return {.message = fmt::format("{} is given rows of {}, but its {}'s pitch is {}", call,
                                     counted(bytes, "byte"), role, pitch),
              .help = "widths and pitches are both in bytes"};
    case slice_too_small:
      return {fmt::format("{} is given slices of {}, but its {}'s ysize is {}", call,
                          counted(bytes, "row"), role, pitch)};
    case null_pointer:
      return points_to("a null pointer");
    case unmapped_host_memory:
      return points_to("memory that was never allocated");
    case no_buffer:
      return points_to(dead_memory(former));
    case is_on_host:
      return wrong_side("device", "host memory");
    case is_on_device:
      return wrong_side("host", fmt::format("`{}`, in device memory", name));
    case past_host_memory:
      return overrun("of host memory, and runs past its end");
    default:
      return overrun(fmt::format("from element {} of `{}`, which has {} ({})", element, name,
                                 counted(element_count, "element"), counted(buffer_bytes, "byte")));
  }
}

std::string BadCopyOperand::subject() const {
  return std::to_string(reason) + call + (is_source ? "source" : "") + dead_subject(former);
}

Words UnwrittenFetch::words() const {
  return {.message = fmt::format("{} fetches {} that nothing has written, first `{}[{}]`", call,
                                 counted(count, "element"), name, first_element),
          .help = "round the grid up to cover the output, or copy back only what it wrote"};
}

Words BadCall::words() const {
  switch (reason) {
    case overlapping_copy:
      return {.message = fmt::format("the two ends of {} overlap, which is undefined", call),
              .help = "copy by way of another allocation"};
    case changed_no_memory:
      return {"the call fails, and changes no memory"};
    case dead_stream:
      return {.message = call + " is given a stream that was never made, or has been destroyed",
              .help = "destroy a stream after its last use"};
    case position_past_edge:
      return {call + " is given a position and an extent that pass a pitch or a ysize"};
    case not_a_symbol:
      return {.message = call + " is given no __device__ or __constant__ variable",
              .help = "pass the variable itself, and not its address or its name in quotes"};
    case launch_in_dead_stream:
      return {"a kernel is launched in a stream that was never made, or is destroyed"};
    case null_kernel:
      return {"the kernel of a launch is a null pointer"};
    case missing_argument:
      return {"a launch lacks an argument for its kernel"};
    default:
      return {"a kernel is called like a function, with no <<<>>>"};
  }
}

namespace {

bool is_toolkit_library(const std::string& name) {
  constexpr std::array starts{"libcublas",   "libcufft", "libcurand", "libcusolver",
                              "libcusparse", "libcudnn", "libnccl",   "libnpp"};
  return std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

}  // namespace

Words BadLibraryArgument::words() const {
  return {
      .message = fmt::format("{} is given an invalid {}, and does nothing", call, argument),
      .help =
          "matrices are stored by columns, so a leading dimension is at least the number of rows"};
}

Words UnsupportedCall::words() const {
  const auto left_out = [](const std::string& what) {
    return Words{what + " is not supported, and was left out"};
  };
  switch (reason) {
    case function:
      return left_out(fmt::format("`{}`", call));
    case library:
      return {fmt::format("`{}` of {} is not supported, so what it would have written is unknown",
                          call, name)};
    case foreign_kernel:
      return left_out(fmt::format("`{}` of a function that is no known kernel", call));
    case own_runtime:
      // The user cannot rebuild one of NVIDIA's libraries.
      if (is_toolkit_library(name)) {
        return {fmt::format("{} is not supported, so its use of the GPU was refused", name)};
      }
      return {.message = fmt::format("{} has a CUDA runtime of its own, static or of another major "
                                     "version, so its use of the GPU was refused and not checked",
                                     name),
              .help =
                  "build it with warpdiff's toolkit and `-cudart shared`, as with `export "
                  "NVCC_APPEND_FLAGS=\"-cudart shared -lineinfo -g\"`"};
    case foreign_library:
      return {.message = fmt::format(
                  "host code calls into {}, whose use of the GPU warpdiff cannot see", name),
              .help =
                  "list the library among warpdiff_add_test's CUDA_TARGETS, or build it with "
                  "`-cudart shared` and run the program with `warpdiff exec`"};
    case later_tensor_map:
      return left_out("a tensor map whose type or swizzle Hopper does not have");
    case array_copy:
      return left_out("a copy to or from a cudaArray");
    case pool_statistics:
      return left_out("a memory pool's count of bytes");
    case too_many_allocations:
      return left_out("an allocation beyond those that warpdiff has room for");
    case free_of_skipped_allocation:
      return left_out("freeing what a call that was left out may have allocated");
    case use_of_skipped_allocation:
      return left_out("using what a call that was left out may have allocated");
    case const_variable:
      return left_out(fmt::format("a copy into the const `{}`", name));
    default:
      return {fmt::format(
          "the kernel reaches `{}` both by its name and through a pointer from the host", name)};
  }
}

Words UncheckedError::words() const {
  if (source == launch_left_to_caller) {
    return {"the code never asked for the launch's " + error_name};
  }
  const std::string what =
      source == rejected_launch
          ? "a launch"
          : fmt::format("{}`{}`", source == launch ? "the launch of " : "", name);
  Words unchecked{.message = fmt::format("{} failed with {} ({}), and the program never checked",
                                         what, error_name, code),
                  .help =
                      "check what each call returns, and after a launch what cudaGetLastError and "
                      "cudaDeviceSynchronize return"};
  if (was_dropped) {
    unchecked.details = {"the second call returned the error, and its result was dropped"};
  }
  return unchecked;
}

Words LaunchNotJudged::words() const {
  constexpr std::array reasons{
      "it ran only for its result", "it may depend on an earlier launch or call that was left out",
      "it may be waiting for the host or for another stream, which cannot run beside it"};
  return {fmt::format("a launch went wrong, and was not judged: {}", reasons.at(reason)),
          {first_error.wording().message}};
}

Words NotChecked::words() const {
  switch (reason) {
    case other_kernels:
      return {fmt::format("kernels other than `{}` ran unchecked", kernels)};
    case past_launch_cap:
      return {.message = fmt::format("checking stopped at the cap of {} on launches", count),
              .help = "raise WARPDIFF_MAX_LAUNCHES, or make the program launch less often"};
    case launches_after_fault:
      return {count == 1 ? "the launch after the fault was not run"
                         : fmt::format("{} launches after the fault were not run", count)};
    case polling_after_fault:
      return {"the code went on polling after the fault, and was stopped"};
    case no_line_information:
      return {.message =
                  "kernels were built without line information, so findings in them have no source "
                  "lines",
              .help = "build them with nvcc's -lineinfo"};
    case no_launch:
      return {kernels.empty() ? "no kernel was launched"
                              : fmt::format("no kernel named `{}` was launched", kernels)};
    default:
      return {"the program ended abruptly, so its last launches may be missing here"};
  }
}

Words LaunchedAt::words() const {
  if (places.empty()) {
    return {"build with -g to see the lines of host code that launched and allocated"};
  }
  return {"launched at " + call_chain(places)};
}

Words AllocatedAt::words() const {
  return {fmt::format("`{}` was allocated at {}", memory, call_chain(places))};
}

Words Repeated::words() const {
  const std::string last = last_launch ? fmt::format(", last in launch {}", *last_launch + 1) : "";
  return {fmt::format("this happened {}{}", counted(times, "more time"), last)};
}

Words SomeLaunchesHadNoGpu::words() const {
  return {
      fmt::format("no GPU was compared in {} of {} launches: {}", without_gpu, launches, reason)};
}

}  // namespace warpdiff::detail::inline core::fact
