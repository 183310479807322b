#pragma once

// The two passes over a decoded function's control flow.

#include <vector>

#include "emu/ptx/program.hpp"

namespace warpdiff::detail::emu {

/// Sorts the basic blocks so that each comes after those that lead to it, and each loop comes
/// before the code that follows it. Drops unreachable code. The last instruction must not go on.
void order_blocks(std::vector<PtxInstruction>& code);

/// Lets registers that are never live together share a slot. PTX has a register for each value, and
/// 32 lanes of each would not fit in the cache.
void allocate_registers(DecodedFunction& function);

}  // namespace warpdiff::detail::emu
