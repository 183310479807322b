#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "harness/compare/writes.hpp"
#include "harness/explain/explain.hpp"
#include "harness/pipeline/instrumented_kernels.hpp"

namespace warpdiff::detail::harness {
namespace {

using device::instrumentation::Site;

/// If the writes to a whole region do not fit in the log, windows of this many elements are tried.
constexpr std::array<std::size_t, 3> window_elements{1U << 16, 1U << 8, 1};
/// A sum is reported only if this many reruns with other rounding and order leave its terms
/// unchanged.
constexpr std::uint64_t rounding_trials = 8;

const device::instrumentation::InstrumentedPtx& code_of(const Job& job) {
  return instrumented_kernel(job).code();
}

device::WriteFilter whole_of(const Job& job, std::size_t region) {
  return {.window = device::RegionWindow{region, 0, job.regions[region].bytes.size()}};
}

/// Filters for the whole region, and then for ever smaller windows that start at the byte's
/// element.
std::vector<device::WriteFilter> windows_from(const Job& job, const device::WatchedByte& byte) {
  const Region& region = job.regions[byte.region];
  const std::size_t start = byte.offset - byte.offset % region.element.size;
  std::vector<device::WriteFilter> filters{whole_of(job, byte.region)};
  for (const std::size_t elements : window_elements) {
    const std::size_t size = std::min(elements * region.element.size, region.bytes.size() - start);
    if (size < filters.back().window->size) {
      filters.push_back({.window = device::RegionWindow{byte.region, start, size}});
    }
  }
  return filters;
}

std::set<device::GpuThread> threads_at(const device::WatchedByte& byte,
                                       const std::vector<device::Write>& writes) {
  std::set<device::GpuThread> threads;
  for (const device::Write& write : writes) {
    if (write.covers({.index = byte.region}, byte.offset)) {
      threads.insert(write.thread);
    }
  }
  return threads;
}

/// A thread that writes the byte on only one side, or else the emulator's last writer of the byte.
std::optional<device::GpuThread> thread_to_follow(const device::WatchedByte& byte,
                                                  const std::vector<device::Write>& emulated,
                                                  const std::vector<device::Write>& on_gpu) {
  const std::array sides{threads_at(byte, emulated), threads_at(byte, on_gpu)};
  for (std::size_t side = 0; side < sides.size(); ++side) {
    for (const device::GpuThread& thread : sides.at(side)) {
      if (!sides.at(1 - side).contains(thread)) {
        return thread;
      }
    }
  }
  const auto last =
      std::find_if(emulated.rbegin(), emulated.rend(), [&](const device::Write& write) {
        return write.covers({.index = byte.region}, byte.offset);
      });
  return last != emulated.rend() ? std::optional(last->thread) : std::nullopt;
}

bool may_add_floats(const Site& site) {
  return site.form == device::WriteForm::sum || site.form == device::WriteForm::swap;
}

// The functions below turn the indices in a log into names. The indices may come from a recording,
// so they are checked for range first.

bool is_in_range(const device::ScalarWrite& write, const Job& job) {
  const std::size_t memories =
      write.memory.is_shared ? code_of(job).variables.size() : job.regions.size();
  return write.memory.index < memories && write.lane_bytes != 0;
}

fact::ScalarName name_of(const device::ScalarWrite& write, const Job& job) {
  const std::size_t element = element_of(write, job.regions);
  if (write.memory.is_shared) {
    return {.memory = bare_name(code_of(job).variables[write.memory.index]),
            .element = element,
            .is_shared = true};
  }
  const Region& region = job.regions[write.memory.index];
  const std::optional<ScalarAt> scalar = scalar_at(region, write.offset);
  return {region.name, element, scalar ? member_name(*scalar->field, scalar->item) : ""};
}

fact::ScalarName name_of(const device::WatchedByte& byte, const Job& job) {
  return name_of(device::ScalarWrite{.memory = {.index = byte.region}, .offset = byte.offset}, job);
}

Access access_at(const device::GpuThread& thread, std::size_t site, const Job& job) {
  const std::vector<Site>& sites = code_of(job).sites;
  return access_of(thread, site < sites.size() ? sites[site] : Site{}, job);
}

Access access_at(const device::ScalarWrite& write, const Job& job) {
  Access access = access_at(write.thread, write.site, job);
  const fact::ScalarName name = name_of(write, job);
  access.memory = name.memory;
  access.element = name.element;
  return access;
}

fact::GpuWriters writers_fact(const device::WriteComparison& comparison, const Job& job) {
  fact::GpuWriters writers{name_of(comparison.byte, job)};
  for (const device::SiteWrites& site : comparison.sites) {
    writers.sites.push_back(
        {.lowest = access_at(site.lowest, site.site, job), .writes = site.count});
    if (site.highest != site.lowest) {
      writers.sites.back().highest = access_of(site.highest, {}, job);
    }
  }
  return writers;
}

std::optional<fact::UnorderedGpuWrites> conflict_fact(
    const std::optional<device::WriteConflict>& conflict, const Job& job) {
  if (!conflict || !is_in_range(conflict->first, job) || !is_in_range(conflict->second, job)) {
    return std::nullopt;
  }
  return fact::UnorderedGpuWrites{conflict->elements, name_of(conflict->first, job),
                                  access_at(conflict->first, job),
                                  access_at(conflict->second, job)};
}

fact::FirstDivergentWrite divergence_fact(const device::DivergentWrite& divergence,
                                          const std::optional<Access>& emulated, const Job& job) {
  const Access access = access_at(divergence.write, job);
  fact::FirstDivergentWrite first{access, name_of(divergence.write, job), divergence.is_atomic};
  if (divergence.made_on_gpu) {
    first.on_gpu = {divergence.gpu_value, access.place};
  }
  if (emulated) {
    first.emulated = {divergence.emulated_value, emulated->place};
  }
  return first;
}

std::optional<Access> last_emulated_writer(const Runs& runs, const emu::RegionByte& byte) {
  return runs.emulator->find_writers({&byte, 1}).front();
}

void describe_one_sided_writes(const Runs& runs, const device::WriteComparison& comparison,
                               Diagnostic& mismatch) {
  const std::size_t region = comparison.byte.region;
  const device::MemoryId memory{.index = region};
  if (const auto& writes = comparison.only_on_gpu; writes && writes->first.memory == memory) {
    const Access writer = access_at(writes->first, runs.job);
    mismatch.details.emplace_back(
        fact::WrittenByOneSide{true, writes->elements, name_of(writes->first, runs.job), writer});
    if (mismatch.accesses.empty()) {
      mismatch.accesses.push_back(writer);
    }
  }
  if (const auto& writes = comparison.only_emulated; writes && writes->first.memory == memory) {
    if (const auto writer = last_emulated_writer(runs, {region, writes->first.offset})) {
      mismatch.details.emplace_back(fact::WrittenByOneSide{
          false, writes->elements, name_of(writes->first, runs.job), *writer});
    }
  }
  if (comparison.covered_elements) {
    mismatch.details.emplace_back(
        fact::WriteLogTruncated{*comparison.covered_elements, name_of(comparison.byte, runs.job)});
  }
}

bool can_log_on_gpu(const Runs& runs) {
  const device::GpuOutcome& gpu = *runs.gpu;
  return runs.plan.has_live_gpu() && !runs.emulation.is_sample && gpu.status == Status::completed &&
         gpu.instrumented.failure.empty() && gpu.instrumented.stops.empty();
}

std::optional<device::WriteTrace> log_on_gpu(const Runs& runs, const device::WriteFilter& filter) {
  return log_writes(instrumented_kernel(runs.job, device::instrumentation::Purpose::log_writes),
                    *runs.plan.gpu, runs.job, filter, runs.plan.options.timeout);
}

struct Traces {
  device::WriteFilter filter;
  std::vector<device::Write> emulated;
  std::vector<device::Write> on_gpu;
};

/// Logs both sides with the first of the filters whose writes fit in both logs.
std::optional<Traces> log_both(const Runs& runs, const std::vector<device::WriteFilter>& filters) {
  for (const device::WriteFilter& filter : filters) {
    std::optional<device::WriteTrace> on_gpu = log_on_gpu(runs, filter);
    if (!on_gpu) {
      break;
    }
    if (on_gpu->is_whole) {
      if (device::WriteTrace emulated = log_emulated_writes(runs, filter); emulated.is_whole) {
        return Traces{filter, std::move(emulated.writes), std::move(on_gpu->writes)};
      }
    }
  }
  return std::nullopt;
}

/// Finds the first write at which the two sides diverge. The thread's whole block is logged if that
/// fits, since a thread may only be passing on what another thread got wrong.
void find_divergence(const Runs& runs, const device::GpuThread& thread,
                     device::WriteComparison& comparison) {
  std::optional<Traces> traces =
      log_both(runs, {{.block = thread.block}, {.block = thread.block, .thread = thread.thread}});
  if (!traces) {
    return;
  }
  std::vector<device::DivergentWrite> divergences =
      find_divergent_writes(traces->emulated, traces->on_gpu, comparison.byte, runs.job.regions);
  std::erase_if(divergences, [&](const device::DivergentWrite& divergence) {
    const device::MemoryId& memory = divergence.write.memory;
    return !memory.is_shared && runs.rule(memory.index).method == Rule::Method::ignored;
  });
  if (runs.emulation.behaviour.used_atomics) {
    // A thread whose writes depend on the order of atomics diverges even between two runs of the
    // emulator, so its divergence from the GPU shows nothing.
    for (const Schedule schedule : {Schedule::forward, Schedule::reverse}) {
      const device::WriteTrace reordered =
          log_emulated_writes(runs, traces->filter, {.schedule = schedule});
      for (const device::DivergentWrite& own : find_divergent_writes(
               traces->emulated, reordered.writes, {.region = SIZE_MAX}, runs.job.regions)) {
        std::erase_if(divergences, [&](const device::DivergentWrite& divergence) {
          return divergence.write.thread == own.write.thread;
        });
      }
    }
  }
  if (!divergences.empty()) {
    comparison.divergence = divergences.front();
  }
  if (!comparison.conflict) {
    std::erase_if(traces->on_gpu,
                  [](const device::Write& write) { return !write.memory.is_shared; });
    comparison.conflict =
        find_write_conflict(traces->on_gpu, code_of(runs.job).ordering, runs.job.regions);
  }
}

std::optional<device::WriteComparison> compare_writes_to(const Runs& runs,
                                                         const device::WatchedByte& byte) {
  const std::optional<Traces> traces = log_both(runs, windows_from(runs.job, byte));
  if (!traces) {
    return std::nullopt;
  }
  const Region& region = runs.job.regions[byte.region];
  const device::RegionWindow& window = *traces->filter.window;
  device::WriteComparison comparison{
      .byte = byte,
      .sites = writers_of(traces->on_gpu, byte),
      .conflict =
          find_write_conflict(traces->on_gpu, code_of(runs.job).ordering, runs.job.regions)};
  if (window.size != region.bytes.size()) {
    comparison.covered_elements = window.size / region.element.size;
  }
  comparison.only_on_gpu =
      find_one_sided_writes(traces->on_gpu, traces->emulated, window, runs.job.regions);
  comparison.only_emulated =
      find_one_sided_writes(traces->emulated, traces->on_gpu, window, runs.job.regions);
  if (const std::optional<device::GpuThread> thread =
          thread_to_follow(byte, traces->emulated, traces->on_gpu)) {
    find_divergence(runs, *thread, comparison);
  }
  return comparison;
}

std::optional<device::ExactSum> find_wrong_sum(const Runs& runs, std::size_t region) {
  if (!can_log_on_gpu(runs) || std::ranges::none_of(code_of(runs.job).sites, may_add_floats)) {
    return std::nullopt;
  }
  const std::optional<Traces> traces = log_both(runs, {whole_of(runs.job, region)});
  if (!traces) {
    return std::nullopt;
  }
  const SumTerms own(traces->emulated, runs.job.regions);
  std::vector<device::ExactSum> wrong = own.differences_in({traces->on_gpu, runs.job.regions});
  for (std::uint64_t trial = 0; trial < rounding_trials && !wrong.empty(); ++trial) {
    const Job job = with_disturbed_inputs(runs.job, trial + 1);
    emu::Variation variation = random_rounding(job, trial + 1);
    variation.schedule = schedule_of_trial(trial);
    variation.reseed = trial;
    const device::WriteTrace rerun = log_emulated_writes(runs, traces->filter, variation);
    if (!rerun.is_whole) {
      return std::nullopt;
    }
    for (const device::ExactSum& moved : own.differences_in({rerun.writes, runs.job.regions})) {
      std::erase_if(wrong, [&](const device::ExactSum& sum) { return sum.scalar == moved.scalar; });
    }
  }
  return wrong.empty() ? std::nullopt : std::optional(wrong.front());
}

}  // namespace

void describe_writes(const Runs& runs, device::InstrumentedResult& conclusions,
                     const device::WatchedByte& byte, Diagnostic& mismatch) {
  std::vector<device::WriteComparison>& known = conclusions.write_comparisons;
  auto comparison = std::ranges::find(known, byte, &device::WriteComparison::byte);
  if (comparison == known.end()) {
    std::optional<device::WriteComparison> fresh =
        can_log_on_gpu(runs) ? compare_writes_to(runs, byte) : std::nullopt;
    if (!fresh) {
      return;
    }
    comparison = known.insert(known.end(), *std::move(fresh));
  }
  mismatch.details.emplace_back(writers_fact(*comparison, runs.job));
  describe_one_sided_writes(runs, *comparison, mismatch);
  if (const auto& divergence = comparison->divergence;
      divergence && is_in_range(divergence->write, runs.job)) {
    const std::optional<Access> emulated = emulated_write_at(runs, *divergence);
    if (emulated.has_value() == divergence->emulated_ordinal.has_value()) {
      mismatch.details.emplace_back(divergence_fact(*divergence, emulated, runs.job));
    }
  }
  if (const auto conflict = conflict_fact(comparison->conflict, runs.job)) {
    mismatch.consequences.push_back({Kind::data_race, *conflict});
  }
}

std::optional<fact::UnorderedGpuWrites> write_conflict_in(const Runs& runs,
                                                          device::InstrumentedResult& conclusions,
                                                          std::size_t region) {
  const Job& job = runs.job;
  for (const device::WriteConflict& known : conclusions.conflicts) {
    if (known.first.memory == device::MemoryId{.index = region}) {
      return conflict_fact(known, job);
    }
  }
  if (!can_log_on_gpu(runs) || code_of(job).ordering.by_other_means) {
    return std::nullopt;
  }
  const std::optional<device::WriteTrace> trace = log_on_gpu(runs, whole_of(job, region));
  const std::optional<device::WriteConflict> conflict =
      trace ? find_write_conflict(trace->writes, code_of(job).ordering, job.regions) : std::nullopt;
  if (conflict) {
    conclusions.conflicts.push_back(*conflict);
  }
  return conflict_fact(conflict, job);
}

std::optional<Diagnostic> wrong_sum_in(const Runs& runs, device::InstrumentedResult& conclusions,
                                       std::size_t region) {
  const auto is_here = [&](const device::ExactSum& sum) { return sum.scalar.region == region; };
  if (std::ranges::none_of(conclusions.sums, is_here)) {
    const std::optional<device::ExactSum> found = find_wrong_sum(runs, region);
    if (!found) {
      return std::nullopt;
    }
    conclusions.sums.push_back(*found);
  }
  // The emulator's sum is computed afresh, since its code may have changed since the recording.
  const device::ExactSum on_gpu = *std::ranges::find_if(conclusions.sums, is_here);
  const device::WriteTrace trace =
      log_emulated_writes(runs, {.window = device::RegionWindow{region, on_gpu.scalar.offset, 1}});
  const device::ExactSum emulated = SumTerms(trace.writes, runs.job.regions).sum_at(on_gpu.scalar);
  if (emulated.terms == 0 || std::abs(emulated.sum - on_gpu.sum) <= on_gpu.tolerance) {
    return std::nullopt;
  }
  Diagnostic finding{.kind = Kind::output_mismatch,
                     .cause = Cause::unknown,
                     .fact = fact::WrongAtomicSum{runs.which_gpu(),
                                                  name_of(on_gpu.scalar, runs.job),
                                                  {on_gpu.terms, on_gpu.sum},
                                                  {emulated.terms, emulated.sum}},
                     .memory = runs.job.regions[region].name};
  if (const auto writer = last_emulated_writer(runs, {region, on_gpu.scalar.offset})) {
    finding.accesses.push_back(*writer);
  }
  describe_writes(runs, conclusions, on_gpu.scalar, finding);
  return finding;
}

}  // namespace warpdiff::detail::harness
