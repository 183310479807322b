#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <warpdiff/target.hpp>

#include "core/findings/diagnostic.hpp"
#include "core/model/image.hpp"
#include "core/model/job.hpp"

namespace warpdiff::detail::emu {

/// The shared memory that a block may use without opting in to more.
inline constexpr std::size_t default_shared_limit = std::size_t{48} << 10;
/// The shared memory that CUDA reserves for itself in each block.
inline constexpr std::size_t reserved_shared_bytes = 1024;
inline constexpr uint3 largest_block{1024, 1024, 64};
inline constexpr uint3 largest_grid{0x7fffffff, 65535, 65535};

Resources resources_on(const Build& build, const Kernel& kernel, const Target& target);

/// The largest number of threads whose registers fit in one block.
std::uint64_t threads_by_registers(const Resources& resources, const Target& target);

/// How many blocks with this many threads and this much dynamic shared memory fit at once.
std::uint64_t blocks_per_multiprocessor(const Resources& resources, std::uint64_t threads,
                                        std::size_t shared_bytes, const Target& target,
                                        int carveout = -1);

/// Gives a finding for each limit of the target that the launch breaks. With `gpu_decides`, the
/// register limit is skipped if the driver would compile the PTX anew and so change the count.
std::vector<Diagnostic> check_launch_limits(const Job& job, const Target& target, bool gpu_decides);

/// How many of a valid launch's blocks the target holds at once.
std::uint64_t most_resident_blocks(const Job& job, const Target& target);

/// The stack that the target leaves for the kernel's recursive calls.
std::size_t device_stack_bytes(const Job& job, const Target& target);

/// One finding for each type that the host and the device lay out differently.
std::vector<Diagnostic> check_layouts(std::span<const LayoutConflict> conflicts);

/// The most blocks in a cluster, on a GPU that has clusters.
inline unsigned largest_cluster(bool allows_large_clusters) {
  return allows_large_clusters ? 16 : 8;
}

}  // namespace warpdiff::detail::emu
