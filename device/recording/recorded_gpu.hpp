#pragma once

#include <filesystem>

#include "device/gpu.hpp"

namespace warpdiff::detail::device {

/// `warpdiff recordings prune` sets this variable to a file. Each replay appends to that file the
/// path of the recording that it used.
inline constexpr const char* replay_log_variable = "WARPDIFF_DETAIL_REPLAY_LOG";

/// A folder of recorded outcomes, one file for each launch. Threads and processes may share it.
class RecordedGpu final : public Gpu {
 public:
  explicit RecordedGpu(std::filesystem::path folder);

  [[nodiscard]] bool is_live() const override { return false; }
  std::vector<const Build*> builds_to_try(const Image& image) override;

  /// Answers with the runs that were recorded, whatever the settings ask for.
  GpuAnswer run(const Job& job, const GpuSettings& settings) override;

  /// Creates the folder if necessary. Throws Error if the recording cannot be written, in which
  /// case an earlier recording is left intact.
  void store(const Job& job, const GpuOutcome& outcome);

 private:
  std::filesystem::path folder_;
};

}  // namespace warpdiff::detail::device
