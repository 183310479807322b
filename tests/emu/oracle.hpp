#pragma once

#include <bitset>
#include <cstddef>
#include <vector>

#include "tests/emu/program.hpp"

namespace warpdiff::detail::emu::test {

inline constexpr Address word_bytes = 4;

enum class RaceVerdict { none, warning, error };

/// The races of a trace, worked out the slow way: from whole relations over its events, as the
/// chapter "Memory Consistency Model" of the PTX ISA defines them. It shares no logic with the
/// detector. Each departure that docs/reference/races.md lists is marked where it is made.
class Oracle {
 public:
  explicit Oracle(const Trace& trace);

  /// For two accesses, by their indices, in one word.
  [[nodiscard]] RaceVerdict verdict(std::size_t earlier, std::size_t later, Address word) const;

 private:
  using Events = std::bitset<most_events>;
  /// For each event, those that precede it. All relations run forward in the trace.
  using Relation = std::vector<Events>;

  template <class Predicate>
  [[nodiscard]] Relation relation(Predicate precedes) const;
  [[nodiscard]] Relation strong_successors() const;
  [[nodiscard]] Events release_heads(const Events& strong_writes) const;
  [[nodiscard]] bool is_release_pattern(std::size_t head, std::size_t strong_write) const;
  [[nodiscard]] bool is_acquire_pattern(std::size_t strong_read, std::size_t tail) const;
  [[nodiscard]] bool is_contribution(std::size_t earlier, std::size_t later, Address word) const;
  void synchronise(const Relation& observation);

  const Trace& trace_;
  /// Program order, barriers and warp syncs.
  Relation block_order_;
  Relation base_causality_;
  /// From what was released to what follows a read of that release, with or without a fence.
  Relation base_unfenced_;
  /// Each of those two, or observation order followed by it.
  Relation causality_;
  Relation unfenced_;
};

/// Whether two accesses have a byte in common, from `begin` up to `end`.
bool overlap(const Event& first, const Event& second, Address begin = 0,
             Address end = memory_bytes);

}  // namespace warpdiff::detail::emu::test
