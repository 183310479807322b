#pragma once

// harness/order finds races between commands: launches, copies, sets, frees, library calls, host
// functions, and the host's own accesses. Commands run in the order of their calls, but each has a
// vector clock that says what CUDA really makes it wait for.
//
//   streams.hpp   CUDA's rules, which give each command its clock
//   queue.hpp     runs commands, and holds back those that must wait for a host function
//   graph.hpp     captures commands, and launches them again
//   races.hpp     compares the bytes that each command touches with the history.hpp of earlier ones

#include <algorithm>
#include <cstdint>
#include <vector>

namespace warpdiff::detail::harness {

/// A sequence of commands, such as a stream.
using Actor = std::uint32_t;

/// One of an actor's commands. They are counted from 1.
struct Moment {
  Actor actor = 0;
  std::uint64_t tick = 0;
};

/// For each actor, the last of its commands that has ended before some point.
class Clock {
 public:
  [[nodiscard]] std::uint64_t at(Actor actor) const {
    return actor < ticks_.size() ? ticks_[actor] : 0;
  }
  [[nodiscard]] bool covers(Moment moment) const { return at(moment.actor) >= moment.tick; }

  void include(Moment moment) {
    ticks_.resize(std::max<std::size_t>(ticks_.size(), moment.actor + 1));
    ticks_[moment.actor] = std::max(ticks_[moment.actor], moment.tick);
  }
  /// Returns whether the clock changed.
  bool join(const Clock& other) {
    bool has_changed = false;
    ticks_.resize(std::max(ticks_.size(), other.ticks_.size()));
    for (std::size_t actor = 0; actor < other.ticks_.size(); ++actor) {
      has_changed |= other.ticks_[actor] > ticks_[actor];
      ticks_[actor] = std::max(ticks_[actor], other.ticks_[actor]);
    }
    return has_changed;
  }

 private:
  std::vector<std::uint64_t> ticks_;
};

}  // namespace warpdiff::detail::harness
