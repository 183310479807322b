#pragma once

// The work that host code can ask of the device, as plain data. To add a command, declare its
// struct and an overload of perform() here, and list the struct in Command.

#include <driver_types.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "harness/context/memory/allocation.hpp"
#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail::harness {

struct RuntimeCall;

/// The memory at one end of a copy or a set.
struct PitchedPointer {
  const void* start = nullptr;
  /// The number of bytes from one row to the next.
  std::size_t pitch = 0;
  /// The number of rows from one slice to the next.
  std::size_t height = 0;
};

PitchedPointer rows_at(const cudaPitchedPtr& memory, const cudaPos& position = {});

/// A copy that fails changes no memory.
struct CopyCommand {
  PitchedPointer destination;
  PitchedPointer source;
  /// The width is in bytes.
  cudaExtent extent{};
  cudaMemcpyKind kind{};
  /// A library call makes it, to compute with what it reads.
  bool is_in_library = false;
  /// Holds the source of a copy that runs after its call has returned.
  std::shared_ptr<const Bytes> storage;
};

struct SetCommand {
  PitchedPointer destination;
  cudaExtent extent{};
  int value = 0;
  /// How many of the value's bytes are repeated: 1, 2 or 4.
  unsigned value_bytes = 1;
};

enum class MemoryKind { device, managed, pinned, registered };

struct AllocateCommand {
  /// Receives the new allocation's device address, or null if there is no allocation.
  void** result = nullptr;
  std::size_t bytes = 0;
  MemoryKind kind = MemoryKind::device;
  /// The flags of cudaHostAlloc or cudaHostRegister.
  unsigned flags = 0;
  /// The program's own memory, for MemoryKind::registered.
  const void* host_memory = nullptr;
  ElementType element = raw_bytes;
  /// It comes from a memory pool, and so outlives cudaDeviceReset.
  bool is_pooled = false;
  /// A graph or a pool owns it, so it is no leak.
  bool is_owned = false;
};

struct FreeCommand {
  const void* pointer = nullptr;
  /// The kind of memory that the calling function frees. `device` covers managed memory too.
  MemoryKind kind = MemoryKind::device;
};

struct HostFunctionCommand {
  std::function<void()> run;
};

/// A call of a library such as cuBLAS. It reads and writes memory by performing copies.
struct LibraryCommand {
  std::function<cudaError_t(const RuntimeCall&)> run;
  /// It gives the host a result, and so waits for its stream.
  bool returns_to_host = false;
};

using Command = std::variant<LaunchRequest, CopyCommand, SetCommand, AllocateCommand, FreeCommand,
                             HostFunctionCommand, LibraryCommand>;

/// What performing a command has done.
struct CommandEffects {
  std::vector<Touch> touches;
  /// A launch's touches are found later, from this.
  std::shared_ptr<LaunchReplay> launch;
  /// The launch waits for a flag, and has had no effect. It is to be tried again.
  bool is_stuck = false;
};

/// A copy of the command that stays valid after its call has returned.
Command owned(const Command& command);

// These are defined in launch.cpp and in the memory folder. Queue runs host functions itself.
cudaError_t perform(const RuntimeCall& call, const Command& command);
cudaError_t perform(const RuntimeCall& call, const LaunchRequest& request);
cudaError_t perform(const RuntimeCall& call, const CopyCommand& copy);
cudaError_t perform(const RuntimeCall& call, const SetCommand& set);
cudaError_t perform(const RuntimeCall& call, const AllocateCommand& request);
cudaError_t perform(const RuntimeCall& call, const FreeCommand& request);

}  // namespace warpdiff::detail::harness
