#pragma once

// The blocks that the program's own code has from malloc and new, so that a copy which overruns one
// is found. The linker's --wrap option reports them. Any thread may call these.

#include <optional>

#include "core/model/address_space.hpp"

namespace warpdiff::detail::harness {

/// Returns `memory`, which may be null.
void* note_host_block(void* memory, std::size_t bytes);
void forget_host_block(const void* memory);
/// The block that holds an address, if it is known.
std::optional<AddressRange> host_block_at(Address address);

}  // namespace warpdiff::detail::harness
