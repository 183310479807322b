#pragma once

#include <filesystem>

#include "core/os/process.hpp"
#include "tools/command/exit_status.hpp"

// `warpdiff recordings`. Each throws Error if the folder cannot be read.

namespace warpdiff::detail {

ExitStatus list_recordings(const std::filesystem::path& folder);

/// Names each recording that cannot be used.
ExitStatus verify_recordings(const std::filesystem::path& folder);

struct PruneRequest {
  /// A command that runs all the tests that use the folder. It may be empty.
  Arguments tests;
  bool dry_run = false;
};

/// Removes damaged recordings, what interrupted writes left, and what the tests have no use for.
ExitStatus prune_recordings(const std::filesystem::path& folder, const PruneRequest& request);

}  // namespace warpdiff::detail
