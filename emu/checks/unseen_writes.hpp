#pragma once

#include "emu/checks/collector.hpp"
#include "emu/engine/device_memory.hpp"

namespace warpdiff::detail {

/// A check on the hooks themselves, for after a run with the race screen: memory that changed with
/// no hook having touched it was written by code that nothing checked.
void check_unseen_writes(const Job& job, const DeviceMemory& memory, const Memory& result,
                         FindingCollector& collector);

}  // namespace warpdiff::detail
