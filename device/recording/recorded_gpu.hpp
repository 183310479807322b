#pragma once

#include <filesystem>

#include "device/gpu.hpp"

namespace warpdiff::detail {

/// `warpdiff recordings prune` sets it to a file, to which each replay adds its recording's path.
inline constexpr const char* replay_log_variable = "WARPDIFF_DETAIL_REPLAY_LOG";

/// A folder of recorded outcomes, one file a launch. Threads and processes may share a folder.
class RecordedGpu final : public Gpu {
 public:
  explicit RecordedGpu(std::filesystem::path folder);

  [[nodiscard]] bool is_live() const override { return false; }
  std::vector<const Build*> builds_to_try(const Image& image) override;

  /// Answers with the runs that were recorded, whatever the settings ask for.
  GpuAnswer run(const Job& job, const GpuSettings& settings) override;

  /// Makes the folder if need be. Throws Error if the recording cannot be written, and then leaves
  /// an earlier one as it was.
  void store(const Job& job, const GpuOutcome& outcome);

 private:
  std::filesystem::path folder_;
};

}  // namespace warpdiff::detail
