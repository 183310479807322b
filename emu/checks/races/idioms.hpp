#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_set>

#include "emu/checks/races/per_thread.hpp"
#include "emu/checks/races/trace.hpp"

namespace warpdiff::detail {

/// Recognises the two ways in which CUDA's own guide synchronises without atomics: a volatile flag
/// that is set after a fence, and a plain read that seeds a compare-and-swap loop.
class Idioms {
 public:
  void start_block(const Block& block) { trails_.start_block(block); }
  void fence(const Thread& thread);
  /// Call for every access, in order. `fenced` is Ordering::has_fenced.
  AccessType classify(const MemoryAccess& access, bool fenced);

  /// Whether the thread's next store is the first after a fence that had work to publish.
  [[nodiscard]] bool is_publishing(const Thread& thread) { return trails_[thread].publishing; }
  /// Whether some thread went from a read at this site to an atomicCAS on the same word.
  [[nodiscard]] bool seeds_a_swap(CodeAddress site) const { return seeds_.contains(site); }

 private:
  struct Read {
    Address address = 0;
    CodeAddress site = 0;
    bool is_volatile = false;
  };

  struct Trail {
    /// Its latest reads since its last fence, newest first. A loop takes one for each site.
    std::array<Read, 8> reads{};
    /// Since its last atomic or fence it has stored data, or passed a barrier after this phase.
    bool stored = false;
    std::uint32_t phase = 0;
    /// Its last fence had such work to publish, and no store has followed yet.
    bool publishing = false;
    /// The phase of its last fence.
    std::optional<std::uint32_t> fenced_in;
  };

  static bool may_signal_in_block(const Trail& trail, const MemoryAccess& store);

  PerThread<Trail> trails_;
  std::unordered_set<CodeAddress> seeds_;
};

}  // namespace warpdiff::detail
