#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harness/explain/writes/written_scalars.hpp"

// What the writes of many threads tell of a memory.

namespace warpdiff::detail {

/// The writes to a byte, summed up by site.
std::vector<SiteWrites> writers_of(std::span<const Write> writes, const WatchedByte& byte);

/// The elements of a window that `own` changes and `other` does not touch.
std::optional<OneSidedWrites> find_lone_writes(std::span<const Write> own,
                                               std::span<const Write> other,
                                               const RegionWindow& window, Regions regions);

/// Of the first memory in which two threads' writes conflict, and the code has nothing that could
/// have ordered them. Atomics do not conflict with each other, nor stores of one value.
std::optional<WriteConflict> find_write_conflict(std::span<const Write> writes,
                                                 const WriteOrdering& ordering, Regions regions);

}  // namespace warpdiff::detail
