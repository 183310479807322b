#pragma once

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <cstddef>

namespace warpdiff::detail::emu {

/// Calls work(index) for each index below `workers`, in parallel as far as TBB has threads.
template <class Work>
void on_workers(std::size_t workers, const Work& work) {
  if (workers == 1) {
    work(0);
    return;
  }
  // Isolation keeps a caller's own TBB tasks off a thread that is in the middle of a launch.
  tbb::this_task_arena::isolate(
      [&] { tbb::parallel_for(std::size_t{0}, workers, work, tbb::simple_partitioner()); });
}

/// Calls visit(index) in parallel for each index below `count`. Each call should copy about one
/// chunk. A worker takes consecutive indices, so that two workers seldom fault on the same page.
template <class Visit>
void for_each_chunk(std::size_t count, std::size_t most_workers, const Visit& visit) {
  constexpr std::size_t least_per_worker = 4;
  const std::size_t workers = std::clamp<std::size_t>(count / least_per_worker, 1, most_workers);
  on_workers(workers, [&](std::size_t worker) {
    for (std::size_t index = count * worker / workers; index < count * (worker + 1) / workers;
         ++index) {
      visit(index);
    }
  });
}

}  // namespace warpdiff::detail::emu
