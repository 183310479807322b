#pragma once

// The engine is the part of the emulator that does not depend on how a kernel's code is executed.
//
//   DeviceMemory  maps a job's buffers and variables, each a MemoryObject with shadow memory.
//   Run           hands the grid's blocks to one Worker for each system thread.
//   Block         holds its Threads, Warps and SharedMemory, and its barrier.
//   Observer      is told what threads do. Every check is an observer.
//
// An Executor (executor.hpp) supplies the rest: it runs the threads' instructions, and reports each
// access, barrier, warp operation and fault. This header has a run's settings and its result.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <warpdiff/options.hpp>

#include "core/model/job.hpp"
#include "emu/engine/device_memory.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/memory_object.hpp"

namespace warpdiff::detail {

/// Observers may keep a block's linear index in 29 bits.
inline constexpr std::uint64_t most_emulated_blocks = (std::uint64_t{1} << 29) - 2;

/// How far the maths functions that a GPU approximates are moved, within their documented errors.
struct MathError {
  /// Of each error, from -1 to 1.
  double fraction = 0;
  /// If there is one, each result draws a fraction of its own instead.
  std::optional<std::uint64_t> seed;
};

struct RunSettings {
  Schedule schedule = Schedule::forward;
  std::uint64_t seed = 0;
  std::uint64_t most_resident_blocks = 1;
  /// The linear indices of the only blocks to run, rising. Empty means all.
  std::vector<std::uint64_t> sample;
  /// The GPU's stack for each thread, less the kernel's own frame.
  std::size_t device_stack_bytes = 0;
  /// In seconds.
  std::optional<double> timeout;
  UndefinedFill fill;
  MathError math_error;
  /// Whether a long run says on a terminal how far it has come.
  bool shows_progress = true;
};

/// What a kernel did that bears on how its result is judged.
struct Behaviour {
  /// A thread was ended before it returned.
  bool faulted = false;
  bool used_atomics = false;
  /// It has volatile reads, which it may wait on.
  bool polled = false;
  /// It has atomics or volatile reads outside shared memory.
  bool blocks_may_communicate = false;
  bool read_clock = false;
  /// It called a maths function that a GPU only approximates.
  bool approximated = false;
  /// It has barriers or warp operations.
  bool synchronised = false;

  void merge(const Behaviour& other);
};

struct RunResult {
  Halt halt = Halt::none;
  Behaviour behaviour;
  std::string printed;
};

inline std::uint64_t volume(dim3 size) {
  return std::uint64_t{size.x} * size.y * size.z;
}

/// The index whose place is `linear`, counting x first.
inline uint3 index_at(std::uint64_t linear, dim3 size) {
  return {static_cast<unsigned>(linear % size.x), static_cast<unsigned>(linear / size.x % size.y),
          static_cast<unsigned>(linear / size.x / size.y)};
}

}  // namespace warpdiff::detail
