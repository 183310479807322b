// The runs after the checked one, each of which answers a question about the launch.

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "core/os/standard_error.hpp"
#include "emu/debugger/replay.hpp"
#include "emu/observers.hpp"
#include "emu/pass.hpp"
#include "emu/ptx/ptx_executor.hpp"

namespace warpdiff::detail::emu {
namespace {

/// A rerun times out at this multiple of the checked run's time, plus a margin in seconds.
constexpr double repeat_time_factor = 20;
constexpr double repeat_time_margin = 2;

/// A copy of the build's PTX with the change, or null if nothing changes. It is made only once.
const Build* with_rounding_change(const Build& build, ptx::RoundingChange change) {
  static auto& builds =
      *new std::map<std::pair<const Build*, ptx::RoundingChange>, std::optional<Build>>;
  const auto [entry, is_new] = builds.try_emplace({&build, change});
  std::optional<Build>& changed = entry->second;
  if (auto text = is_new ? ptx::with_rounding_change(build.ptx, change) : std::nullopt) {
    changed = Build{
        .architecture = build.architecture, .ptx = *std::move(text), .variables = build.variables};
  }
  return changed ? &*changed : nullptr;
}

}  // namespace

DeviceMemory Emulator::unchecked_memory(const Job& job, const UndefinedFill& fill) const {
  return {job, *executor_, fill, DeviceMemory::Use::trial, workers_};
}

double Emulator::rerun_timeout() const {
  return std::min(settings_.timeout.value_or(0), ample_seconds());
}

double Emulator::ample_seconds() const {
  return checked_seconds_ * static_cast<double>(workers_) * repeat_time_factor + repeat_time_margin;
}

RunSettings Emulator::repeat_settings() const {
  RunSettings settings = settings_;
  settings.timeout = rerun_timeout();
  return settings;
}

Trial Emulator::try_with(const Variation& variation) const {
  RunSettings settings = repeat_settings();
  settings.fill = variation.fill;
  settings.math_error = variation.math_error;
  settings.schedule = variation.schedule.value_or(settings.schedule);
  settings.seed += variation.reseed;
  settings.sample = variation.blocks.empty() ? settings.sample : variation.blocks;
  const bool is_serial = depends_on_timing_ || variation.schedule || variation.observer != nullptr;
  std::vector<FootprintObserver> watchers(is_serial ? 1 : workers_);
  std::deque<RandomRounding> roundings;
  std::vector<Observers> observers;
  for (FootprintObserver& watcher : watchers) {
    Observers& own = observers.emplace_back(Observers{&watcher});
    if (variation.observer != nullptr) {
      own.push_back(variation.observer);
    }
    if (variation.rounding_seed) {
      own.push_back(&roundings.emplace_back(*variation.rounding_seed));
    }
  }
  const Job& job = variation.job != nullptr ? *variation.job : job_;
  const DeviceMemory memory = unchecked_memory(job, settings.fill);
  Trial trial{
      emulation_of(executor_->execute(job, memory, settings, observers), job, *executor_, memory)};
  for (const FootprintObserver& observer : watchers) {
    trial.footprint += observer.footprint;
  }
  return trial;
}

std::optional<Emulation> Emulator::try_rounding(ptx::RoundingChange change) const {
  Job job = job_;
  job.build = with_rounding_change(*job_.build, change);
  if (job.build == nullptr) {
    return std::nullopt;
  }
  for (Region& region : job.regions) {
    if (region.variable != nullptr) {
      region.variable = &job.build->variables.at(region.variable - job_.build->variables.data());
    }
  }
  const PtxExecutor executor(*job.build);
  const DeviceMemory memory(job, executor, settings_.fill, DeviceMemory::Use::trial, workers_);
  const std::vector<Observers> observers(depends_on_timing_ ? 1 : workers_);
  return emulation_of(executor.execute(job, memory, repeat_settings(), observers), job, executor,
                      memory);
}

void Emulator::watch_writes(
    const std::function<void(std::size_t, const MemoryAccess&)>& visit) const {
  std::deque<WriteObserver> watchers;
  std::vector<Observers> observers(depends_on_timing_ ? 1 : workers_);
  for (std::size_t worker = 0; worker < observers.size(); ++worker) {
    observers[worker] = {&watchers.emplace_back(std::bind_front(std::cref(visit), worker))};
  }
  executor_->execute(job_, unchecked_memory(job_, settings_.fill), repeat_settings(), observers);
}

Address Emulator::start_of(std::size_t region) const {
  const Variable* variable = job_.regions[region].variable;
  return variable != nullptr ? executor_->address_of(*variable) : job_.regions[region].address;
}

std::vector<std::optional<Access>> Emulator::find_writers(std::span<const RegionByte> bytes) const {
  std::vector<Address> starts;
  for (const RegionByte& byte : bytes) {
    starts.push_back(start_of(byte.region));
  }
  std::vector<std::map<std::size_t, RawAccess>> last_writes(workers_);
  watch_writes([&](std::size_t worker, const MemoryAccess& write) {
    for (std::size_t index = 0; index < bytes.size(); ++index) {
      const std::size_t offset = bytes[index].offset;
      if (write.object.begin == starts[index] && offset - write.offset < write.size) {
        last_writes[worker][index] = raw_access(write, offset);
      }
    }
  });
  std::vector<std::optional<Access>> writers(bytes.size());
  for (const auto& own : last_writes) {
    for (const auto& [index, raw] : own) {
      writers[index] = resolve(raw);
    }
  }
  return writers;
}

std::optional<InvolvedThreads> Emulator::find_writing_threads(std::size_t region,
                                                              const IndexSet& elements) const {
  std::vector<IndexSet> by_worker(workers_);
  watch_writes([&, start = start_of(region)](std::size_t worker, const MemoryAccess& write) {
    const std::size_t element_bytes = write.object.element_bytes;
    for (std::size_t element = write.offset / element_bytes;
         write.object.begin == start && element * element_bytes < write.offset + write.size;
         ++element) {
      if (elements.contains(element)) {
        by_worker[worker].insert(thread_number(write.thread));
      }
    }
  });
  IndexSet threads;
  for (const IndexSet& own : by_worker) {
    threads.merge(own);
  }
  return threads.size() != 0 ? std::optional(map_threads(threads, job_.shape)) : std::nullopt;
}

void Emulator::trace(FootprintTracer& tracer) const {
  const Observers observers{&tracer};
  executor_->execute(job_, unchecked_memory(job_, settings_.fill), settings_, {&observers, 1});
}

std::map<Address, std::size_t> Emulator::region_addresses() const {
  std::map<Address, std::size_t> regions;
  for (std::size_t region = 0; region < job_.regions.size(); ++region) {
    regions[start_of(region)] = region;
  }
  return regions;
}

Access Emulator::resolve(const RawAccess& raw) const {
  return emu::resolve(raw, job_, *executor_);
}

HostBranchRun Emulator::run_host_branches(KernelAddress host_kernel) const {
  RunSettings settings = repeat_settings();
  if (!settings.limits_whole_run) {
    settings.timeout = ample_seconds();  // That process has only an alarm, which sees no progress.
  }
  return emu::run_host_branches(job_, invoke_, host_kernel, settings);
}

void Emulator::replay_for_debugger(std::span<const Diagnostic> findings, bool has_finished) const {
  if (!debugger_is_attached()) {
    return;
  }
  if (runs_ptx_) {
    print_to_stderr("warpdiff: " + job_.kernel->display_name +
                    " ran from PTX, so the debugger cannot stop in it\n");
  } else {
    replay_in_debugger({job_, invoke_, settings_, findings, has_finished, depends_on_timing_});
  }
}

}  // namespace warpdiff::detail::emu
