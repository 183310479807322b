#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "emu/footprint.hpp"
#include "harness/context/call_site.hpp"
#include "harness/order/clock.hpp"

namespace warpdiff::detail::harness {

class LaunchReplay;

/// Identifies a buffer or a device variable. No value is used twice.
using MemoryId = std::uint64_t;

/// Some bytes that a command has touched.
struct Touch {
  MemoryId memory = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  emu::Use use{};
};

/// A command that the program has asked for.
struct Issued {
  Moment moment;
  /// What it waits for, and itself.
  Clock clock;
  /// What else may have ended before it, by signals of the program's own that warpdiff cannot see.
  Clock told;
  /// As fact::CommandRace::Side has them.
  std::string name;
  std::string stream;
  CallSite site;
  bool is_in_graph = false;
  bool is_launch = false;
  /// It is a cudaMemcpy from pageable memory, which returns once its source has been read.
  bool is_staged = false;
  /// For a dependent launch, the part that may overlap the launch before. That part is `is_early`.
  std::shared_ptr<Issued> early;
  bool is_early = false;
  /// For a launch, as long as it can be run again.
  std::weak_ptr<LaunchReplay> replay;
};

/// What each actor has last done to each byte, for the commands that the host has not waited for.
class History {
 public:
  struct Entry {
    std::uint64_t end = 0;
    std::shared_ptr<const Issued> command;
  };
  /// Returns false to end the search.
  using Visit = std::function<bool(const Touch&, const std::shared_ptr<const Issued>&)>;

  /// An actor's commands may be added in any order.
  void add(const Touch& touch, const std::shared_ptr<const Issued>& command);
  /// Visits the overlaps of `touch` with the touches of commands that `clock` does not cover.
  void for_each_unordered(const Touch& touch, const Clock& clock, const Visit& visit) const;
  [[nodiscard]] bool has_unordered(MemoryId memory, const Clock& clock) const;
  /// Drops the commands that `clock` covers.
  void prune(const Clock& clock);

 private:
  /// The touches of one memory by one actor, of one use. They do not overlap.
  struct Layer {
    std::uint64_t latest_tick = 0;
    std::uint64_t pruned_tick = 0;
    std::map<std::uint64_t, Entry> by_begin;
  };

  std::map<MemoryId, std::map<std::pair<Actor, emu::Use>, Layer>> memories_;
};

}  // namespace warpdiff::detail::harness
