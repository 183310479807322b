#pragma once

// Checking some of a launch's blocks in place of all.

#include <cstdint>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/model/job.hpp"
#include "emu/emulator.hpp"

namespace warpdiff::detail {

/// The linear indices of `count` blocks, rising: the first and the last, the grid's other corners,
/// the middles of its edges, and then random ones. Empty if that would be all of them.
std::vector<std::uint64_t> choose_blocks(const Job& job, std::uint64_t count, std::uint64_t seed);

/// Says what the sample covered, and takes back what only the other blocks' absence explains.
void report_sample(const Job& job, std::uint64_t count, CheckedEmulation& emulation);

/// What of the GPU's result a sample can be compared with: the job's memory, with the GPU's values
/// wherever the sample changed it.
Memory sampled_part(const Job& job, const Memory& sampled, const Memory& on_gpu);

}  // namespace warpdiff::detail
