#include <algorithm>
#include <utility>

#include "device/recording/unstable_bytes.hpp"
#include "emu/ptx/ptx_executor.hpp"
#include "emu/sample.hpp"
#include "harness/pipeline/instrumented_kernels.hpp"
#include "harness/pipeline/stages.hpp"

namespace warpdiff::detail::harness {
namespace {

using fact::GpuBadAccess;

/// The index of the element that holds a byte. The offset may be negative.
std::int64_t element_at(std::int64_t offset, std::size_t element_bytes) {
  const auto size = static_cast<std::int64_t>(element_bytes);
  return offset / size - (offset % size < 0 ? 1 : 0);
}

/// Fills in the memory that the stopped thread's address was derived from.
void describe_base(const device::Stop& stop, const Job& job, GpuBadAccess& bad) {
  using device::instrumentation::StateSpace;
  const auto set = [&](GpuBadAccess::Base base, std::string name, std::size_t bytes,
                       std::size_t element_bytes) {
    bad.base = base;
    bad.access.memory = std::move(name);
    bad.memory_bytes = bytes;
    bad.element_bytes = element_bytes;
  };
  const auto& variables = instrumented_kernel(job).code().variables;
  if (stop.anchor == device::Stop::Anchor::null) {
    bad.base = GpuBadAccess::Base::null;
  } else if (stop.anchor == device::Stop::Anchor::buffer && stop.index < job.regions.size()) {
    const Region& region = job.regions[stop.index];
    set(GpuBadAccess::Base::global_memory, region.name, region.bytes.size(), region.element.size);
  } else if (stop.anchor == device::Stop::Anchor::variable && stop.index < variables.size()) {
    const device::instrumentation::WatchedVariable& variable = variables[stop.index];
    const auto known =
        std::ranges::find(job.build->variables, variable.symbol, &Variable::gpu_symbol);
    if (variable.space == StateSpace::local) {
      set(GpuBadAccess::Base::stack_frame, {}, variable.size, 0);
    } else if (known != job.build->variables.end()) {
      set(GpuBadAccess::Base::global_memory, known->name, known->size, known->element.size);
    } else {
      set(variable.space == StateSpace::shared ? GpuBadAccess::Base::shared_variable
                                               : GpuBadAccess::Base::global_memory,
          bare_name(variable), variable.size != 0 ? variable.size : job.shape.shared_bytes, 0);
    }
  }
}

Diagnostic finding_of(const device::Stop& stop, const device::instrumentation::Site& site,
                      const Runs& runs) {
  const Access access = access_of(stop.lowest, site, runs.job);
  if (site.operation == Operation::execute) {
    return {.kind = Kind::assertion,
            .fact = fact::GpuTrap{runs.which_gpu(), access},
            .accesses = {access}};
  }
  GpuBadAccess bad{runs.which_gpu(), access, site.bytes, stop.misaligned};
  describe_base(stop, runs.job, bad);
  const bool has_memory =
      bad.base != GpuBadAccess::Base::unknown && bad.base != GpuBadAccess::Base::null;
  // For an access that starts inside the memory and runs past its end, name the first bad byte.
  const bool overruns = has_memory && stop.offset >= 0 && !stop.misaligned;
  bad.offset =
      overruns ? std::max(stop.offset, static_cast<std::int64_t>(bad.memory_bytes)) : stop.offset;
  if (!bad.access.memory.empty() || bad.element_bytes != 0) {
    bad.access.element =
        element_at(bad.offset, bad.element_bytes != 0 ? bad.element_bytes
                                                      : std::max<std::size_t>(site.lane_bytes, 1));
  }
  const Kind kind = has_memory ? Kind::out_of_bounds : Kind::invalid_pointer;
  return {.kind = stop.misaligned ? Kind::misaligned : kind,
          .fact = bad,
          .count = stop.threads,
          .accesses = {bad.access}};
}

/// The findings for the threads that the instrumented kernel stopped, lowest thread first. Stops
/// with the same line and memory make one finding, since an unrolled loop has several sites on a
/// line.
std::vector<Diagnostic> findings_of_stops(std::vector<device::Stop> stops, const Runs& runs) {
  std::ranges::stable_sort(stops, {}, &device::Stop::lowest);
  std::vector<Diagnostic> findings;
  for (const device::Stop& stop : stops) {
    const auto& sites = instrumented_kernel(runs.job).code().sites;
    if (stop.site >= sites.size()) {
      continue;
    }
    Diagnostic finding = finding_of(stop, sites[stop.site], runs);
    const auto same = std::ranges::find(findings, key_of(finding), core::key_of);
    if (same != findings.end()) {
      same->count += finding.count;
    } else {
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

Diagnostic failure_finding(const device::GpuOutcome& gpu, const fact::WhichGpu& which) {
  Diagnostic failure{
      .kind = Kind::error_mismatch,
      .fact = fact::GpuLaunchFailed{which, gpu.status, gpu.error_name, gpu.error_code}};
  if (gpu.status == Status::timed_out) {
    failure.kind = Kind::timeout;
    failure.severity = Severity::warning;
  } else if (gpu.status == Status::invalid_launch) {
    failure.kind = Kind::invalid_launch;
  }
  return failure;
}

/// Appends findings for the GPU's bad accesses, for how its launch ended, and for damaged guard
/// bytes.
void describe_ending(const Runs& runs, const device::GpuOutcome& gpu,
                     std::vector<Diagnostic>& findings) {
  const fact::WhichGpu which = runs.which_gpu();
  std::optional<Diagnostic> first_trap;
  for (Diagnostic& stop : findings_of_stops(gpu.instrumented.stops, runs)) {
    if (stop.fact.is<fact::GpuTrap>()) {
      first_trap = first_trap.value_or(stop);
      continue;
    }
    if (stop.count > 1) {
      stop.details.emplace_back(fact::MoreGpuThreads{stop.count - 1});
    }
    if (gpu.status != Status::completed) {
      stop.consequences.push_back({Kind::error_mismatch, fact::NoFaultInEmulator{}});
    }
    findings.push_back(std::move(stop));
  }
  if (gpu.status != Status::completed) {
    findings.push_back(failure_finding(gpu, which));
  } else {
    if (!gpu.instrumented.failure.empty()) {
      findings.push_back({.kind = Kind::unsupported,
                          .severity = Severity::note,
                          .fact = fact::InstrumentedRunFailed{which, gpu.instrumented.failure}});
    }
    findings.push_back({.severity = Severity::note, .fact = fact::GpuCompleted{which}});
  }
  if (first_trap && gpu.status == Status::aborted) {
    findings.push_back(*std::move(first_trap));
  }
  for (const device::GuardDamage& damage : gpu.guard_damage) {
    const Region& region = runs.job.regions.at(damage.region);
    findings.push_back(
        {.kind = Kind::out_of_bounds,
         .fact = fact::GuardOverwritten{which, region.name, damage.changed_bytes,
                                        element_at(damage.offset, region.element.size)},
         .memory = region.name});
  }
}

/// The GPU's result, with the emulator's address wherever both stored the address of a function or
/// a variable.
Memory with_emulated_addresses(const Runs& runs, Memory on_gpu) {
  for (std::size_t region = 0; runs.emulation.stored_addresses && region < on_gpu.size();
       ++region) {
    const Contents& before = runs.job.regions[region].bytes;
    std::vector<device::Word> words;
    for (const std::size_t offset :
         emu::changed_words(before, runs.emulated(region), emu::is_ptx_address)) {
      const auto theirs = on_gpu[region].read_value<Address>(offset);
      if (theirs != 0 && theirs != before.read_value<Address>(offset) &&
          !address_space::contains(theirs)) {
        words.push_back({offset, runs.emulated(region).read_value<Address>(offset)});
      }
    }
    device::write_words(on_gpu[region], words);
  }
  return on_gpu;
}

}  // namespace

bool has_same_bits(const Runs& runs, const Memory& left, const Memory& right) {
  for (std::size_t region = 0; region < left.size(); ++region) {
    if (runs.rule(region).method != Rule::Method::ignored &&
        compare_contents(left[region], right[region], runs.element(region), compare::exact())) {
      return false;
    }
  }
  return true;
}

Comparison compare_runs(const Runs& runs) {
  Comparison comparison{runs.findings};
  if (!runs.gpu) {
    return comparison;
  }
  describe_ending(runs, *runs.gpu, comparison.findings);
  const emu::Emulation& emulation = runs.emulation;
  if (!emulation.finished || (emulation.is_sample && emulation.behaviour.blocks_may_communicate)) {
    return comparison;
  }
  std::vector<Memory>& results = comparison.gpu_results.emplace();
  for (const Memory& whole : runs.gpu->results) {
    Memory result = with_emulated_addresses(
        runs,
        emulation.is_sample ? emu::sampled_part(runs.job, emulation.memory.bytes, whole) : whole);
    if (!emulation.is_sample || std::ranges::find(results, result) == results.end()) {
      results.push_back(std::move(result));
    }
  }
  for (std::size_t region = 0; region < runs.job.regions.size(); ++region) {
    const auto differs = [&](const Memory& result) {
      return result[region] != runs.emulated(region);
    };
    if (std::ranges::any_of(results, differs)) {
      comparison.differing_regions.push_back(region);
    }
  }
  const emu::Emulation* ptx = runs.from_ptx();
  comparison.gpu_equals_ptx = ptx != nullptr && ptx->completed() && !ptx->is_sample &&
                              !results.empty() &&
                              std::ranges::all_of(results, [&](const Memory& result) {
                                return has_same_bits(runs, ptx->memory.bytes, result);
                              });
  return comparison;
}

}  // namespace warpdiff::detail::harness
