#pragma once

// The engine is the part of the emulator that does not depend on how a kernel's code is executed.
//
//   DeviceMemory  maps a job's buffers and variables, each a MemoryObject with shadow memory.
//   Run           hands the grid's blocks to one Worker for each system thread.
//   Block         holds its Threads, Warps and SharedMemory, and its barrier.
//   Observer      is told what threads do. Every check is an observer.
//
// An Executor, at the end of this file, supplies the rest: it runs the threads' instructions, and
// reports each access, barrier, warp operation and fault.

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <warpdiff/options.hpp>

#include "core/model/job.hpp"
#include "core/os/elf/dwarf.hpp"
#include "emu/engine/device_memory.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/memory_object.hpp"

namespace warpdiff::detail::emu {

/// The most blocks that a grid may have. The race filter keeps a block's index in 29 bits.
inline constexpr std::uint64_t most_emulated_blocks = (std::uint64_t{1} << 29) - 2;

/// An error to inject into the maths functions that a GPU only approximates.
struct MathError {
  /// The fraction, from -1 to 1, of each function's documented error.
  double fraction = 0;
  /// If set, each result gets a random fraction instead.
  std::optional<std::uint64_t> seed;
  /// The source's own calls of fma() round their products, as ptx::RoundingChange::split_fma does.
  bool splits_fma = false;
};

struct RunSettings {
  Schedule schedule = Schedule::forward;
  std::uint64_t seed = 0;
  std::uint64_t most_resident_blocks = 1;
  /// The linear indices of the blocks to run, in rising order. If it is empty, all blocks run.
  std::vector<std::uint64_t> sample;
  /// The GPU's stack for each thread, less the kernel's own frame.
  std::size_t device_stack_bytes = 0;
  /// The compute capability of the GPU, which decides how tensor cores round.
  int architecture = 0;
  /// The CPU seconds that a worker may spend while no thread ends.
  std::optional<double> timeout;
  /// If set, the time-out counts all the real time of the run instead.
  bool limits_whole_run = false;
  /// The PTX executor sets PtxInstruction::has_run.
  bool notes_coverage = false;
  UndefinedFill fill;
  MathError math_error;
  /// The PTX executor follows what the loads at these sites give as if it were unset. Storing such
  /// a value, or giving it to another lane, counts as using it. An observer must watch accesses.
  std::set<CodeAddress> traced_loads;
  /// Whether a long run says how far it has come.
  bool shows_progress = true;
};

/// The things that a kernel did which affect how its result is judged.
struct Behaviour {
  /// A fault ended a thread.
  bool faulted = false;
  bool used_atomics = false;
  /// The kernel made volatile reads, and so may wait for other threads.
  bool polled = false;
  /// The kernel used atomics or volatile reads outside shared memory.
  bool blocks_may_communicate = false;
  /// Atomics outside shared memory replaced a value, or changed one in some other way.
  bool replaced_global_word = false;
  bool updated_global_word = false;
  bool read_clock = false;
  /// The source executor answered an __activemask(), for which other answers are as valid.
  bool read_active_mask = false;
  /// The kernel called a maths function that a GPU only approximates.
  bool approximated = false;
  /// The kernel reached a barrier or a warp operation.
  bool synchronised = false;
  /// The source executor called a function that g++ had not inlined.
  bool made_calls = false;
  /// An operation made or compared a NaN, whose sign and payload differ between processors.
  bool met_nan = false;
  /// The addresses of the buffers and variables that were loaded through the read-only cache, in
  /// order.
  std::vector<Address> loaded_non_coherently;

  void note_global_atomic(const AtomicForm& form) {
    replaced_global_word |= form.replaces();
    updated_global_word |= form.kind == AtomicKind::update && !form.is_exchange;
  }
  void note_non_coherent_load(Address object);
  void merge(const Behaviour& other);
};

struct RunResult {
  Halt halt = Halt::none;
  Behaviour behaviour;
  std::string printed;
  /// The time that the workers spent on blocks, added up.
  double busy_seconds = 0;
  /// Null unless the kernel used the heap.
  std::shared_ptr<const KernelHeap> heap;
};

inline std::uint64_t volume(dim3 size) {
  return std::uint64_t{size.x} * size.y * size.z;
}

/// Converts a linear index, in which x varies fastest, to three dimensions.
inline uint3 index_at(std::uint64_t linear, dim3 size) {
  return {static_cast<unsigned>(linear % size.x), static_cast<unsigned>(linear / size.x % size.y),
          static_cast<unsigned>(linear / size.x / size.y)};
}

/// The linear index of a block, from that of its cluster and its rank in that cluster.
inline std::uint64_t block_in_cluster(const Launch& shape, std::uint64_t cluster, unsigned rank) {
  const dim3 size = shape.cluster;
  const dim3 grid = shape.grid;
  const uint3 outer = index_at(cluster, {grid.x / size.x, grid.y / size.y, grid.z / size.z});
  const uint3 inner = index_at(rank, size);
  const std::uint64_t row = std::uint64_t{outer.z * size.z + inner.z} * grid.y +
                            std::uint64_t{outer.y} * size.y + inner.y;
  return row * grid.x + std::uint64_t{outer.x} * size.x + inner.x;
}

/// The linear index of a block's cluster.
inline std::uint64_t cluster_of_block(const Launch& shape, std::uint64_t block) {
  const dim3 size = shape.cluster;
  const uint3 index = index_at(block, shape.grid);
  const std::uint64_t row =
      std::uint64_t{index.z / size.z} * (shape.grid.y / size.y) + index.y / size.y;
  return row * (shape.grid.x / size.x) + index.x / size.x;
}

/// One way of executing the kernels of one build.
///
/// An executor derives its own classes from Worker and Block, and calls the engine's inline
/// functions directly. So no access and no switch between threads goes through a virtual call.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Runs a launch, whose shape must be valid, with one worker for each set of observers. A run
  /// with one worker is deterministic, and only such a run can prove a deadlock.
  virtual RunResult execute(const Job& job, const DeviceMemory& memory, const RunSettings& settings,
                            std::span<const Observers> observers) const = 0;

  /// The source line of a code address, then the inlined calls that led there. Empty if unknown.
  [[nodiscard]] virtual std::vector<Frame> frames_at(CodeAddress site) const = 0;
  /// Whether all of a block's threads must wait at this very barrier, as at a __syncthreads(). The
  /// barrier of cooperative groups may be reached through different calls.
  [[nodiscard]] virtual bool is_aligned_barrier(CodeAddress /*site*/) const { return true; }
  /// Where the executor's code expects a __device__ or __constant__ variable. 0 if it has none.
  [[nodiscard]] virtual Address address_of(const Variable& variable) const = 0;
  /// Variables lie at least twice this far apart. An address that is so near one is its overrun.
  [[nodiscard]] virtual std::size_t variable_margin() const { return 128; }
  /// A variable's bytes before any kernel ran.
  [[nodiscard]] virtual const Contents& initial_bytes(const Variable& variable) const = 0;
};

}  // namespace warpdiff::detail::emu
