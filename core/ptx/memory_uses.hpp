#pragma once

// Finds how a kernel's instructions use the memory that its parameters and variables lead to. PTX
// has no types for memory, and these uses are what inferred_types.hpp makes them from.
//
// This is a data-flow analysis that ignores control flow. For each register it finds the places
// whose address the register may hold, and the offset from there as `constant + stride * n`.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "core/model/layout.hpp"
#include "core/ptx/module.hpp"

namespace warpdiff::detail::inline core::ptx {

/// A load or store of one scalar, at `offset + stride * n` for any integer n.
struct ScalarUse {
  std::int64_t offset = 0;
  /// 0 if the offset is always the same.
  std::int64_t stride = 0;
  std::size_t size = 0;
  /// Opaque unless the kernel computes with the value. It is never a pointer: see `target`.
  Scalar scalar = Scalar::opaque;
  /// For a load of 64 bits, the place that the value would point to, in MemoryUses::places.
  std::optional<std::size_t> target;
};

/// A parameter, a variable, or whatever one load's value points to.
struct Place {
  std::vector<ScalarUse> uses;
  /// The place's address is certainly used as one. For a loaded value, it may else be a number.
  bool is_addressed = false;
  bool is_written = false;
  /// The address goes where the analysis cannot follow it, so `uses` may not be complete.
  bool escapes = false;
};

struct MemoryUses {
  std::vector<Place> places;
  /// The place of each of the kernel's parameters, and of each variable that the kernel names.
  std::map<std::string_view, std::size_t> named;
};

/// Looks only at the kernel's own body. An address that is passed to a function escapes.
MemoryUses find_memory_uses(const Module& module, const Function& entry);

}  // namespace warpdiff::detail::inline core::ptx
