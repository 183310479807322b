#include "emu/checks/launch_limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/findings/phrases.hpp"
#include "emu/engine/engine.hpp"

namespace warpdiff::detail {
namespace {

/// A warp's registers come in units of this many, from one of a multiprocessor's partitions.
constexpr std::uint64_t register_unit = 256;
constexpr std::uint64_t partitions = 4;

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

class Limits {
 public:
  void require(bool holds, std::string message, const char* help) {
    if (!holds) {
      broken_.push_back({.kind = Kind::invalid_launch, .fact = std::move(message), .help = help});
    }
  }

  void require_extent(const char* name, dim3 size, uint3 most, const char* help) {
    const std::array sizes{size.x, size.y, size.z};
    const std::array limits{most.x, most.y, most.z};
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      const char letter = "xyz"[axis];
      require(sizes[axis] != 0, fmt::format("{}.{} is 0, and must be at least 1", name, letter),
              "skip the launch when there is nothing to do");
      require(
          sizes[axis] <= limits[axis],
          fmt::format("{}.{} is {}, over the limit of {}", name, letter, sizes[axis], limits[axis]),
          help);
    }
  }

  [[nodiscard]] bool all_hold() const { return broken_.empty(); }
  std::vector<Diagnostic> take() { return std::move(broken_); }

 private:
  std::vector<Diagnostic> broken_;
};

void require_shared_memory(Limits& limits, const Launch& shape, std::size_t static_bytes,
                           const Target& target) {
  const auto fits = [&](std::size_t dynamic, std::size_t limit) {
    return static_bytes <= limit && dynamic <= limit - static_bytes;
  };
  if (shape.max_shared_bytes == 0) {
    limits.require(
        fits(shape.shared_bytes, default_shared_limit),
        fmt::format("{} bytes of static and {} of dynamic shared memory are over the "
                    "limit of {} (48 KiB)",
                    static_bytes, shape.shared_bytes, default_shared_limit),
        "use less, or opt in to more with cudaFuncSetAttribute or Launch::max_shared_bytes");
    return;
  }
  limits.require(
      fits(shape.max_shared_bytes, target.max_shared_bytes),
      fmt::format("{} bytes of static shared memory and a max_shared_bytes of {} are "
                  "over the limit of {} on the {}",
                  static_bytes, shape.max_shared_bytes, target.max_shared_bytes, target.name),
      "use less shared memory for each block");
  limits.require(
      shape.shared_bytes <= shape.max_shared_bytes,
      fmt::format("{} bytes of dynamic shared memory are over the max_shared_bytes of {}",
                  shape.shared_bytes, shape.max_shared_bytes),
      "opt in to more with cudaFuncSetAttribute or Launch::max_shared_bytes");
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
                                        std::size_t shared_bytes, const Target& target) {
  const std::uint64_t lanes = round_up(threads, warp_size);
  const std::size_t shared = resources.static_shared_bytes + shared_bytes + reserved_shared_bytes;
  return std::min({static_cast<std::uint64_t>(target.blocks_per_multiprocessor),
                   static_cast<std::uint64_t>(target.threads_per_multiprocessor) / lanes,
                   threads_by_registers(resources, target) / lanes,
                   target.shared_bytes_per_multiprocessor / shared});
}

std::vector<Diagnostic> check_launch_limits(const Job& job, const Target& target,
                                            bool gpu_decides) {
  const Launch& shape = job.shape;
  const Resources resources = resources_on(*job.build, *job.kernel, target);
  const std::uint64_t threads = volume(shape.block);
  Limits limits;
  limits.require_extent("block", shape.block, largest_block,
                        "use smaller blocks, and more of them");
  if (limits.all_hold()) {
    limits.require(
        threads <= most_threads_per_block,
        fmt::format("a block of {}x{}x{} has {} threads, over the limit of {}", shape.block.x,
                    shape.block.y, shape.block.z, threads, most_threads_per_block),
        "use smaller blocks, and more of them");
  }
  if (limits.all_hold()) {
    const auto bound = static_cast<std::uint64_t>(job.kernel->max_threads);
    limits.require(
        bound == 0 || threads <= bound,
        fmt::format("a block has {} threads, over the kernel's launch bound of {}", threads, bound),
        "use smaller blocks, or raise the bound");
  }
  const bool is_estimate = select_cubin(*job.build, target.architecture) == nullptr;
  if (limits.all_hold() && !(is_estimate && gpu_decides)) {
    const std::uint64_t most = threads_by_registers(resources, target);
    limits.require(threads <= most,
                   fmt::format("{} threads of {} registers each are over the limit of {} registers "
                               "for a block, which allows {} such threads",
                               threads, resources.registers, target.registers_per_block, most),
                   "use smaller blocks, or state the block's size as max_threads or "
                   "__launch_bounds__, so that nvcc uses fewer registers");
  }
  limits.require_extent("grid", shape.grid, largest_grid,
                        "put the long dimension on grid.x, or loop over it in the kernel");
  require_shared_memory(limits, shape, resources.static_shared_bytes, target);
  if (limits.all_hold() && job.cooperative) {
    const std::uint64_t most = most_resident_blocks(job, target);
    limits.require(volume(shape.grid) <= most,
                   fmt::format("a cooperative launch has {} blocks, over the {} that the {} holds "
                               "at once",
                               volume(shape.grid), most, target.name),
                   "size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor");
  }
  return limits.take();
}

std::uint64_t most_resident_blocks(const Job& job, const Target& target) {
  const std::uint64_t each =
      blocks_per_multiprocessor(resources_on(*job.build, *job.kernel, target),
                                volume(job.shape.block), job.shape.shared_bytes, target);
  return std::max<std::uint64_t>(each, 1) * static_cast<std::uint64_t>(target.multiprocessors);
}

std::size_t device_stack_bytes(const Job& job, const Target& target) {
  return default_stack_bytes -
         std::min(resources_on(*job.build, *job.kernel, target).frame_bytes, default_stack_bytes);
}

std::vector<Diagnostic> check_layouts(std::span<const LayoutConflict> conflicts) {
  std::vector<Diagnostic> findings;
  std::set<std::string> seen;
  for (const LayoutConflict& conflict : conflicts) {
    if (!seen.insert(conflict.type).second) {
      continue;
    }
    Diagnostic& finding = findings.emplace_back(Diagnostic{
        .kind = Kind::layout_mismatch,
        .fact = fmt::format("`{}` is laid out differently on the two sides: {} on the host, {} "
                            "on the device",
                            conflict.type, counted(conflict.host_size, "byte"),
                            counted(conflict.device_size, "byte")),
        .help = "keep `#ifdef __CUDA_ARCH__` out of the types that cross between host and device"});
    if (!conflict.difference.empty()) {
      finding.details.push_back(conflict.difference);
    }
    finding.details.emplace_back("the kernel was not run");
  }
  return findings;
}

}  // namespace warpdiff::detail
