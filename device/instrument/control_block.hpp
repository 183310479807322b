#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/model/address_space.hpp"
#include "device/instrument/results.hpp"
#include "device/instrument/write_trace.hpp"

// The memory layouts that the host shares with instrumented code. Bytes that the host does not set
// start as poison_byte, so counters count up from blank_word.
//
// The control block is the one variable that the instrumenter adds to a module. It holds a
// ControlHeader, a SiteEntry for each site, and a BufferEntry for each buffer. It has room for
// most_watched_buffers, but only the part in use is copied.
//
// The write log is an extra buffer in a run that logs writes. It holds a LogHeader, a spare
// LogEntry that absorbs unlogged writes, the entries, and a barrier counter for each thread.

namespace warpdiff::detail::device::instrumentation {

/// The worker knows the control block by this name, so a change needs a new protocol_version.
inline constexpr const char* control_symbol = "warpdiff_ledger";
inline constexpr std::uint64_t blank_word = 0x0101010101010101U * poison_byte;

/// A thread's rank is `block's linear index << thread_bits | thread's linear index`.
inline constexpr int thread_bits = 10;

constexpr GpuThread thread_of(std::uint64_t rank) {
  return {.block = rank >> thread_bits, .thread = rank % (1U << thread_bits)};
}

struct ControlHeader {
  /// Seeds the delays. In a run with delays, the lowest byte also fills shared memory.
  std::uint64_t seed = 0;
  /// Threads whose ranks agree in these bits get the same delays. 0 means no delays.
  std::uint64_t delay_mask = 0;
  /// 1 to stop a thread at a global address that is in no known buffer or variable.
  std::uint64_t stops_unknown = 0;
  std::uint64_t dynamic_shared_bytes = 0;
  std::uint64_t buffer_count = 0;
  /// The address of the write log, if writes are logged.
  Address log = 0;
  /// The GPU's time at the first delay.
  std::uint64_t began = blank_word;
};

/// The entries are sorted by `start`.
struct BufferEntry {
  Address start = 0;
  std::uint64_t size = 0;
};

/// Records the threads that were stopped at one site. Threads update it only with atomic min and
/// add, so it needs no lock, and its final value does not depend on their order.
struct SiteEntry {
  static constexpr int piece_bits = 22;

  // The first four fields each hold a piece of data from the stopped thread of lowest rank. Every
  // thread applies an atomic min of `rank << piece_bits | piece`, so that thread always wins.
  /// The offset from the variable's start, or the address if there is no variable, in three pieces.
  std::uint64_t offset_low;
  std::uint64_t offset_middle;
  std::uint64_t offset_high;
  /// `2 * variable + misaligned`. Variables are numbered from 1, and 0 means no variable.
  std::uint64_t tag;
  std::uint64_t stops;
};

inline constexpr std::size_t most_watched_buffers = address_space::first_small_slot;
inline constexpr std::size_t sites_offset = sizeof(ControlHeader);

constexpr std::size_t buffers_offset(std::size_t sites) {
  return sites_offset + sites * sizeof(SiteEntry);
}

constexpr std::size_t control_block_bytes(std::size_t sites, std::size_t buffers) {
  return buffers_offset(sites) + buffers * sizeof(BufferEntry);
}

inline constexpr std::size_t log_capacity = std::size_t{1} << 18;
/// Threads beyond this number share one barrier counter, whose value is ignored.
inline constexpr std::uint64_t most_counted_threads = std::uint64_t{1} << 22;

/// The log stores a write's target as a "place". In a buffer, the place is the address. In a
/// variable, the place is `variable's number << variable_shift | offset`.
inline constexpr int variable_shift = 32;

struct alignas(Write::most_bytes) LogHeader {
  /// A write is logged only if its thread's rank and its place lie in these two ranges.
  std::uint64_t first_rank = 0;
  std::uint64_t ranks = UINT64_MAX;
  std::uint64_t first_place = 0;
  std::uint64_t places = UINT64_MAX;
  std::uint64_t block_threads = 0;
  /// How many writes passed the filter. The count goes on after the log is full.
  std::uint64_t offered = 0;
  std::array<std::uint64_t, 2> unused{};
};

struct LogEntry {
  /// The value comes first, since instrumented code stores it at the address that the hook returns.
  std::array<std::uint8_t, Write::most_bytes> value;
  std::uint64_t rank;
  std::uint64_t place;
  std::uint64_t site;
  /// The low 32 bits are the thread's barrier counter.
  std::uint64_t barriers;
};

inline constexpr std::size_t spare_offset = sizeof(LogHeader);
inline constexpr std::size_t entries_offset = spare_offset + sizeof(LogEntry);
inline constexpr std::size_t counters_offset = entries_offset + log_capacity * sizeof(LogEntry);

}  // namespace warpdiff::detail::device::instrumentation
