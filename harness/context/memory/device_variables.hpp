#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/model/image.hpp"
#include "harness/context/memory/allocation.hpp"

namespace warpdiff::detail::harness {

struct HarnessState;

/// The description of a device variable that host code can name.
struct VariableRecord {
  /// Null for a variable that plain nvcc built.
  const unsigned char* image;
  /// The host program's copy of the variable. It keeps the initial value, unless it is managed or
  /// plain nvcc built it.
  void* host_copy;
  std::size_t size;
  const char* gpu_symbol;
  const char* name;
  bool is_managed;
  bool is_const;
  bool holds_addresses;
};

/// Queues a record for DeviceVariables::read_records(). `image` is null if the record has its own.
void add_variable_record(const VariableRecord& record, const Image* image);

/// A __device__, __constant__ or __managed__ variable between launches.
///
/// Each harness has its own value of the variable. That value starts as the variable's initial
/// value, or as whatever host code last wrote to it outside any observation. Once host code has the
/// variable's address, all harnesses share one value.
class DeviceVariable {
 public:
  explicit DeviceVariable(AllocationTable& allocations) : allocations_(allocations) {}

  /// Null for a variable that host code cannot name.
  [[nodiscard]] const VariableRecord* record() const { return record_; }
  /// The buffer through which host code uses the variable. Null until the first open().
  [[nodiscard]] Allocation* memory() const { return memory_.get(); }

  /// The variable's own address identifies it. The top bit keeps that apart from serial numbers.
  [[nodiscard]] MemoryPlace place() const { return {address_of(this) | MemoryId{1} << 63}; }

  /// The harness's value, for a launch to start from.
  const Contents& value_for(HarnessState& state, const Build& build, const Variable& variable);
  /// Whether the harness's value is still the initial one.
  [[nodiscard]] bool is_initial_for(HarnessState& state);
  /// Stores the value that the harness's launch left.
  void store(HarnessState& state, const Contents& result);

  /// Returns a buffer that holds the harness's value, or the value last in use if `state` is null.
  Allocation& open(HarnessState* state);
  /// Call this after writing to the buffer that open() returned.
  void note_write(HarnessState* state);
  /// From now on, all harnesses share the value in memory().
  void share() { is_shared_ = true; }

 private:
  friend class DeviceVariables;

  [[nodiscard]] Contents& value() { return memory_ ? memory_->bytes : value_; }
  void switch_to(HarnessState& state);

  AllocationTable& allocations_;
  const VariableRecord* record_ = nullptr;
  /// Set together with `record_`.
  const Image* image_ = nullptr;
  /// Absent until the variable is first used.
  std::optional<Contents> initial_;
  /// The value that a new harness starts with.
  Contents start_;
  Contents value_;
  std::unique_ptr<Allocation> memory_;
  /// The harness that the current value belongs to. If absent, the next harness adopts the value.
  std::optional<HarnessId> user_;
  bool is_shared_ = false;
};

/// All the device variables of the program.
class DeviceVariables {
 public:
  explicit DeviceVariables(AllocationTable& allocations) : allocations_(allocations) {}

  DeviceVariable& of(const Image& image, const std::string& gpu_symbol);
  /// Null unless `symbol` is the address of a variable's host copy.
  DeviceVariable* named_by(const void* symbol);
  /// The buffer of the variable that has this place(), or null.
  [[nodiscard]] Allocation* memory_at(MemoryId place) const;
  /// Adds the variables of the sources that have been loaded since the last call. Call this before
  /// looking up a pointer, since the pointer may be to a managed variable.
  void read_records();
  /// Sets each variable back to its initial value, for cudaDeviceReset.
  void reset(HarnessState* state);

  /// Whether the program can have got the address of a device function or variable from the PTX
  /// executor. Until then, no launch needs to look for one.
  bool addresses_are_known = false;

 private:
  AllocationTable& allocations_;
  std::map<std::pair<const Image*, std::string>, DeviceVariable> by_symbol_;
  std::map<const void*, DeviceVariable*> by_host_copy_;
  std::map<MemoryId, const DeviceVariable*> by_place_;
};

}  // namespace warpdiff::detail::harness
