#pragma once

#include <span>

#include "emu/engine/thread.hpp"

namespace warpdiff::detail {

/// Brings a warp's lanes together at warp operations. Nothing else ties them to each other.
class Warp {
 public:
  explicit Warp(std::span<Thread> lanes) : lanes_(lanes) {}

  void start();
  /// The thread waits with its request, and is woken with its result.
  void arrive(Thread& thread);
  /// The same, if the request is sound and other lanes are yet to come. Else it gives false.
  bool arrive_early(const Thread& thread) {
    const unsigned own = 1U << thread.lane();
    const unsigned awaited = thread.request.mask & live_ & ~waiting_;
    if ((awaited & own) == 0 || awaited == own) {
      return false;
    }
    waiting_ |= own;
    return true;
  }
  void retire(const Thread& thread) { live_ &= ~(1U << thread.lane()); }
  [[nodiscard]] bool has_waiting_lanes() const { return waiting_ != 0; }
  /// For when a lane has ended: the others no longer wait for it.
  void complete_what_can();
  /// For when no thread can run: the lanes at one __activemask() are those that are converged.
  void answer_active_mask();
  /// For when no thread can run, and none ever will: lets waiting lanes go on without the rest.
  void release_stuck_lanes();

 private:
  /// The waiting lanes that are in the same operation as `thread`.
  [[nodiscard]] unsigned partners_of(const Thread& thread) const;
  void complete_if_all_arrived(const Thread& thread);
  void complete(unsigned arrived);

  std::span<Thread> lanes_;
  unsigned existing_ = 0;
  unsigned live_ = 0;
  unsigned waiting_ = 0;
};

}  // namespace warpdiff::detail
