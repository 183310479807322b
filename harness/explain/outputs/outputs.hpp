#pragma once

#include <optional>
#include <set>
#include <string>

#include "device/gpu.hpp"
#include "emu/emulator.hpp"
#include "harness/compare/comparison.hpp"
#include "harness/explain/gpu/write_diff.hpp"
#include "harness/explain/outputs/causes.hpp"
#include "harness/explain/outputs/excuses.hpp"
#include "harness/explain/outputs/reference.hpp"
#include "harness/pipeline/gpu_side.hpp"
#include "harness/pipeline/policy.hpp"
#include "harness/pipeline/setup.hpp"

namespace warpdiff::detail {

/// Compares what a finished emulation left in memory with other results of the same launch.
class OutputDiff {
 public:
  OutputDiff(const GpuSide& gpu_side, const Emulator& emulator, const Emulation& checked,
             Findings& findings);

  /// `where` names the GPU, as in "on the GPU (NVIDIA H100, live)". The outcome takes what the
  /// write diff learns.
  void against_gpu(GpuOutcome& gpu, const std::string& where);
  /// For the buffers that have a host reference, and no mismatch with the GPU.
  void against_references();
  /// Runs the host program's copy of the kernel, if it may differ from the device's.
  void against_host_branches(KernelAddress host_kernel);

 private:
  void diff_region(std::size_t region, const GpuOutcome& gpu, const std::string& where);
  /// What is wrong with a result, given a bug that is known to explain it, or given none.
  [[nodiscard]] std::optional<Diagnostic> symptom_in(std::size_t region, const Contents& result,
                                                     const std::string& where) const;
  std::optional<Diagnostic> judge(std::size_t region, const Contents& result, const GpuOutcome& gpu,
                                  const std::string& where);
  [[nodiscard]] std::optional<Mismatch> compare(std::size_t region, const Contents& left,
                                                const Contents& right) const;
  /// `other` is who computed the right-hand values, as in "the GPU".
  [[nodiscard]] Diagnostic mismatch_finding(std::size_t region, const Mismatch& mismatch,
                                            const Contents& left, const Contents& right,
                                            const std::string& where, const char* other) const;
  void name_writers(Diagnostic& finding, std::size_t region, const Mismatch& mismatch) const;
  /// For a region whose results agree as far as the order of atomics lets them.
  std::optional<Diagnostic> check_sums(std::size_t region, const GpuOutcome& gpu,
                                       const std::string& where);
  void note_changes_by_instrumentation(const GpuOutcome& gpu, const std::string& where);
  /// Nothing if the region has no reference, or the launch has no part in it.
  [[nodiscard]] std::optional<Expected> expected_in(std::size_t region) const;
  /// What the reference makes of a difference between the two sides, if there is one.
  void consult_reference(Diagnostic& finding, std::size_t region, const Contents& result);
  std::optional<Mismatch> departure_from(const Expected& expected, std::size_t region);
  /// Where the GPU's runs disagree with each other, if they do.
  [[nodiscard]] std::optional<Mismatch> variation_in(std::size_t region,
                                                     const GpuOutcome& gpu) const;
  void note_variation(Diagnostic& finding, std::size_t region, const GpuOutcome& gpu) const;
  [[nodiscard]] bool races_are_allowed_in(std::size_t region) const;
  [[nodiscard]] std::optional<std::string> reason_to_skip_host_branches() const;

  const GpuSide& gpu_side_;
  const Setup& setup_;
  const Emulator& emulator_;
  const Emulation& checked_;
  Findings& findings_;
  Sensitivity sensitivity_;
  Excuses excuses_;
  Causes causes_;
  /// Present once a GPU is being compared.
  std::optional<WriteDiff> write_diff_;
  /// The regions whose references have had their say.
  std::set<std::size_t> consulted_;
};

/// Warns of each buffer that had no values before the launch, and that it left partly unwritten.
void check_unwritten_outputs(const Setup& setup, const Emulation& checked, Findings& findings);

}  // namespace warpdiff::detail
