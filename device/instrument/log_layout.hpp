#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "device/instrument/write_trace.hpp"

// The write log is a buffer that only its own run has. It holds a LogHeader, a spare LogEntry for
// the writes that are not kept, the entries, and a count of barriers for each thread. What the host
// does not set is poison.

namespace warpdiff::detail::instrumentation {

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
