#include "harness/pipeline/launch_memo.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace warpdiff::detail {
namespace {

constexpr std::size_t most_past_launches = 8;
constexpr std::size_t most_past_bytes = std::size_t{256} << 20;

auto members_of(const Launch& shape) {
  return std::tie(shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y,
                  shape.block.z, shape.shared_bytes, shape.max_shared_bytes);
}

bool is_same_region(const Region& first, const Region& second) {
  return first.address == second.address && first.variable == second.variable &&
         first.name == second.name && first.bytes == second.bytes &&
         first.defined == second.defined;
}

bool is_same_job(const Job& first, const Job& second) {
  return first.kernel == second.kernel && members_of(first.shape) == members_of(second.shape) &&
         first.cooperative == second.cooperative && first.arguments == second.arguments &&
         std::ranges::equal(first.regions, second.regions, is_same_region);
}

}  // namespace

const LaunchResult* LaunchMemo::find(const Job& job, bool is_checked) const {
  const auto found = std::ranges::find_if(launches_, [&](const LaunchResult& past) {
    return past.was_checked == is_checked && is_same_job(past.job, job);
  });
  return found != launches_.end() ? &*found : nullptr;
}

void LaunchMemo::keep(LaunchResult launch) {
  launch.is_repeatable = false;
  launches_.push_back(std::move(launch));
  while (launches_.size() > most_past_launches || bytes_held_alone() > most_past_bytes) {
    launches_.pop_front();
  }
}

/// Counts only the chunks that the memo alone keeps alive, and not those that it shares with the
/// program's memory.
std::size_t LaunchMemo::bytes_held_alone() const {
  std::unordered_map<const Bytes*, long> references;
  std::size_t bytes = 0;
  const auto count = [&](const Contents& contents) {
    for (const auto& [index, chunk] : contents.chunks()) {
      if (++references[chunk.get()] == chunk.use_count()) {
        bytes += chunk->size();
      }
    }
  };
  for (const LaunchResult& past : launches_) {
    for (const Region& region : past.job.regions) {
      count(region.bytes);
      count(region.defined);
    }
    std::ranges::for_each(past.memory.bytes, count);
    std::ranges::for_each(past.memory.defined, count);
  }
  return bytes;
}

}  // namespace warpdiff::detail
