#pragma once

// Checks only a sample of a launch's blocks, for Options::sampled_blocks.

#include <cstdint>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/model/job.hpp"
#include "emu/emulator.hpp"

namespace warpdiff::detail::emu {

/// Gives the linear indices of `count` blocks, sorted. It picks the first and last block, the other
/// corners, the middles of the edges, then random blocks. Empty if the whole grid is to run.
std::vector<std::uint64_t> choose_blocks(const Job& job, std::uint64_t count, std::uint64_t seed);

/// Adds a note on what the sample covered, and drops findings that the missing blocks may explain.
void report_sample(const Job& job, std::uint64_t count, CheckedEmulation& emulation);

/// The part of the GPU's result that a sample can be compared with: the job's initial memory, with
/// the GPU's values wherever the sample changed it.
Memory sampled_part(const Job& job, const Memory& sampled, const Memory& on_gpu);

}  // namespace warpdiff::detail::emu
