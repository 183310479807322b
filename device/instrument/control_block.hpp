#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "core/model/address_space.hpp"
#include "core/model/contents.hpp"
#include "device/instrument/results.hpp"
#include "device/instrument/write_trace.hpp"

// The control block is the one variable that the instrumenter adds to a module. It holds
// ControlHeader, then a SiteEntry for each site, then a BufferEntry for each buffer. It has room
// for as many buffers as there can be, but only the part in use is copied. What the host does not
// set there is poison.

// The write log is a buffer that only its own run has. It holds a LogHeader, a spare LogEntry for
// the writes that are not kept, the entries, and a count of barriers for each thread. What the host
// does not set is poison.

namespace warpdiff::detail::instrumentation {

inline constexpr const char* control_symbol = "warpdiff_ledger";
inline constexpr std::uint64_t blank_word = 0x0101010101010101U * poison_byte;

/// A thread's rank is its block's linear index, shifted by this, plus its own.
inline constexpr int thread_bits = 10;

constexpr GpuThread thread_of(std::uint64_t rank) {
  return {.block = rank >> thread_bits, .thread = rank % (1U << thread_bits)};
}

struct ControlHeader {
  /// Its lowest byte is the poison for shared memory in a run with delays.
  std::uint64_t seed = 0;
  /// Threads whose ranks agree in these bits are delayed alike. 0 is no delays.
  std::uint64_t delay_mask = 0;
  /// 1 to stop at a global address that belongs to nothing known.
  std::uint64_t stops_unknown = 0;
  std::uint64_t dynamic_shared_bytes = 0;
  std::uint64_t buffer_count = 0;
  /// Where the write log lies, for an instrumented kernel that keeps one.
  Address log = 0;
  /// The GPU's time at the first delay.
  std::uint64_t began = blank_word;
};

/// They are in rising order.
struct BufferEntry {
  Address start = 0;
  std::uint64_t size = 0;
};

/// What the threads that stopped at a site left. They only take minima and add, so they need no
/// lock, and the outcome does not depend on their order. Counts start from blank_word.
struct SiteEntry {
  static constexpr int piece_bits = 22;

  // Each of the first four is the least `rank << piece_bits | piece`, so
  // all pieces come from the lowest thread.
  /// The offset from the variable's start, or with no variable the address.
  std::uint64_t offset_low;
  std::uint64_t offset_middle;
  std::uint64_t offset_high;
  /// Twice the variable's number, which counts from 1, plus 1 if only the alignment was wrong.
  std::uint64_t tag;
  std::uint64_t stops;
};

inline constexpr std::size_t sites_offset = sizeof(ControlHeader);

constexpr std::size_t buffers_offset(std::size_t sites) {
  return sites_offset + sites * sizeof(SiteEntry);
}

constexpr std::size_t control_block_bytes(std::size_t sites, std::size_t buffers) {
  return buffers_offset(sites) + buffers * sizeof(BufferEntry);
}

template <class Record>
void write_record(Contents& memory, std::size_t offset, const Record& record) {
  memory.write(offset, std::bit_cast<std::array<std::uint8_t, sizeof(Record)>>(record));
}

template <class Record>
Record read_record(const Contents& memory, std::size_t offset) {
  std::array<std::uint8_t, sizeof(Record)> bytes{};
  memory.read(offset, bytes);
  return std::bit_cast<Record>(bytes);
}

inline constexpr std::size_t log_capacity = std::size_t{1} << 18;
/// Later threads share one count of barriers, which means nothing.
inline constexpr std::uint64_t most_counted_threads = std::uint64_t{1} << 22;

/// A place is an address in a buffer, or else a variable's number shifted by this, plus an offset.
inline constexpr int variable_shift = 32;

struct alignas(Write::most_bytes) LogHeader {
  /// A write is kept if its thread's rank and its place are among these.
  std::uint64_t first_rank = 0;
  std::uint64_t ranks = UINT64_MAX;
  std::uint64_t first_place = 0;
  std::uint64_t places = UINT64_MAX;
  std::uint64_t block_threads = 0;
  /// How many were to be kept. It counts on when the log is full.
  std::uint64_t offered = 0;
  std::array<std::uint64_t, 2> unused{};
};

struct LogEntry {
  /// First, since the instrumented code stores it at the address that the hook gives.
  std::array<std::uint8_t, Write::most_bytes> value;
  std::uint64_t rank;
  std::uint64_t place;
  std::uint64_t site;
  /// Its low half counts up from poison.
  std::uint64_t barriers;
};

inline constexpr std::size_t spare_offset = sizeof(LogHeader);
inline constexpr std::size_t entries_offset = spare_offset + sizeof(LogEntry);
inline constexpr std::size_t counters_offset = entries_offset + log_capacity * sizeof(LogEntry);

}  // namespace warpdiff::detail::instrumentation
