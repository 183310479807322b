#pragma once

#include <string>

#include "core/findings/facts/kernel_memory.hpp"

// Facts about the order between launches, copies and the host.

namespace warpdiff::detail::inline core::fact {

/// Two commands, or a command and host code, touch the same bytes with nothing to order them.
struct CommandRace {
  struct Side {
    /// Such as "kernel scale" or "cudaMemcpyAsync".
    std::string name;
    /// Such as "the default stream". Empty for host code.
    std::string stream;
    bool writes = false;
  };

  /// What would order the two.
  enum class Missing {
    event,
    host_wait,
    graph_edge,
    dependency_wait,
    coherent_load,
    /// The earlier command is a cudaMemcpy from pageable memory, which only seems to wait.
    wait_for_staged_copy,
  };

  MemoryName memory;
  /// In the order of the calls.
  Side earlier;
  Side later;
  Missing missing{};
  /// A host function or an atomic could have told the later one that the earlier had ended.
  bool may_be_signalled = false;
  bool writes_same_value = false;

  [[nodiscard]] Words words() const;
};

/// A call that CUDA forbids while a stream is being captured, or a capture that cannot end.
struct BadCapture {
  enum Reason {
    waits,
    unsafe_call,
    uses_default_stream,
    crosses_boundary,
    not_joined,
    wrong_end
  } reason{};
  std::string call;

  [[nodiscard]] Words words() const;
};

}  // namespace warpdiff::detail::inline core::fact
