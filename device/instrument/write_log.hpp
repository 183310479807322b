#pragma once

#include <optional>

#include "device/instrument/witness.hpp"
#include "device/writes.hpp"

namespace warpdiff::detail {

/// Runs a witness that logs writes. Gives nothing if the run failed, or if it would miss some.
std::optional<WriteTrace> log_writes(const Witness& witness, Gpu& gpu, const Job& job,
                                     const WriteFilter& filter, double timeout);

}  // namespace warpdiff::detail
