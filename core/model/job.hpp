#pragma once

#include <string>
#include <vector>

#include <warpdiff/launch.hpp>

#include "core/model/address_space.hpp"
#include "core/model/contents.hpp"
#include "core/model/image.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail {

/// One piece of device memory that a launch may use, as it is before the launch.
struct Region {
  std::string name;
  /// Where a buffer lies. 0 for a variable, which each side keeps where it likes.
  Address address = 0;
  /// Null for a buffer.
  const Variable* variable = nullptr;
  Layout element;
  /// Its fill is poison_byte.
  Contents bytes;
  /// One byte for each of `bytes`: 1 if it has been given a value, else 0.
  Contents defined;
  /// As Buffer::shape; no outcome depends on it. Empty for a variable.
  std::vector<std::size_t> shape;
};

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
  /// The harness's buffers in the order of their making, or of many only those that pointers lead
  /// to; then the variables that the kernel reaches, that may have changed and that hold no
  /// addresses; then the runtime API's memory, in the order in which pointers lead to it. Other
  /// variables have their initial value.
  std::vector<Region> regions;
  /// For an experiment: how the GPU's code was built instead. One of the build's own.
  const Variant* variant = nullptr;
  /// All blocks are resident at once, and may meet at a grid-wide barrier.
  bool cooperative = false;
};

/// The bytes of the job's regions before the launch.
inline Memory initial_memory(const Job& job) {
  Memory memory;
  for (const Region& region : job.regions) {
    memory.push_back(region.bytes);
  }
  return memory;
}

/// How a launch ended. The two sides are compared by these classes, since error codes vary with
/// the toolkit.
enum class Status {
  completed,
  invalid_launch,
  illegal_address,
  misaligned_address,
  illegal_instruction,
  /// A failed assert, or __trap().
  aborted,
  timed_out,
  /// Any other error on the GPU; in the emulator, something that it cannot run.
  other,
};

}  // namespace warpdiff::detail
