#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::instrumentation {

/// The PTX of the control block, and of the functions that instrumented code calls:
///
///     warpdiff_enter()
///     warpdiff_delay(site)
///     warpdiff_stop(site, tag, offset)
///     warpdiff_check_within(site, address, bytes, used_bytes, variable, start, size)
///     warpdiff_check_shared(site, address, bytes, used_bytes)
///     warpdiff_check_generic(site, address, bytes, used_bytes)
///
/// A check returns only if the access is sound. `variables` are the module's own, in the order of
/// their numbers. With `has_other_shared`, they do not cover all of shared memory.
std::string hooks_text(std::span<const ptx::Variable* const> variables, bool has_other_shared,
                       std::size_t sites);

/// Code that finds the variable of a state space that starts nearest below %address, if it is no
/// further than %nearest. It sets %nearest, %start, %size and %variable, and spoils %p, %candidate
/// and %distance.
std::string search_text(std::string_view space, std::span<const ptx::Variable* const> variables);

/// An instruction that puts a variable's size into a 64-bit register.
std::string size_instruction(const ptx::Variable& variable, std::string_view destination);

}  // namespace warpdiff::detail::instrumentation
