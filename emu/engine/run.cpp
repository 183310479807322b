#include "emu/engine/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "core/os/standard_error.hpp"
#include "emu/engine/parallel.hpp"
#include "emu/engine/worker.hpp"

namespace warpdiff::detail {
namespace {

constexpr auto halt_poll = std::chrono::milliseconds(20);
/// A longer sleep means that a debugger stopped the process, so the excess is not counted.
constexpr auto longest_counted_sleep = 10 * halt_poll;
constexpr auto interrupt_interval = std::chrono::microseconds(200);

/// Halts a run when its time is up. Once the run is halted, for whatever reason, the watchdog
/// interrupts the workers again and again until they have all returned.
void watchdog(const std::stop_token& stop, Run& run,
              std::span<const std::unique_ptr<Worker>> workers) {
  using Clock = std::chrono::steady_clock;
  const std::chrono::duration<double> timeout(*run.settings.timeout);
  Clock::time_point woken = Clock::now();
  Clock::duration running{};
  std::mutex mutex;
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex);
  while (!sleep.wait_for(lock, stop, run.halted() ? interrupt_interval : halt_poll,
                         [&] { return stop.stop_requested(); })) {
    const Clock::time_point before = std::exchange(woken, Clock::now());
    running += std::min<Clock::duration>(woken - before, longest_counted_sleep);
    if (running >= timeout) {
      run.halt(Halt::timed_out);
    }
    if (run.halted()) {
      std::ranges::for_each(workers, &Worker::interrupt);
    }
  }
}

}  // namespace

void Behaviour::merge(const Behaviour& other) {
  faulted |= other.faulted;
  used_atomics |= other.used_atomics;
  polled |= other.polled;
  blocks_may_communicate |= other.blocks_may_communicate;
  read_clock |= other.read_clock;
  approximated |= other.approximated;
  synchronised |= other.synchronised;
}

Run::Run(const Job& launched, const DeviceMemory& device_memory, const RunSettings& run_settings,
         bool is_serial)
    : job(launched),
      memory(device_memory),
      settings(run_settings),
      serial(is_serial),
      thread_order(settings.schedule, settings.seed),
      prefetcher(job, memory),
      blocks(volume(job.shape.grid), settings) {}

RunResult Run::execute(std::span<const std::unique_ptr<Worker>> workers) {
  const std::jthread timer =
      settings.timeout ? std::jthread(watchdog, std::ref(*this), workers) : std::jthread();
  std::optional<Progress> progress;
  if (settings.shows_progress) {
    progress.emplace([&] {
      return fmt::format("{}: block {} of {}", job.kernel->display_name, blocks.started(),
                         blocks.count());
    });
  }
  on_workers(workers.size(), [&](std::size_t index) { workers[index]->work(); });

  RunResult result;
  PrintLog printed;
  bool finished = blocks.all_started();
  for (const std::unique_ptr<Worker>& worker : workers) {
    result.behaviour.merge(worker->behaviour);
    printed.merge(std::move(worker->printed));
    finished = finished && !worker->dropped_blocks();
  }
  // A run whose last block ended just as its time ran out is complete.
  const bool in_time = finished && halt_reason() == Halt::timed_out;
  result.halt = in_time ? Halt::none : halt_reason();
  result.printed = printed.text();
  return result;
}

}  // namespace warpdiff::detail
