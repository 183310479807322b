#pragma once

#include <vector>

#include "emu/engine/shared_memory.hpp"
#include "emu/ptx/loaded_module.hpp"

namespace warpdiff::detail::emu {

/// A wgmma descriptor can name only this much shared memory.
inline constexpr std::uint32_t packed_bytes = 1U << 18;

/// Cooperative groups keep the barriers of wide tiles in shared memory that the driver reserves.
inline constexpr SharedDeclaration reserved_shared{"the driver's shared memory", 1024, 1, false};
inline constexpr std::string_view reserved_shared_register = "%reserved_smem_offset_1";

/// Lays out a kernel's shared variables for descriptors, swizzles and clusters, which compute with
/// their addresses. Each variable has its offset on a GPU, modulo 1024. What room is left of
/// `packed_bytes` goes between them, to catch overruns.
std::vector<PackedVariable> pack_shared_variables(LoadedModule& module, const ptx::Function& kernel,
                                                  std::size_t dynamic_bytes);

}  // namespace warpdiff::detail::emu
