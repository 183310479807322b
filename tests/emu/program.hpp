#pragma once

// Small random programs for the race detector, and random interleavings of them.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emu/checks/races/trace.hpp"
#include "emu/engine/random.hpp"

namespace warpdiff::detail::emu::test {

/// The threads of each block that do anything: three in one warp, and two in the next.
inline constexpr std::array<std::uint32_t, 5> ranks{0, 1, 31, 32, 33};
inline constexpr std::uint32_t block_threads = 34;
inline constexpr std::uint32_t most_blocks = 3;
/// The size of global memory, and of each block's shared memory.
inline constexpr Address memory_bytes = 48;
inline constexpr std::size_t most_events = 128;

/// A bit for each thread of a block, by its rank.
using Threads = std::uint64_t;

struct Event {
  enum class Type { access, fence, barrier, warp_sync, end };

  Type type = Type::access;
  std::uint32_t block = 0;
  /// Those that take part: one, unless it is a barrier or a warp sync.
  Threads threads = 0;
  /// Those that a barrier or a warp sync would wait for, had they not ended.
  Threads ended = 0;
  /// For a fence or an access.
  Scope scope = Scope::system;
  TracedAccess access;
  /// The index in its program of an event that this one waits for, as a spin loop would.
  std::optional<std::size_t> awaits;

  /// The first of `threads`.
  [[nodiscard]] ThreadId actor() const;
};

/// Events in an order in which they can happen.
using Trace = std::vector<Event>;

Trace random_program(Random& random);
/// The same events, in any order that keeps each thread's own and lets every wait end.
Trace interleave(const Trace& program, Random& random);
/// One numbered line for each event.
std::string to_string(const Trace& trace);

}  // namespace warpdiff::detail::emu::test
