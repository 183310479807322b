#include "emu/checks/launch_limits.hpp"

#include <cuda_occupancy.h>

#include <algorithm>
#include <array>
#include <set>
#include <string>

#include "core/findings/facts/kernel.hpp"
#include "emu/engine/engine.hpp"

namespace warpdiff::detail::emu {
namespace {

/// A multiprocessor has `partitions` equal parts. A warp gets its registers from one of them, in
/// multiples of `register_unit`.
constexpr std::uint64_t register_unit = 256;
constexpr std::uint64_t partitions = 4;

using Of = fact::LaunchLimit::Of;
using BrokenLimits = std::vector<fact::LaunchLimit>;

void check_extent(BrokenLimits& broken, Of of, dim3 size, uint3 most) {
  const std::array sizes{size.x, size.y, size.z};
  const std::array limits{most.x, most.y, most.z};
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 0 || sizes[axis] > limits[axis]) {
      broken.push_back({of, sizes[axis], limits[axis], "xyz"[axis]});
    }
  }
}

/// Adds only the first limit that the number of threads in a block breaks.
void check_threads(BrokenLimits& broken, const Job& job, const Target& target,
                   bool checks_registers) {
  const Resources resources = resources_on(*job.build, *job.kernel, target);
  const std::uint64_t threads = volume(job.shape.block);
  const auto bound = static_cast<std::uint64_t>(job.kernel->max_threads);
  const std::uint64_t by_registers = threads_by_registers(resources, target);
  if (threads > most_threads_per_block) {
    broken.push_back({.of = Of::block_threads,
                      .value = threads,
                      .limit = most_threads_per_block,
                      .block = job.shape.block});
  } else if (bound != 0 && threads > bound) {
    broken.push_back({Of::launch_bound, threads, bound});
  } else if (checks_registers && threads > by_registers) {
    broken.push_back({.of = Of::registers,
                      .value = threads,
                      .limit = by_registers,
                      .thread_registers = resources.registers,
                      .block_registers = target.registers_per_block});
  }
}

void check_stated_sizes(BrokenLimits& broken, const Job& job) {
  const Kernel& kernel = *job.kernel;
  const auto by_axis = [](dim3 size) { return std::array{size.x, size.y, size.z}; };
  const std::array block = by_axis(job.shape.block);
  const std::array grid = by_axis(job.shape.grid);
  const std::array cluster = by_axis(job.shape.cluster);
  for (std::size_t axis = 0; axis < block.size() && broken.empty(); ++axis) {
    if (!kernel.block_size.empty() && block[axis] != kernel.block_size[axis]) {
      broken.push_back({Of::block_size, block[axis], kernel.block_size[axis], "xyz"[axis]});
    }
    if (!kernel.cluster_size.empty() && cluster[axis] != kernel.cluster_size[axis]) {
      broken.push_back({Of::stated_cluster, cluster[axis], kernel.cluster_size[axis], "xyz"[axis]});
    } else if (cluster[axis] == 0 || grid[axis] % cluster[axis] != 0) {
      broken.push_back({Of::cluster_size, grid[axis], cluster[axis], "xyz"[axis]});
    }
  }
}

void check_shared_memory(BrokenLimits& broken, const Job& job, const Target& target) {
  const Launch& shape = job.shape;
  const std::size_t static_bytes =
      resources_on(*job.build, *job.kernel, target).static_shared_bytes;
  const auto check_total = [&](Of of, std::size_t dynamic, std::size_t limit) {
    if (static_bytes > limit || dynamic > limit - static_bytes) {
      broken.push_back({.of = of,
                        .value = dynamic,
                        .limit = limit,
                        .static_shared_bytes = static_bytes,
                        .gpu = target.name});
    }
  };
  if (shape.max_shared_bytes == 0) {
    check_total(Of::default_shared, shape.shared_bytes, default_shared_limit);
    return;
  }
  check_total(Of::target_shared, shape.max_shared_bytes, target.max_shared_bytes);
  if (shape.shared_bytes > shape.max_shared_bytes) {
    broken.push_back({Of::requested_shared, shape.shared_bytes, shape.max_shared_bytes});
  }
}

}  // namespace

Resources resources_on(const Build& build, const Kernel& kernel, const Target& target) {
  const Cubin* cubin = select_cubin(build, target.architecture);
  const auto& known = kernel.resources;
  if (cubin != nullptr && known.contains(cubin->architecture)) {
    return known.at(cubin->architecture);
  }
  return known.empty() ? Resources{} : known.rbegin()->second;
}

std::uint64_t threads_by_registers(const Resources& resources, const Target& target) {
  const std::uint64_t per_warp = round_up(
      static_cast<std::uint64_t>(std::max(resources.registers, 1)) * warp_size, register_unit);
  return static_cast<std::uint64_t>(target.registers_per_block) / partitions / per_warp *
         partitions * warp_size;
}

std::uint64_t blocks_per_multiprocessor(const Resources& resources, std::uint64_t threads,
                                        std::size_t shared_bytes, const Target& target,
                                        int carveout) {
  cudaOccDeviceProp device;
  device.computeMajor = target.architecture / 10;
  device.computeMinor = target.architecture % 10;
  device.maxThreadsPerBlock = most_threads_per_block;
  device.maxThreadsPerMultiprocessor = target.threads_per_multiprocessor;
  device.regsPerBlock = device.regsPerMultiprocessor = target.registers_per_block;
  device.warpSize = warp_size;
  device.sharedMemPerBlock = default_shared_limit;
  device.sharedMemPerMultiprocessor = target.shared_bytes_per_multiprocessor;
  device.numSms = target.multiprocessors;
  device.sharedMemPerBlockOptin = target.max_shared_bytes;
  device.reservedSharedMemPerBlock = target.architecture >= 80 ? reserved_shared_bytes : 0;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = most_threads_per_block;
  kernel.numRegs = resources.registers;
  kernel.sharedSizeBytes = resources.static_shared_bytes;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = shared_bytes;
  cudaOccDeviceState state;
  state.carveoutConfig = carveout;
  cudaOccResult result{};
  // The toolkit refuses a target that it does not know, which then has only the limit on threads.
  const bool is_known = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                                                static_cast<int>(threads),
                                                                shared_bytes) == CUDA_OCC_SUCCESS;
  return std::min<std::uint64_t>(
      target.blocks_per_multiprocessor,
      is_known ? result.activeBlocksPerMultiprocessor
               : target.threads_per_multiprocessor / round_up(threads, warp_size));
}

std::uint64_t most_resident_blocks(const Job& job, const Target& target) {
  const std::uint64_t each =
      blocks_per_multiprocessor(resources_on(*job.build, *job.kernel, target),
                                volume(job.shape.block), job.shape.shared_bytes, target);
  return std::max<std::uint64_t>(each, 1) * static_cast<std::uint64_t>(target.multiprocessors);
}

std::size_t device_stack_bytes(const Job& job, const Target& target) {
  return job.stack_bytes -
         std::min(resources_on(*job.build, *job.kernel, target).frame_bytes, job.stack_bytes);
}

std::vector<Diagnostic> check_launch_limits(const Job& job, const Target& target,
                                            bool gpu_decides) {
  BrokenLimits broken;
  check_extent(broken, Of::block_extent, job.shape.block, largest_block);
  if (broken.empty()) {
    const bool is_estimate = select_cubin(*job.build, target.architecture) == nullptr;
    check_threads(broken, job, target, !(is_estimate && gpu_decides));
  }
  check_extent(broken, Of::grid_extent, job.shape.grid, largest_grid);
  check_stated_sizes(broken, job);
  const bool has_clusters = std::max(target.architecture, job.build->architecture) >= 90;
  if (const unsigned most = has_clusters ? largest_cluster(job.shape.allows_large_clusters) : 1;
      volume(job.shape.cluster) > most) {
    broken.push_back({Of::cluster_blocks, volume(job.shape.cluster), most});
  }
  check_shared_memory(broken, job, target);
  constexpr std::size_t most_local_bytes = std::size_t{512} << 10;
  if (const std::size_t frame = resources_on(*job.build, *job.kernel, target).frame_bytes;
      frame > most_local_bytes) {
    broken.push_back({Of::local_memory, frame, most_local_bytes});
  }
  if (broken.empty() && job.cooperative) {
    const std::uint64_t blocks = volume(job.shape.grid);
    if (const std::uint64_t most = most_resident_blocks(job, target); blocks > most) {
      broken.push_back(
          {.of = Of::cooperative_blocks, .value = blocks, .limit = most, .gpu = target.name});
    }
  }
  std::vector<Diagnostic> findings;
  for (const fact::LaunchLimit& limit : broken) {
    findings.push_back({.kind = Kind::invalid_launch, .fact = limit});
  }
  return findings;
}

std::vector<Diagnostic> check_layouts(std::span<const LayoutConflict> conflicts) {
  std::vector<Diagnostic> findings;
  std::set<std::string> seen;
  for (const auto& [type, host_bytes, device_bytes, difference] : conflicts) {
    if (seen.insert(type).second) {
      findings.push_back(
          {.kind = Kind::layout_mismatch,
           .fact = fact::LayoutMismatch{type, host_bytes, device_bytes, difference}});
    }
  }
  return findings;
}

}  // namespace warpdiff::detail::emu
