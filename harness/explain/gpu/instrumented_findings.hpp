#pragma once

#include <string>

#include "device/gpu.hpp"
#include "harness/pipeline/policy.hpp"

// What the instrumented kernel adds to a launch's findings. `where` names the GPU, as in "on the
// GPU (NVIDIA H100, live)".

namespace warpdiff::detail {

/// Folds each bad access that the GPU made into the emulator's finding of it, or else reports it.
/// Notes an instrumented kernel that could not run.
void report_bad_accesses(const Job& job, const GpuOutcome& gpu, const std::string& where,
                         Findings& findings);

/// Notes the instructions that the instrumented kernel left alone, where the emulator may not have
/// checked them either, or where a finding has no explanation. Call it once all the others are in.
void note_gaps(const Job& job, Findings& findings);

/// Tells the finding that accounts for a trap or a failed assert which thread it was on the GPU.
void name_aborting_thread(const Job& job, const GpuOutcome& gpu, const std::string& where,
                          Findings& findings);

/// Whether shaking could show one of the findings, kept or excused, on the GPU.
bool calls_for_shaking(const Findings& findings);

/// Tells races, and reads of unset memory, what shaking showed. It never makes a finding.
void report_shaking(const Job& job, const Shaking& shaking, Findings& findings);

}  // namespace warpdiff::detail
