#pragma once

// The race screen's rule for one granule of memory.

#include <cstddef>
#include <cstdint>

#include <warpdiff/finding.hpp>

#include "emu/source/built_ins.hpp"

namespace warpdiff::detail::race_filter {

/// A set of the ways in which a granule has been used.
using Uses = std::uint64_t;
inline constexpr Uses plain_read = 1;
inline constexpr Uses plain_write = 2;
inline constexpr Uses atomic16 = 4;
inline constexpr Uses atomic32 = 8;
inline constexpr Uses atomic64 = 16;
/// Comes with one of the three above.
inline constexpr Uses block_scoped = 32;

// A granule's cell sums up its accesses in one word, which is 0 before the first:
//   bits  0-5   the uses since the block's last barrier
//   bits  6-11  all uses
//   bits 12-21  the first thread that has used it since that barrier
//   bit  22     `several_threads`: another has used it too
//   bits 23-34  the barriers that the block had passed; when this wraps, it only adds a suspect
//   bits 35-63  the one block that has used it, plus 1, or `several_blocks`
inline constexpr int all_uses_shift = 6;
inline constexpr int thread_shift = 12;
inline constexpr int phase_shift = 23;
inline constexpr int block_shift = 35;
inline constexpr std::uint64_t uses_mask = 63;
inline constexpr std::uint64_t phase_mask = 4095;
inline constexpr std::uint64_t several_threads = std::uint64_t{1024} << thread_shift;
inline constexpr std::uint64_t several_blocks = ~std::uint64_t{0} << block_shift;

constexpr std::uint64_t owner_of(std::uint64_t block, std::uint32_t phase, std::uint32_t thread) {
  return (block + 1) << block_shift | (phase & phase_mask) << phase_shift |
         std::uint64_t{thread} << thread_shift;
}

/// Volatile accesses count as plain ones.
constexpr Uses use_of(Operation operation, std::size_t size, Scope scope) {
  if (operation != Operation::atomic) {
    return operation == Operation::read ? plain_read : plain_write;
  }
  const Uses narrow = scope == Scope::block ? block_scoped : 0;
  switch (size) {
    case 2:
      return atomic16 | narrow;
    case 4:
      return atomic32 | narrow;
    case 8:
      return atomic64 | narrow;
    default:
      return plain_write;  // Other sizes are too rare for a use of their own.
  }
}

/// Whether different threads can use a granule in all these ways with no race.
constexpr bool are_compatible(Uses uses) {
  // std::has_single_bit would be a library call, where the processor is not known to have popcnt.
  return uses != plain_write && (uses & (uses - 1)) == 0;
}

struct Step {
  std::uint64_t cell;
  bool is_candidate;
};

/// Whether several threads of an owner's block have only read a granule since its last barrier.
/// One more read changes nothing then.
constexpr bool is_only_read(std::uint64_t cell, std::uint64_t owner) {
  constexpr std::uint64_t ignored = several_threads - (std::uint64_t{1} << all_uses_shift);
  return ((cell ^ owner) & ~ignored) == (several_threads | plain_read);
}

/// What one more access makes of a cell that no other block has used.
[[gnu::always_inline]] inline Step step_within_block(std::uint64_t cell, std::uint64_t owner,
                                                     Uses use) {
  const std::uint64_t differs = cell ^ owner;
  // Any difference in the thread's bits carries into the flag above them.
  const std::uint64_t carried = differs + several_threads - (std::uint64_t{1} << thread_shift);
  const std::uint64_t joined = cell | (carried & several_threads);
  const std::uint64_t renewed = (cell & uses_mask << all_uses_shift) | owner;
  const bool is_recent = differs < std::uint64_t{1} << phase_shift;
  const std::uint64_t next = (is_recent ? joined : renewed) | use << all_uses_shift | use;
  const Uses own = use & ~block_scoped;
  const Uses incompatible = own == plain_write ? uses_mask : uses_mask & ~block_scoped & ~own;
  return {next, (next & (several_threads | incompatible)) > several_threads};
}

/// What one more access makes of a cell.
[[gnu::always_inline]] inline Step step(std::uint64_t cell, std::uint64_t owner, Uses use) {
  if (cell != 0 && (cell ^ owner) >> block_shift != 0) [[unlikely]] {
    const Uses all = (cell >> all_uses_shift & uses_mask) | use;
    return {several_blocks | all << all_uses_shift, !are_compatible(all)};
  }
  return step_within_block(cell, owner, use);
}

}  // namespace warpdiff::detail::race_filter
