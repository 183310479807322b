#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/findings/facts/kernel_memory.hpp"

// Facts about host code: its calls of CUDA's runtime API, its launches, and its own memory
// accesses. A member named `call` holds the name of a runtime function, such as "cudaMemcpy".

namespace warpdiff::detail::inline core {

/// The runtime API's allocations are named "app.cu:12", "app.cu:12#2" and so on. This returns the
/// part that all allocations from one line share.
inline std::string allocation_line(const std::string& name) {
  return name.substr(0, name.find('#'));
}

namespace fact {

struct BadFree {
  enum Reason {
    already_freed,
    not_from_cuda,
    device_variable,
    harness_buffer,
    not_the_start,
    wrong_call,
    not_from_device_heap,
    host_free
  } reason{};
  std::string call;
  std::string name;
  std::int64_t element = 0;
  std::string right_call;
  UnusableBuffer former;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const;
};

struct Leak {
  std::string name;
  std::uint64_t bytes = 0;
  std::uint64_t allocations = 0;
  std::string right_call;

  [[nodiscard]] Words words() const;
};

/// A load or store by host code in the device's address space.
struct BadHostAccess {
  enum Reason { out_of_bounds, out_of_bounds_seen_later, device_memory, no_buffer } reason{};
  bool is_write = false;
  std::string name;
  std::int64_t element = 0;
  std::uint64_t element_count = 0;
  std::optional<UnusableBuffer> former;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const;
};

/// Something is wrong with the source or the destination of a copy or a set.
struct BadCopyOperand {
  enum Reason {
    pitch_too_small,
    slice_too_small,
    null_pointer,
    unmapped_host_memory,
    no_buffer,
    is_on_host,
    is_on_device,
    past_host_memory,
    past_buffer
  } reason{};
  std::string call;
  bool is_source = false;
  /// The width of a row for pitch_too_small, and the number of rows for slice_too_small. Otherwise
  /// the length of the whole access.
  std::uint64_t bytes = 0;
  std::uint64_t pitch = 0;
  std::string name;
  std::int64_t element = 0;
  std::uint64_t element_count = 0;
  std::uint64_t buffer_bytes = 0;
  std::optional<UnusableBuffer> former;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const;
};

/// A copy to the host reads elements that nothing has written.
struct UnwrittenFetch {
  std::string call;
  std::uint64_t count = 0;
  std::string name;
  std::int64_t first_element = 0;

  [[nodiscard]] Words words() const;
};

/// The mistakes in a call or a launch that need no further values to describe them.
struct BadCall {
  enum Reason {
    overlapping_copy,
    changed_no_memory,
    dead_stream,
    position_past_edge,
    not_a_symbol,
    launch_in_dead_stream,
    null_kernel,
    missing_argument,
    missing_configuration
  } reason{};
  std::string call;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(reason) + call; }
};

struct BadLibraryArgument {
  std::string call;
  std::string argument;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return call + argument; }
};

struct UnsupportedCall {
  enum Reason {
    function,
    library,
    foreign_kernel,
    own_runtime,
    foreign_library,
    later_tensor_map,
    array_copy,
    pool_statistics,
    too_many_allocations,
    free_of_skipped_allocation,
    use_of_skipped_allocation,
    const_variable,
    variable_by_name_and_pointer
  } reason{};
  std::string call;
  /// The name of the variable or of the library.
  std::string name;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const {
    return std::to_string(reason) + (reason == library ? "" : call) + name;
  }
};

/// The program never looked at an error that a call or a launch gave.
struct UncheckedError {
  enum Source { runtime_call, launch, rejected_launch, launch_left_to_caller } source{};
  /// The name of the runtime function or of the kernel.
  std::string name;
  std::string error_name;
  int code = 0;
  /// A later call returned the launch's error, and the program dropped that call's result.
  bool was_dropped = false;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return name + error_name; }
};

/// A launch had errors that the kernel may not be to blame for, so they were withdrawn.
struct LaunchNotJudged {
  enum Reason { ran_unchecked, follows_skipped_work, waits_for_others } reason{};
  Fact first_error;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(reason); }
};

/// A part of the host code's work was not checked.
struct NotChecked {
  enum Reason {
    other_kernels,
    past_launch_cap,
    launches_after_fault,
    polling_after_fault,
    no_launch,
    abrupt_end,
    no_line_information
  } reason{};
  /// Options::max_launches for past_launch_cap, or the number of launches_after_fault.
  std::uint64_t count = 0;
  /// The value of Options::kernels.
  std::string kernels;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(reason) + kernels; }
};

struct LaunchedAt {
  /// The launch and then its callers. Empty if the host code has no debug information.
  std::vector<SourcePlace> places;

  [[nodiscard]] Words words() const;
};

struct AllocatedAt {
  std::string memory;
  /// The allocation and then its callers.
  std::vector<SourcePlace> places;

  [[nodiscard]] Words words() const;
};

struct Repeated {
  std::uint64_t times = 0;
  /// Absent for a finding about host code.
  std::optional<std::size_t> last_launch;

  [[nodiscard]] Words words() const;
};

struct SomeLaunchesHadNoGpu {
  std::uint64_t without_gpu = 0;
  std::uint64_t launches = 0;
  /// GpuSummary::absence of the first such launch.
  std::string reason;

  [[nodiscard]] Words words() const;
};

}  // namespace fact
}  // namespace warpdiff::detail::inline core
