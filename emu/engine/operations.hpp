#pragma once

// The types in which an executor describes a kernel's operations to the engine. The source
// executor compiles this header into kernels too, so it must stay plain C++17 with no functions.

#include <cstddef>
#include <cstdint>

namespace warpdiff::detail {

/// Describes a __shared__ variable. The address of the declaration identifies the variable.
struct SharedDeclaration {
  const char* name;
  /// 0 for an extern array, which is the launch's dynamic shared memory.
  std::size_t bytes;
  /// For an array, this is the size of its innermost element.
  std::size_t element_bytes;
  /// False for the toolkit's own scratch memory, whose use is safe only on a real GPU.
  bool is_checked = true;
};

enum class WarpOperation : std::uint8_t {
  sync,
  shuffle_index,
  shuffle_up,
  shuffle_down,
  shuffle_xor,
  ballot,
  vote_all,
  vote_any,
  vote_uniform,
  match_any,
  /// Gives the mask of the lanes that took part if all values are equal, else 0.
  match_all,
  reduce_add,
  reduce_min_signed,
  reduce_max_signed,
  reduce_min_unsigned,
  reduce_max_unsigned,
  reduce_and,
  reduce_or,
  reduce_xor,
  /// __activemask(); the mask is ignored.
  active_mask,
};

enum class Scope : std::uint8_t { block, cluster, device, system };

enum class MemoryOrder : std::uint8_t { relaxed, acquire, release, acquire_release };

enum class AtomicKind : std::uint8_t { load, store, update, compare_exchange };

/// Describes an atomic operation. It is small enough to pass in one register.
struct AtomicForm {
  AtomicKind kind;
  /// 1, 2, 4 or 8.
  std::uint8_t bytes;
  Scope scope;
  MemoryOrder order;
  /// The update is an exchange.
  bool is_exchange = false;

  [[nodiscard]] bool updates() const {
    return kind == AtomicKind::update || kind == AtomicKind::compare_exchange;
  }
  /// Whether the new value never depends on the old one.
  [[nodiscard]] bool replaces() const { return kind == AtomicKind::store || is_exchange; }
};

}  // namespace warpdiff::detail
