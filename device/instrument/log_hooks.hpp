#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "device/instrument/instructions.hpp"

namespace warpdiff::detail::instrumentation {

/// The PTX of the functions that an instrumented kernel which logs writes calls as well:
///
///     warpdiff_count_barrier()
///     entry = warpdiff_log(site, address)
///
/// It follows hooks_text(), and takes the same variables.
std::string log_hooks_text(std::span<const ptx::Variable* const> variables);

/// The code that logs an access, if that may write memory which other threads see. It takes the
/// address from %warpdiff_address, and spoils %warpdiff_start.
std::string logging_text(std::string_view guard, std::size_t site, const MemoryInstruction& access);

}  // namespace warpdiff::detail::instrumentation
