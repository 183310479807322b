#pragma once

#include "core/model/job.hpp"
#include "emu/emulator.hpp"

namespace warpdiff::detail {

/// What a launch leaves in memory: the GPU's result, or the emulator's where that is null.
/// Empty if neither side has one.
MemoryResult memory_afterwards(const Job& job, const Emulation& emulation, const Memory* on_gpu);

}  // namespace warpdiff::detail
