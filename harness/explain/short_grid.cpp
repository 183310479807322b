// The experiment that shows a grid to be one block short of its output.

#include <algorithm>
#include <array>

#include "harness/compare/elements.hpp"
#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The linear indices of the blocks that come last along an axis.
std::vector<std::uint64_t> last_blocks(dim3 grid, std::size_t axis) {
  std::vector<std::uint64_t> blocks;
  const std::array sizes{grid.x, grid.y, grid.z};
  for (std::uint64_t block = 0; block < emu::volume(grid); ++block) {
    const uint3 index = emu::index_at(block, grid);
    if (std::array{index.x, index.y, index.z}[axis] == sizes[axis] - 1) {
      blocks.push_back(block);
    }
  }
  return blocks;
}

/// Whether one more layer of blocks along the axis would write every element that is unwritten.
bool would_be_filled(const Runs& runs, std::size_t index, std::size_t axis) {
  const Region& region = runs.job.regions[index];
  Job job = runs.job;
  ++*std::array{&job.shape.grid.x, &job.shape.grid.y, &job.shape.grid.z}[axis];
  Contents defined = runs.emulation.memory.defined[index];
  std::vector<AddressRange> writes;
  emu::WriteObserver observer([&](const emu::MemoryAccess& write) {
    if (write.object.begin == region.address) {
      writes.push_back({write.offset, write.size});
    }
  });
  const emu::Variation variation{
      .job = &job, .observer = &observer, .blocks = last_blocks(job.shape.grid, axis)};
  if (!runs.emulator->try_with(variation).run.completed() || writes.empty()) {
    return false;
  }
  std::ranges::sort(writes, {}, &AddressRange::begin);
  for (auto write = writes.begin(); write != writes.end();) {
    const Address start = write->begin;
    Address end = start;
    for (; write != writes.end() && write->begin <= end; ++write) {
      end = std::max(end, write->end());
    }
    defined.write(start, Bytes(end - start, 1));
  }
  return find_unwritten(defined, region.element).count == 0;
}

}  // namespace

std::optional<fact::GridTooSmall> find_missing_blocks(const Runs& runs, std::size_t index) {
  const Region& region = runs.job.regions[index];
  const Contents& defined = runs.emulation.memory.defined[index];
  if (region.variable != nullptr || runs.job.cooperative ||
      emu::volume(runs.job.shape.cluster) != 1 || !region.defined.is_all(0) || defined.is_all(0) ||
      defined.is_all(1)) {
    return std::nullopt;
  }
  const std::uint64_t unwritten = find_unwritten(defined, region.element).count;
  const std::uint64_t written = region.bytes.size() / region.element.size - unwritten;
  const dim3 grid = runs.job.shape.grid;
  const std::array sizes{grid.x, grid.y, grid.z};
  for (std::size_t axis = 0; unwritten != 0 && axis < sizes.size(); ++axis) {
    // A whole further share is what a kernel writes that has no bound, into a buffer with room to
    // spare. A grid that was rounded down leaves less.
    if (unwritten * sizes[axis] < written && would_be_filled(runs, index, axis)) {
      return fact::GridTooSmall{"xyz"[axis], sizes[axis]};
    }
  }
  return std::nullopt;
}

}  // namespace warpdiff::detail::harness
