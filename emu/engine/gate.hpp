#pragma once

#include <cstdint>

namespace warpdiff::detail::emu {

/// One phase of something that threads wait for: a barrier for some of them, or the completion of
/// asynchronous work. What arrives at a phase happens before whatever passes that phase or a later
/// one. The phases of a named barrier are independent, since different warps may take turns with
/// it.
struct Gate {
  enum class Kind : std::uint8_t {
    /// `index` counts the mbarriers of the block that holds it.
    mbarrier = 1,
    /// In these three, `index` is the thread, and each of its copies is a phase.
    copies,
    bulk_sources,
    bulk_stores,
    /// `index` is the warp group, and each wgmma is a phase.
    products,
    named_barrier,
    /// It belongs to the cluster's first block.
    cluster_barrier,
  };

  Kind kind{};
  std::uint32_t block = 0;
  std::uint32_t index = 0;
  std::uint32_t phase = 0;
};

/// Work whose accesses come after its issuer's earlier ones, and only before what passes its gate.
struct AsyncOperation {
  Gate gate;
  /// It sees ordinary writes only after a fence.proxy.async.
  bool is_in_async_proxy = false;
};

/// Some lanes of one warp, as they arrive at a gate or pass it.
struct GateVisit {
  Gate gate;
  std::uint32_t warp = 0;
  std::uint32_t lanes = 0;
  /// A relaxed visit orders accesses only together with a fence.
  bool is_relaxed = false;
  /// Set only for an arrival at a named barrier.
  std::uint64_t site = 0;
};

/// The memory that a fence.proxy.async applies to.
struct ProxySpaces {
  bool shared = false;
  bool global = false;
};

}  // namespace warpdiff::detail::emu
