#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "core/model/image.hpp"
#include "harness/context/memory/allocation.hpp"

namespace warpdiff::detail {

struct HarnessState;

/// What the compile step says of each variable that host code can name.
struct VariableRecord {
  const unsigned char* image;
  /// The host program's copy. It keeps the initial value, unless the variable is managed.
  void* host_copy;
  std::size_t size;
  const char* gpu_symbol;
  const char* name;
  bool is_managed;
  bool is_const;
  bool holds_addresses;
};

/// A __device__, __constant__ or __managed__ variable between launches.
///
/// Each harness has a value of its own, which starts as the initial one, or as what host code last
/// wrote outside any observation. Once host code holds the variable's address, all share one value.
class DeviceVariable {
 public:
  static DeviceVariable& of(const Image& image, const std::string& gpu_symbol);
  /// Null unless the address is that of a variable's host copy.
  static DeviceVariable* named_by(const void* symbol);
  /// Takes in the variables of the sources that have been loaded since the last call.
  static void read_records();
  /// As cudaDeviceReset does: writes each variable's initial value, as host code would.
  static void reset_all(HarnessState* state);

  /// Null for one that host code cannot name.
  [[nodiscard]] const VariableRecord* record() const { return record_; }
  /// Null until host code has used the variable.
  [[nodiscard]] Allocation* memory() const { return memory_.get(); }

  /// The harness's value, for a launch.
  const Contents& value_for(HarnessState& state, const Build& build, const Variable& variable);
  void keep(HarnessState& state, const Contents& result);

  /// The value for host code: a harness's, or with none the one that was last in use.
  Allocation& open(HarnessState* state);
  /// Call after writing to what open() gave.
  void note_write(HarnessState* state);
  /// From now on all harnesses have the one value in memory().
  void share() { is_shared_ = true; }

 private:
  [[nodiscard]] Contents& value() { return memory_ ? memory_->bytes : value_; }
  void switch_to(HarnessState& state);

  const VariableRecord* record_ = nullptr;
  /// Absent until first use.
  std::optional<Contents> initial_;
  /// What a harness starts with.
  Contents start_;
  Contents value_;
  std::unique_ptr<Allocation> memory_;
  /// Whose the value is. With none, the next harness to come takes it over.
  std::optional<HarnessId> user_;
  bool is_shared_ = false;
};

}  // namespace warpdiff::detail
