#pragma once

// The work that host code can ask of the device, as plain data. To add a command, declare its
// struct and an overload of perform() here, and list the struct in Command.

#include <driver_types.h>

#include <cstddef>
#include <variant>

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

/// A copy that fails changes no memory.
struct CopyCommand {
  PitchedPointer destination;
  PitchedPointer source;
  /// The width is in bytes.
  cudaExtent extent{};
  cudaMemcpyKind kind{};
};

struct SetCommand {
  PitchedPointer destination;
  cudaExtent extent{};
  int value = 0;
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
};

struct FreeCommand {
  const void* pointer = nullptr;
  /// The kind of memory that the calling function frees. `device` covers managed memory too.
  MemoryKind kind = MemoryKind::device;
};

using Command = std::variant<LaunchRequest, CopyCommand, SetCommand, AllocateCommand, FreeCommand>;

// Only Context::execute calls these. They are defined in launch.cpp and in the memory folder.
cudaError_t perform(const RuntimeCall& call, const LaunchRequest& request);
cudaError_t perform(const RuntimeCall& call, const CopyCommand& copy);
cudaError_t perform(const RuntimeCall& call, const SetCommand& set);
cudaError_t perform(const RuntimeCall& call, const AllocateCommand& request);
cudaError_t perform(const RuntimeCall& call, const FreeCommand& request);

}  // namespace warpdiff::detail::harness
