#include <algorithm>
#include <cerrno>
#include <cstring>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "emu/source/loaded_image.hpp"
#include "harness/compare/elements.hpp"
#include "harness/pipeline/policy.hpp"
#include "harness/pipeline/stages.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Marks as defined the elements that only the other run wrote. There may be some if it ran the
/// atomics in another order.
void define_changed_elements(const Region& region, const Contents& emulated, const Contents& other,
                             Contents& defined) {
  const Layout& element = region.element;
  if (defined.fill() != 0) {
    return;
  }
  for (const ElementRange& range : elements_in(other.differing_chunks(emulated), other, element)) {
    const Bytes before = window_of(region.bytes, element, range);
    const Bytes after = window_of(other, element, range);
    Bytes flags = window_of(defined, element, range);
    for (std::size_t offset = 0; offset < flags.size(); offset += element.size) {
      const std::span own = std::span(flags).subspan(offset, element.size);
      if (std::ranges::count(own, 1) == 0 &&
          std::memcmp(&before[offset], &after[offset], element.size) != 0) {
        std::ranges::fill(own, 1);
      }
    }
    defined.write(range.first * element.size, flags);
  }
}

/// The bytes that the GPU or the second opinion left, with the checked run's record of which bytes
/// are defined.
emu::MemoryResult memory_from_other_run(const Job& job, const emu::Emulation& emulation,
                                        const Memory& other) {
  emu::MemoryResult result{other, emulation.memory.defined};
  result.defined.resize(job.regions.size());
  for (std::size_t index = 0; index < job.regions.size(); ++index) {
    const Region& region = job.regions[index];
    const Contents& bytes = result.bytes[index];
    if (!emulation.finished || emulation.behaviour.faulted) {
      // It is not known which bytes the GPU wrote. A region that changed counts as fully defined,
      // so that later launches get no false warnings.
      result.defined[index] = bytes == region.bytes ? region.defined : Contents(bytes.size(), 1);
    } else {
      define_changed_elements(region, emulation.memory.bytes[index], bytes, result.defined[index]);
    }
  }
  return result;
}

/// The result that is closest to a real GPU's: the GPU's own, else the PTX's, else the source's.
/// The GPU's is no use to later launches if it holds the GPU's own addresses.
emu::MemoryResult memory_to_keep(const Runs& runs) {
  const emu::Emulation& emulation = runs.emulation;
  if (runs.gpu && !runs.gpu->results.empty() &&
      !(emulation.stored_addresses && emulation.completed() && runs.checked_ptx())) {
    return memory_from_other_run(runs.job, emulation, runs.gpu->results.front());
  }
  if (runs.whole) {
    return runs.whole->memory;
  }
  return runs.second_opinion ? memory_from_other_run(runs.job, emulation,
                                                     runs.second_opinion->emulation.memory.bytes)
                             : emulation.memory;
}

ExecutorCounts executors_of(const Runs& runs, const Comparison& comparison) {
  ExecutorCounts counts{.second_opinions = runs.second_opinion ? 1U : 0U,
                        .gpu_equals_ptx = comparison.gpu_equals_ptx ? 1U : 0U};
  if (runs.emulator) {
    ++(runs.checked_ptx() ? counts.ptx : counts.source);
  }
  return counts;
}

/// Adds what a Budget needs to know, and what follows from checking only a part of the launch.
void note_budget(const Runs& runs, LaunchResult& result) {
  const Plan& plan = runs.plan;
  if (runs.ran_on_gpu_alone()) {
    result.residence = plan.setup.residence;
    result.is_repeatable = plan.setup.residence.staying.empty();
  }
  if (const auto& allowance = plan.request.allowance;
      allowance && (!plan.request.is_checked || runs.emulation.is_sample)) {
    // Finding the whole footprint would run every block, on one core.
    result.traced_blocks = first_sample;
    result.has_footprint = (result.has_footprint || runs.ran_on_gpu_alone()) &&
                           !plan.setup.lacks_contents() &&
                           (plan.request.is_checked || allowance->can_be_sampled);
  }
  result.unchecked_seconds = runs.unchecked_seconds;
  result.checked_blocks = runs.emulator ? runs.emulator->block_count() : 0;
}

void describe_launch(const Runs& runs, const Comparison& comparison, ReportData& report) {
  const Plan& plan = runs.plan;
  report.launches.push_back({plan.kernel_name, plan.request.shape});
  report.executors = executors_of(runs, comparison);
  report.target = runs.job.kernel != nullptr ? plan.target.name : "";
  if (runs.gpu) {
    report.gpu = {plan.has_live_gpu() ? GpuSource::live : GpuSource::recorded,
                  runs.gpu->gpu.target.name, runs.gpu->gpu.driver};
  } else if (runs.no_gpu) {
    report.gpu.absence = runs.no_gpu->words().message;
  }
}

constexpr std::size_t most_past_launches = 8;
constexpr std::size_t most_past_bytes = std::size_t{256} << 20;

auto members_of(const Launch& shape) {
  return std::tie(shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y,
                  shape.block.z, shape.shared_bytes, shape.max_shared_bytes, shape.cluster.x,
                  shape.cluster.y, shape.cluster.z, shape.allows_large_clusters);
}

bool is_same_region(const Region& first, const Region& second) {
  return first.address == second.address && first.variable == second.variable &&
         first.name == second.name && first.bytes == second.bytes &&
         first.defined == second.defined;
}

bool is_same_job(const Job& first, const Job& second) {
  return first.kernel == second.kernel && members_of(first.shape) == members_of(second.shape) &&
         first.cooperative == second.cooperative && first.heap == second.heap &&
         first.heap_bytes == second.heap_bytes && first.stack_bytes == second.stack_bytes &&
         first.arguments == second.arguments &&
         std::ranges::equal(first.regions, second.regions, is_same_region);
}

}  // namespace

LaunchResult make_result(const Runs& runs, const Comparison& comparison, Explanation explanation,
                         Findings findings) {
  const Plan& plan = runs.plan;
  const emu::Emulation& emulation = runs.whole ? *runs.whole : runs.emulation;
  const emu::Emulation* ptx = runs.whole && runs.checked_ptx() ? &emulation : runs.from_ptx();
  const bool gpu_has_result = runs.gpu && !runs.gpu->results.empty();
  LaunchResult result{
      .report = blank_report(plan.options),
      .suppressed = std::move(findings.suppressed),
      .was_run = plan.obstacles.empty(),
      .has_result = gpu_has_result || (emulation.finished && !emulation.is_sample),
      .was_checked = plan.request.is_checked,
      .job = runs.job,
      .memory = memory_to_keep(runs),
      .changed_variables =
          runs.checked_ptx() ? emulation.changed_variables : std::vector<emu::ChangedVariable>(),
      .heap = emulation.heap,
      .stored_addresses = ptx != nullptr && ptx->stored_addresses,
      .short_grids = std::move(explanation.short_grids),
      .target = plan.target,
      .has_polled = emulation.behaviour.blocks_may_communicate,
      .has_footprint = emulation.completed() && !runs.emulator->is_fast(),
      .footprint = std::make_shared<std::optional<emu::Footprint>>(),
      .least_use_of_changes = emulation.behaviour.used_atomics || !emulation.finished
                                  ? emu::Use::atomic
                                  : emu::Use::write,
      .printed = (emulation.finished && !emulation.is_sample) || runs.gpu_printed.empty()
                     ? emulation.printed
                     : runs.gpu_printed};
  // Under a debugger every launch must run, so that its breakpoints fire.
  result.is_repeatable = result.has_result && emulation.finished && !emulation.behaviour.faulted &&
                         !emulation.behaviour.read_clock &&
                         !(runs.no_gpu && warning_for(*runs.no_gpu)) &&
                         !emu::debugger_is_attached();
  note_budget(runs, result);
  if (result.was_run && !runs.ran_on_gpu_alone() &&
      (plan.options.gpu == GpuMode::record || !plan.options.save_dir.empty())) {
    result.files = {emulation.memory.bytes, runs.gpu, std::move(explanation.variant_runs)};
    if (runs.gpu) {
      result.files->gpu->instrumented = std::move(explanation.instrumented);
    }
  }

  describe_launch(runs, comparison, result.report);
  result.report.findings = std::move(findings.kept);
  result.report.suppressed = result.suppressed.size();
  if (runs.gpu) {
    result.gpu_error = runs.gpu->error_code;
  }
  return result;
}

ReportData blank_report(const Options& options) {
  return {.gpu = {.absence = fact::NoGpu{fact::NoGpu::Why::launch_not_run}.words().message},
          .seed = options.seed,
          .schedule = options.schedule,
          .program = program_invocation_name,
          .executor = options.executor};
}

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

}  // namespace warpdiff::detail::harness
