#pragma once

#include <string>

#include "core/findings/diagnostic.hpp"

#include "harness/explain/gpu/write_diff.hpp"

// What the write diff adds to findings.

namespace warpdiff::detail {

/// Tells a mismatch who wrote the byte on the GPU, which writes only one side made, and where the
/// two runs part ways.
void describe_writes(const Job& job, const Emulator& emulator, WriteDiff& diff,
                     const WatchedByte& byte, Diagnostic& mismatch);

/// Tells a race in a buffer or variable which elements had several writers on the GPU.
void describe_write_conflict(const Job& job, WriteDiff& diff, Diagnostic& race);

/// An error, though the order of atomics may hide it in the results. `where` names the GPU.
Diagnostic wrong_sum_finding(const Job& job, const WriteDiff::WrongSum& sum,
                             const std::string& where);

}  // namespace warpdiff::detail
