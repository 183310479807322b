#include "emu/engine/engine.hpp"

#include <fmt/core.h>

#include <deque>

#include "core/os/standard_error.hpp"
#include "emu/engine/parallel.hpp"
#include "emu/engine/run.hpp"
#include "emu/engine/worker.hpp"
#include "emu/source/call_hooks.hpp"
#include "emu/source/interrupts.hpp"

namespace warpdiff::detail {

void Behaviour::merge(const Behaviour& other) {
  faulted |= other.faulted;
  used_atomics |= other.used_atomics;
  polled |= other.polled;
  blocks_may_communicate |= other.blocks_may_communicate;
  read_clock |= other.read_clock;
  approximated |= other.approximated;
  synchronised |= other.synchronised;
}

RunResult execute(const Job& job, const DeviceMemory& memory, const RunSettings& settings,
                  std::span<const Observers> observers) {
  Run run(job, memory, settings, observers.size() == 1);
  forbid_calls_into(reinterpret_cast<Address>(settings.invoke));
  Watchdog watchdog(run);
  std::optional<Progress> progress;
  if (settings.host_kernel == nullptr) {
    progress.emplace([&] {
      return fmt::format("{}: block {} of {}", job.kernel->display_name, run.blocks.started(),
                         run.blocks.count());
    });
  }
  std::deque<Worker> workers;
  for (const Observers& own : observers) {
    workers.emplace_back(run, own);
  }
  on_workers(workers.size(), [&](std::size_t index) {
    const Interruptible interruptible(watchdog);
    workers[index].work();
  });

  RunResult result;
  PrintLog printed;
  bool finished = run.blocks.all_started();
  for (Worker& worker : workers) {
    result.behaviour.merge(worker.behaviour);
    printed.merge(std::move(worker.printed));
    finished = finished && !worker.dropped_blocks();
  }
  // A run whose last block ended just as its time ran out is complete.
  const bool in_time = finished && run.halt_reason() == Halt::timed_out;
  result.halt = in_time ? Halt::none : run.halt_reason();
  result.printed = printed.text();
  return result;
}

}  // namespace warpdiff::detail
