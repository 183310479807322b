#include "harness/explain/gpu/write_diff.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "harness/explain/gpu/instrumented_kernels.hpp"
#include "harness/explain/outputs/excuses.hpp"
#include "harness/explain/outputs/sensitivity.hpp"
#include "harness/explain/writes/divergent_writes.hpp"
#include "harness/explain/writes/sums.hpp"
#include "harness/explain/writes/survey.hpp"

namespace warpdiff::detail {
namespace {

/// Where a whole region's writes do not fit in the log, windows of so many elements are tried.
constexpr std::array<std::size_t, 3> window_elements{1U << 16, 1U << 8, 1};
/// A sum counts as steady if so many reruns with other rounding leave its terms alone.
constexpr std::uint64_t rounding_trials = 8;

WriteFilter whole_of(const Job& job, std::size_t region) {
  return {.window = RegionWindow{region, 0, job.regions[region].bytes.size()}};
}

std::set<GpuThread> threads_at(const WatchedByte& byte, const std::vector<Write>& writes) {
  std::set<GpuThread> threads;
  for (const Write& write : writes) {
    if (write.covers({.index = byte.region}, byte.offset)) {
      threads.insert(write.thread);
    }
  }
  return threads;
}

/// A thread that writes the byte on one side alone, or else the one that does so last.
std::optional<GpuThread> suspect_at(const WatchedByte& byte, const std::vector<Write>& emulated,
                                    const std::vector<Write>& on_gpu) {
  const std::array sides{threads_at(byte, emulated), threads_at(byte, on_gpu)};
  for (std::size_t side = 0; side < sides.size(); ++side) {
    for (const GpuThread& thread : sides.at(side)) {
      if (!sides.at(1 - side).contains(thread)) {
        return thread;
      }
    }
  }
  const auto last = std::find_if(emulated.rbegin(), emulated.rend(), [&](const Write& write) {
    return write.covers({.index = byte.region}, byte.offset);
  });
  return last != emulated.rend() ? std::optional(last->thread) : std::nullopt;
}

bool may_add_floats(const instrumentation::Site& site) {
  return site.form == WriteForm::sum || site.form == WriteForm::swap;
}

}  // namespace

bool WriteDiff::can_ask() const {
  const InstrumentedResult& instrumented = outcome_.instrumented;
  return gpu_side_.is_live() && !checked_.is_sample && outcome_.status == Status::completed &&
         instrumented.failure.empty() && instrumented.stops.empty();
}

WriteProbe WriteDiff::probe_for(const WriteFilter& filter) const {
  return {job_, instrumented_kernel(job_).code().variables, filter};
}

WriteTrace WriteDiff::emulate(const WriteFilter& filter, Variation variation) const {
  WriteProbe probe = probe_for(filter);
  variation.observer = &probe;
  return emulator_.try_with(variation).run.finished ? probe.take_trace()
                                                    : WriteTrace{.is_whole = false};
}

std::optional<WriteDiff::Traces> WriteDiff::trace_both(
    const std::vector<WriteFilter>& filters) const {
  for (const WriteFilter& filter : filters) {
    std::optional<WriteTrace> on_gpu = gpu_side_.log_writes(filter);
    if (!on_gpu) {
      break;
    }
    if (on_gpu->is_whole) {
      if (WriteTrace emulated = emulate(filter); emulated.is_whole) {
        return Traces{filter, std::move(emulated.writes), std::move(on_gpu->writes)};
      }
    }
  }
  return std::nullopt;
}

std::vector<WriteFilter> WriteDiff::windows_from(const WatchedByte& byte) const {
  const Region& region = job_.regions[byte.region];
  const std::size_t start = byte.offset - byte.offset % region.element.size;
  std::vector<WriteFilter> filters{whole_of(job_, byte.region)};
  for (const std::size_t elements : window_elements) {
    const std::size_t size = std::min(elements * region.element.size, region.bytes.size() - start);
    if (size < filters.back().window->size) {
      filters.push_back({.window = RegionWindow{byte.region, start, size}});
    }
  }
  return filters;
}

std::optional<WriteComparison> WriteDiff::survey(const WatchedByte& byte) const {
  const std::optional<Traces> traces = trace_both(windows_from(byte));
  if (!traces) {
    return std::nullopt;
  }
  const Region& region = job_.regions[byte.region];
  const RegionWindow& window = *traces->filter.window;
  WriteComparison log{.byte = byte,
                      .sites = writers_of(traces->on_gpu, byte),
                      .conflict = find_write_conflict(
                          traces->on_gpu, instrumented_kernel(job_).code().ordering, job_.regions)};
  if (window.size != region.bytes.size()) {
    log.covered_elements = window.size / region.element.size;
  }
  if (!has_hooks(*job_.build)) {
    return log;  // The emulator's stores were not seen.
  }
  log.only_on_gpu = find_lone_writes(traces->on_gpu, traces->emulated, window, job_.regions);
  log.only_emulated = find_lone_writes(traces->emulated, traces->on_gpu, window, job_.regions);
  if (const std::optional<GpuThread> suspect = suspect_at(byte, traces->emulated, traces->on_gpu)) {
    follow(*suspect, log);
  }
  return log;
}

/// The whole block is followed, since a thread may only pass on what another got wrong.
void WriteDiff::follow(const GpuThread& thread, WriteComparison& log) const {
  std::optional<Traces> traces =
      trace_both({{.block = thread.block}, {.block = thread.block, .thread = thread.thread}});
  if (!traces) {
    return;
  }
  std::vector<DivergentWrite> divergences =
      find_divergent_writes(traces->emulated, traces->on_gpu, log.byte, job_.regions);
  std::erase_if(divergences, [&](const DivergentWrite& divergence) {
    const MemoryId& memory = divergence.write.memory;
    return !memory.is_shared &&
           gpu_side_.setup().uses[memory.index].rule.method == Rule::Method::ignored;
  });
  if (checked_.behaviour.used_atomics) {
    // A thread whose course hangs on the order of atomics parts from itself.
    for (const Schedule schedule : {Schedule::forward, Schedule::reverse}) {
      const WriteTrace reordered = emulate(traces->filter, {.schedule = schedule});
      for (const DivergentWrite& own : find_divergent_writes(traces->emulated, reordered.writes,
                                                             {.region = SIZE_MAX}, job_.regions)) {
        std::erase_if(divergences, [&](const DivergentWrite& divergence) {
          return divergence.write.thread == own.write.thread;
        });
      }
    }
  }
  if (!divergences.empty()) {
    log.divergence = divergences.front();
  }
  if (!log.conflict) {
    std::erase_if(traces->on_gpu, [](const Write& write) { return !write.memory.is_shared; });
    log.conflict = find_write_conflict(traces->on_gpu, instrumented_kernel(job_).code().ordering,
                                       job_.regions);
  }
}

std::optional<WriteComparison> WriteDiff::log_for(const WatchedByte& byte) {
  std::vector<WriteComparison>& logs = outcome_.instrumented.write_comparisons;
  if (const auto known = std::ranges::find(logs, byte, &WriteComparison::byte);
      known != logs.end()) {
    return *known;
  }
  std::optional<WriteComparison> log = can_ask() ? survey(byte) : std::nullopt;
  if (log) {
    logs.push_back(*log);
    gpu_side_.record_again(outcome_);
  }
  return log;
}

std::optional<WriteConflict> WriteDiff::conflict_in(std::size_t region) {
  std::vector<WriteConflict>& conflicts = outcome_.instrumented.conflicts;
  for (const WriteConflict& conflict : conflicts) {
    if (conflict.first.memory == MemoryId{.index = region}) {
      return conflict;
    }
  }
  if (!can_ask() || instrumented_kernel(job_).code().ordering.by_other_means) {
    return std::nullopt;
  }
  const std::optional<WriteTrace> trace = gpu_side_.log_writes(whole_of(job_, region));
  const std::optional<WriteConflict> conflict =
      trace ? find_write_conflict(trace->writes, instrumented_kernel(job_).code().ordering,
                                  job_.regions)
            : std::nullopt;
  if (conflict) {
    conflicts.push_back(*conflict);
    gpu_side_.record_again(outcome_);
  }
  return conflict;
}

std::optional<ExactSum> WriteDiff::find_wrong_sum(std::size_t region) const {
  if (!can_ask() || std::ranges::none_of(instrumented_kernel(job_).code().sites, may_add_floats)) {
    return std::nullopt;
  }
  const std::optional<Traces> traces = trace_both({whole_of(job_, region)});
  if (!traces) {
    return std::nullopt;
  }
  const SumTerms own(traces->emulated, job_.regions);
  std::vector<ExactSum> wrong = own.differences_in({traces->on_gpu, job_.regions});
  for (std::uint64_t trial = 0; trial < rounding_trials && !wrong.empty(); ++trial) {
    const Job job = with_disturbed_inputs(job_, trial + 1);
    Variation variation = disturbance(job, trial + 1);
    variation.schedule = schedule_of_trial(trial);
    variation.reseed = trial;
    const WriteTrace rerun = emulate(traces->filter, variation);
    if (!rerun.is_whole) {
      return std::nullopt;
    }
    for (const ExactSum& moved : own.differences_in({rerun.writes, job_.regions})) {
      std::erase_if(wrong, [&](const ExactSum& sum) { return sum.scalar == moved.scalar; });
    }
  }
  return wrong.empty() ? std::nullopt : std::optional(wrong.front());
}

std::optional<WriteDiff::WrongSum> WriteDiff::wrong_sum_in(std::size_t region) {
  std::vector<ExactSum>& sums = outcome_.instrumented.sums;
  const auto is_here = [&](const ExactSum& sum) { return sum.scalar.region == region; };
  if (std::ranges::none_of(sums, is_here)) {
    const std::optional<ExactSum> found = find_wrong_sum(region);
    if (!found) {
      return std::nullopt;
    }
    sums.push_back(*found);
    gpu_side_.record_again(outcome_);
  }
  // The emulator's code may have changed since a recording was made.
  const ExactSum& on_gpu = *std::ranges::find_if(sums, is_here);
  const WriteTrace trace = emulate({.window = RegionWindow{region, on_gpu.scalar.offset, 1}});
  const ExactSum emulated = SumTerms(trace.writes, job_.regions).sum_at(on_gpu.scalar);
  if (emulated.terms == 0 || std::abs(emulated.sum - on_gpu.sum) <= on_gpu.tolerance) {
    return std::nullopt;
  }
  return WrongSum{on_gpu, emulated};
}

std::optional<Access> WriteDiff::emulated_write(const DivergentWrite& divergence) const {
  if (!divergence.emulated_ordinal) {
    return std::nullopt;
  }
  const ScalarWrite& place = divergence.write;
  WriteProbe probe = probe_for({.block = place.thread.block, .thread = place.thread.thread});
  static_cast<void>(emulator_.try_with({.observer = &probe}));
  const std::vector<Write> writes = probe.take_trace().writes;
  if (*divergence.emulated_ordinal >= writes.size() ||
      writes[*divergence.emulated_ordinal].memory != place.memory) {
    return std::nullopt;
  }
  return emulator_.resolve(probe.sighting_at(writes[*divergence.emulated_ordinal].site));
}

}  // namespace warpdiff::detail
