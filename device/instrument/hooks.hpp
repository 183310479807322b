#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::device::instrumentation {

/// The PTX of the control block, and of the functions that instrumented code calls:
///
///     warpdiff_enter()
///     warpdiff_delay(site)
///     warpdiff_stop(site, tag, offset)
///     warpdiff_check_within(site, address, bytes, used_bytes, variable, start, size)
///     warpdiff_check_shared(site, address, bytes, used_bytes)
///     warpdiff_check_generic(site, address, bytes, used_bytes)
///     warpdiff_count_barrier()             only with `logs_writes`
///     entry = warpdiff_log(site, address)  only with `logs_writes`
///
/// A check returns only if the access is valid. `variables` are the module's variables, in the
/// order of their numbers. `has_other_shared` means that they do not cover all of shared memory.
std::string hooks_text(std::span<const ptx::Variable* const> variables, bool has_other_shared,
                       std::size_t sites, bool logs_writes);

/// An instruction that puts a variable's size into a 64-bit register.
std::string size_instruction(const ptx::Variable& variable, std::string_view destination);

}  // namespace warpdiff::detail::device::instrumentation
