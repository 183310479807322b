#pragma once

#include <memory>
#include <string>
#include <vector>

#include <warpdiff/launch.hpp>

#include "core/model/address_space.hpp"
#include "core/model/contents.hpp"
#include "core/model/image.hpp"
#include "core/model/kernel_heap.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail::inline core {

/// One piece of device memory that a launch may use, as it is before the launch.
struct Region {
  std::string name;
  /// A buffer's address. 0 for a variable, since the emulator and the GPU each choose its address.
  Address address = 0;
  /// Null for a buffer.
  const Variable* variable = nullptr;
  Layout element;
  /// Absent chunks hold poison_byte.
  Contents bytes;
  /// One flag for each of `bytes`: 1 if that byte has been written, else 0.
  Contents defined;
  /// A copy of Buffer::shape, or empty for a variable. The shape does not affect the launch.
  std::vector<std::size_t> shape;
};

/// CUDA's default cudaLimitStackSize.
inline constexpr std::size_t default_stack_bytes = 1024;

/// The bytes of each of a job's regions, in the same order.
using Memory = std::vector<Contents>;

/// Everything that a launch's outcome depends on.
struct Job {
  const Image* image = nullptr;
  const Build* build = nullptr;
  const Kernel* kernel = nullptr;
  Launch shape;
  /// One for each of kernel->parameters, with padding zeroed.
  std::vector<Bytes> arguments;
  /// The regions are in this order:
  /// 1. The harness's buffers, in order of creation. If there are many, only those that the
  ///    arguments lead to through pointers.
  /// 2. The variables that the kernel uses, that may have changed, and that hold no addresses.
  ///    All other variables have their initial value.
  /// 3. Memory from the runtime API, in the order in which pointers lead to it.
  std::vector<Region> regions;
  /// If the GPU's code was rebuilt to test a cause, the entry of Recipe::variants that was used.
  const Variant* variant = nullptr;
  /// All blocks are resident at once, and may meet at a grid-wide barrier.
  bool cooperative = false;
  /// Null until a kernel has used the heap. Only the PTX executor has these two.
  std::shared_ptr<const KernelHeap> heap;
  std::size_t heap_bytes = default_heap_bytes;
  /// cudaLimitStackSize.
  std::size_t stack_bytes = default_stack_bytes;
};

/// The bytes of the job's regions before the launch.
inline Memory initial_memory(const Job& job) {
  Memory memory;
  for (const Region& region : job.regions) {
    memory.push_back(region.bytes);
  }
  return memory;
}

/// A launch may leave its block or its cluster as 1 if the kernel states that size. This fills it
/// in.
Launch with_stated_sizes(Launch shape, const Kernel& kernel);

/// Of `builds`, the one for the job's architecture, if it has the job's kernel. Otherwise null.
const Build* twin_build(const Job& job, const std::vector<Build>& builds);
/// The same launch on such a build. It loses the regions of variables that the build lacks.
Job with_build(Job job, const Build& build);

/// How a launch ended. The emulator and the GPU are compared by status, since error codes vary with
/// the toolkit. Recordings store these numbers, so a new status must come last.
enum class Status {
  completed,
  invalid_launch,
  illegal_address,
  misaligned_address,
  illegal_instruction,
  /// A failed assert, or __trap().
  aborted,
  timed_out,
  /// Any other error on the GPU, or code that the emulator cannot run.
  other,
};

constexpr Status last_enumerator(Status /*tag*/) {
  return Status::other;
}

}  // namespace warpdiff::detail::inline core
