// The runs after the checked one, each of which answers a question about the launch.

#include <algorithm>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "emu/debugger/replay.hpp"
#include "emu/emulator.hpp"
#include "emu/observers.hpp"
#include "emu/source/loaded_image.hpp"

namespace warpdiff::detail {
namespace {

/// A rerun times out at this multiple of the checked run's time, plus a margin in seconds.
constexpr double repeat_time_factor = 20;
constexpr double repeat_time_margin = 2;

template <class Watcher>
std::vector<Observers> one_each(std::vector<Watcher>& watchers) {
  std::vector<Observers> observers;
  observers.reserve(watchers.size());
  for (Watcher& observer : watchers) {
    observers.push_back({&observer});
  }
  return observers;
}

}  // namespace

bool Emulator::run_watched(const Job& job, Observer& observer) const {
  const DeviceMemory memory = unchecked_memory(job, settings_.fill);
  const std::vector<Observers> observers{Observers{&observer}};
  const RunResult result = executor_->execute(job, memory, repeat_settings(), observers);
  return result.halt == Halt::none && !result.behaviour.faulted;
}

DeviceMemory Emulator::unchecked_memory(const Job& job, const UndefinedFill& fill) const {
  return {job, *executor_, fill, DeviceMemory::Use::trial, workers_};
}

RunSettings Emulator::repeat_settings() const {
  RunSettings settings = settings_;
  const double all_cores = checked_seconds_ * static_cast<double>(workers_);
  settings.timeout =
      std::min(settings_.timeout.value_or(0), all_cores * repeat_time_factor + repeat_time_margin);
  return settings;
}

Trial Emulator::try_with(const Variation& variation) const {
  RunSettings settings = repeat_settings();
  settings.fill = variation.fill;
  settings.math_error = variation.math_error;
  settings.schedule = variation.schedule.value_or(settings.schedule);
  settings.seed += variation.reseed;
  const bool is_serial = depends_on_timing_ || variation.schedule || variation.observer != nullptr;
  std::vector<FootprintObserver> watchers(is_serial ? 1 : workers_);
  std::vector<Observers> observers = one_each(watchers);
  if (variation.observer != nullptr) {
    observers.front().push_back(variation.observer);
  }
  std::deque<RandomRounding> roundings;
  if (variation.rounding_seed) {
    for (Observers& own : observers) {
      own.push_back(&roundings.emplace_back(*variation.rounding_seed));
    }
  }
  const Job& job = variation.job != nullptr ? *variation.job : job_;
  const DeviceMemory memory = unchecked_memory(job, settings.fill);
  Trial trial{emulation_of(executor_->execute(job, memory, settings, observers), memory)};
  for (const FootprintObserver& observer : watchers) {
    trial.footprint += observer.footprint();
  }
  return trial;
}

std::vector<std::optional<Access>> Emulator::find_writers(std::span<const RegionByte> bytes) const {
  const DeviceMemory memory = unchecked_memory(job_, settings_.fill);
  std::vector<Address> addresses;
  for (const RegionByte& byte : bytes) {
    addresses.push_back(memory.object_of(byte.region).begin + byte.offset);
  }
  std::vector<LastWriteObserver> watchers(depends_on_timing_ ? 1 : workers_,
                                          LastWriteObserver(addresses));
  executor_->execute(job_, memory, repeat_settings(), one_each(watchers));

  std::vector<std::optional<Access>> writers(bytes.size());
  for (const LastWriteObserver& observer : watchers) {
    for (std::size_t index = 0; index < writers.size(); ++index) {
      if (const std::optional<RawAccess>& raw = observer.writers()[index]) {
        writers[index] = resolve(*raw);
      }
    }
  }
  return writers;
}

std::optional<InvolvedThreads> Emulator::find_writing_threads(std::size_t region,
                                                              const IndexSet& elements) const {
  const DeviceMemory memory = unchecked_memory(job_, settings_.fill);
  std::vector<WritingThreadsObserver> watchers(
      depends_on_timing_ ? 1 : workers_,
      WritingThreadsObserver(memory.object_of(region), elements));
  executor_->execute(job_, memory, repeat_settings(), one_each(watchers));
  IndexSet threads;
  for (const WritingThreadsObserver& observer : watchers) {
    threads.merge(observer.threads());
  }
  return threads.size() != 0 ? std::optional(map_threads(threads, job_.shape)) : std::nullopt;
}

Access Emulator::resolve(const RawAccess& raw) const {
  return detail::resolve(raw, job_, *executor_);
}

HostBranchRun Emulator::run_host_branches(KernelAddress host_kernel) const {
  return detail::run_host_branches(job_, invoke_, host_kernel, repeat_settings());
}

void Emulator::replay_for_debugger(std::span<const Diagnostic> findings, bool has_finished) const {
  if (executor_->reports_accesses() && debugger_is_attached()) {
    replay_in_debugger({job_, invoke_, settings_, findings, has_finished, depends_on_timing_});
  }
}

}  // namespace warpdiff::detail
