#pragma once

#include "core/model/contents.hpp"

namespace warpdiff::detail::harness {

/// Whether any aligned word of a chunk is an address of the device or of the PTX executor. A chunk
/// never changes, so one that has none is read only once. The ContextLock must be held.
bool may_hold_addresses(const Contents::Chunk& chunk);

}  // namespace warpdiff::detail::harness
