#pragma once

#include "core/ptx/module.hpp"

namespace warpdiff::detail::inline core::ptx {

/// Whether a kernel may store, outside its own stack, a value that is computed from the address of
/// a variable or a function. Such a value depends on where the compiler put things.
///
/// The analysis ignores control flow, and treats all parameters and locals as one place.
bool may_store_addresses(const Module& module, const Function& entry);

}  // namespace warpdiff::detail::inline core::ptx
