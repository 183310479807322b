#pragma once

#include <filesystem>

#include "core/model/job.hpp"

namespace warpdiff::detail {

/// Writes to a folder the launch as the GPU worker takes it, and a script that runs the worker on
/// it in cuda-gdb. Of launches with one kernel and shape, a process keeps its first.
/// A failure is told on the standard error stream, and changes no verdict.
void save_for_cuda_gdb(const Job& job, int gpu_architecture, const std::filesystem::path& folder);

}  // namespace warpdiff::detail
