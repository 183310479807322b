#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "emu/checks/collector.hpp"

namespace warpdiff::detail {

/// Tells threads that skipped a barrier or warp operation from threads that returned before it.
///
/// The emulator lets both end, and the others go on without them. Returning early is a sound idiom.
/// A thread has skipped, and so was live all along, if its last store is one that those who did
/// wait come to only afterwards: the branch has closed again.
class SkipWatch {
 public:
  struct Skip {
    /// A thread at the operation.
    RawAccess waiter;
    CodeAddress site;
    const Thread* skipper;
  };

  /// `came` waited together, and `ended` should have been with them. Each is of one block.
  void note_meeting(std::span<const Thread* const> arrived, std::span<const Thread* const> ended);
  /// For a block that has ended.
  std::vector<Skip> take_skips(const Block& block);

 private:
  struct Candidate {
    Skip skip;
    /// The threads that came. Empty if they had already passed the skipper's last store.
    std::vector<const Thread*> witnesses;
  };

  std::unordered_map<const Block*, std::vector<Candidate>> candidates_;
};

}  // namespace warpdiff::detail
