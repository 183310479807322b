#include "device/instrument/instrumented_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "device/recording/unstable_bytes.hpp"

namespace warpdiff::detail::device {
namespace {

using namespace instrumentation;

/// An address below this is taken for a null pointer with an index added.
constexpr Address null_limit = Address{1} << 28;

/// Stack space beyond the kernel's own frame. The original kernel's calls fit in CUDA's default of
/// 1 KiB, but a function has a larger frame once it calls hooks.
constexpr std::size_t stack_for_calls = std::size_t{8} << 10;

/// The instrumented kernel gets no more registers than the original, so that as many blocks stay
/// resident. Otherwise a kernel whose blocks wait for each other could deadlock.
int register_limit(const Kernel& kernel) {
  constexpr int unit = 8;
  constexpr int most = 255;
  int limit = most;
  for (const auto& [architecture, resources] : kernel.resources) {
    limit = std::min(limit, (resources.registers + unit - 1) / unit * unit);
  }
  return std::max(limit, fewest_registers);
}

std::size_t stack_limit(const Kernel& kernel) {
  std::size_t frame = 0;
  for (const auto& [architecture, resources] : kernel.resources) {
    frame = std::max(frame, resources.frame_bytes);
  }
  return frame + stack_for_calls;
}

/// Hashes a seed with SplitMix64, so that neighbouring seeds give unrelated delays.
std::uint64_t mixed(std::uint64_t seed) {
  seed += 0x9e3779b97f4a7c15U;
  seed = (seed ^ (seed >> 30U)) * 0xbf58476d1ce4e5b9U;
  seed = (seed ^ (seed >> 27U)) * 0x94d049bb133111ebU;
  return seed ^ (seed >> 31U);
}

Stop stop_at(std::size_t site, const SiteEntry& entry, const Job& job) {
  constexpr int bits = SiteEntry::piece_bits;
  const auto piece = [](std::uint64_t word) { return word % (std::uint64_t{1} << bits); };
  const std::uint64_t offset = piece(entry.offset_low) | piece(entry.offset_middle) << bits |
                               piece(entry.offset_high) << (2 * bits);
  Stop stop{.site = site,
            .threads = entry.stops - blank_word,
            .lowest = thread_of(entry.tag >> bits),
            .misaligned = piece(entry.tag) % 2 == 1};
  if (const std::size_t number = piece(entry.tag) / 2; number != 0) {
    stop.anchor = Stop::Anchor::variable;
    stop.index = number - 1;
    stop.offset = static_cast<std::int64_t>(offset);
  } else if (const std::optional<BufferOffset> place = PointerFinder(job).locate(offset)) {
    stop.anchor = Stop::Anchor::buffer;
    stop.index = place->region;
    stop.offset = place->distance;
  } else if (offset < null_limit) {
    stop.anchor = Stop::Anchor::null;
    stop.offset = static_cast<std::int64_t>(offset);
  }
  return stop;
}

Contents make_control_block(const InstrumentedPtx& code, const Job& job,
                            const InstrumentedKernel::Plan& plan) {
  std::vector<BufferEntry> buffers;
  for (const Region& region : job.regions) {
    if (region.address != 0) {
      buffers.push_back({region.address, region.bytes.size()});
    }
  }
  std::ranges::sort(buffers, {}, &BufferEntry::start);

  Contents control(control_block_bytes(code.sites.size(), buffers.size()), poison_byte);
  control.write_value(
      0, ControlHeader{.seed = mixed(plan.seed),
                       .delay_mask = static_cast<std::uint64_t>(plan.delays),
                       .stops_unknown = plan.after_fault && !code.has_other_memory ? 1U : 0U,
                       .dynamic_shared_bytes = job.shape.shared_bytes,
                       .buffer_count = buffers.size(),
                       .log = plan.log});
  control.write(buffers_offset(code.sites.size()),
                {reinterpret_cast<const std::uint8_t*>(buffers.data()),
                 buffers.size() * sizeof(BufferEntry)});
  return control;
}

std::vector<Stop> read_stops(const Contents& control, const InstrumentedPtx& code, const Job& job) {
  std::vector<Stop> stops;
  for (std::size_t site = 0; site < code.sites.size(); ++site) {
    const auto entry = control.read_value<SiteEntry>(sites_offset + site * sizeof(SiteEntry));
    if (entry.stops != blank_word) {
      stops.push_back(stop_at(site, entry, job));
    }
  }
  return stops;
}

/// The job's regions and the kernel's variables. The key is the LogEntry::place of the first byte.
/// A variable that is neither shared nor one of the job's regions has no MemoryId.
using MemoryMap = std::map<Address, std::optional<MemoryId>>;

MemoryMap map_memories(const InstrumentedPtx& code, const Job& job) {
  MemoryMap memories;
  for (std::size_t index = 0; index < job.regions.size(); ++index) {
    if (const Address address = job.regions[index].address; address != 0) {
      memories[address] = {.index = index};
    }
  }
  // All `extern __shared__` arrays alias the same memory, so the first stands for them all.
  const std::size_t dynamic =
      std::ranges::find(code.variables, 0U, &WatchedVariable::size) - code.variables.begin();
  for (std::size_t index = 0; index < code.variables.size(); ++index) {
    const WatchedVariable& variable = code.variables[index];
    const auto holds_variable = [&](const Region& region) {
      return region.variable != nullptr && region.variable->gpu_symbol == variable.symbol;
    };
    std::optional<MemoryId>& memory = memories[(index + 1) << variable_shift];
    if (variable.space == StateSpace::shared) {
      memory = {.is_shared = true, .index = variable.size == 0 ? dynamic : index};
    } else if (const auto region = std::ranges::find_if(job.regions, holds_variable);
               region != job.regions.end()) {
      memory = {.index = static_cast<std::size_t>(region - job.regions.begin())};
    }
  }
  return memories;
}

Address unused_address(const Job& job) {
  std::set<Address> used;
  for (const Region& region : job.regions) {
    used.insert(region.address);
  }
  std::size_t slot = address_space::first_small_slot - 1;
  while (slot > 0 && used.contains(address_space::buffer_address(slot))) {
    --slot;
  }
  return address_space::buffer_address(slot);
}

std::optional<LogHeader> header_for(const WriteFilter& filter, const MemoryMap& memories,
                                    const Job& job) {
  const dim3& block = job.shape.block;
  LogHeader header{.block_threads = std::uint64_t{block.x} * block.y * block.z};
  if (filter.block) {
    header.first_rank = (*filter.block << thread_bits) + filter.thread.value_or(0);
    header.ranks = filter.thread ? 1 : header.block_threads;
  }
  if (const std::optional<RegionWindow>& window = filter.window) {
    const std::optional memory = MemoryId{.index = window->region};
    const auto start = std::ranges::find(memories, memory, &MemoryMap::value_type::second);
    if (start == memories.end()) {
      return std::nullopt;  // The region is a variable that the kernel does not use.
    }
    // An overlapping write may start before the window. Writes are aligned, so round down.
    const std::size_t first = window->offset - window->offset % Write::most_bytes;
    header.first_place = start->first + first;
    header.places = window->offset + window->size - first;
  }
  return header;
}

Region make_log(const LogHeader& header, const Job& job) {
  const dim3& grid = job.shape.grid;
  const std::uint64_t blocks =
      std::min(std::uint64_t{grid.x} * grid.y * grid.z, most_counted_threads);
  const std::uint64_t counters = std::min(blocks * header.block_threads, most_counted_threads) + 1;
  Region log{.name = "warpdiff's write log",
             .address = unused_address(job),
             .bytes = Contents(counters_offset + counters * sizeof(std::uint32_t), poison_byte)};
  log.bytes.write_value(0, header);
  return log;
}

WriteTrace read_trace(const Contents& log, const InstrumentedPtx& code, const MemoryMap& memories,
                      const WriteFilter& filter) {
  const auto header = log.read_value<LogHeader>(0);
  if (header.offered > log_capacity) {
    return {.is_whole = false};
  }
  WriteTrace trace;
  for (std::size_t index = 0; index < header.offered; ++index) {
    const auto entry = log.read_value<LogEntry>(entries_offset + index * sizeof(LogEntry));
    const auto above = memories.upper_bound(entry.place);
    if (entry.site >= code.sites.size() || above == memories.begin() || !std::prev(above)->second) {
      continue;
    }
    const auto& [start, memory] = *std::prev(above);
    const Site& site = code.sites[entry.site];
    Write write{.thread = thread_of(entry.rank),
                .memory = *memory,
                .offset = entry.place - start,
                .size = site.bytes,
                .lane_bytes = site.lane_bytes,
                .form = site.form,
                .value = entry.value,
                .site = entry.site};
    if (write.thread.block * header.block_threads + write.thread.thread < most_counted_threads) {
      write.barriers = static_cast<std::uint32_t>(entry.barriers - blank_word);
    }
    if (filter.admits(write)) {
      trace.writes.push_back(write);
    }
  }
  return trace;
}

}  // namespace

InstrumentedKernel::InstrumentedKernel(const ptx::Module& module, const Build& build,
                                       const Kernel& kernel, Purpose purpose)
    : code_(instrument(module, kernel.gpu_symbol, purpose, register_limit(kernel))),
      stack_bytes_(code_.may_recurse ? stack_limit(kernel) : 0),
      build_{.architecture = build.architecture, .ptx = code_.ptx, .variables = build.variables},
      control_{.name = control_symbol, .gpu_symbol = control_symbol} {}

InstrumentedKernel::Run InstrumentedKernel::run(Gpu& gpu, const Job& job, const Plan& plan) const {
  if (job.regions.size() > most_watched_buffers) {
    return {.failure = fmt::format("the launch has more than {} buffers", most_watched_buffers)};
  }
  Job watched = job;
  watched.build = &build_;
  watched.regions.push_back({.name = control_.name,
                             .variable = &control_,
                             .bytes = make_control_block(code_, job, plan)});

  GpuAnswer answer = gpu.run(watched, {.timeout = plan.timeout, .stack_bytes = stack_bytes_});
  if (!answer.outcome) {
    return {.failure = std::move(answer.reason)};
  }
  GpuOutcome& outcome = *answer.outcome;
  if (outcome.status == Status::timed_out) {
    return {.failure = "it did not end in time"};
  }
  if (outcome.status != Status::completed) {
    return {.faulted = outcome.status != Status::invalid_launch,
            .failure = fmt::format("it failed with {}", outcome.error_name)};
  }
  Memory& result = outcome.results.front();
  Run run{.stops = read_stops(result.back(), code_, job)};
  result.pop_back();
  run.result = std::move(result);
  return run;
}

std::optional<WriteTrace> log_writes(const InstrumentedKernel& kernel, Gpu& gpu, const Job& job,
                                     const WriteFilter& filter, double timeout) {
  const MemoryMap memories = map_memories(kernel.code(), job);
  const std::optional<LogHeader> header = header_for(filter, memories, job);
  if (!header || !kernel.code().gaps.empty()) {
    return std::nullopt;
  }
  Job logged = job;
  logged.regions.push_back(make_log(*header, job));
  const InstrumentedKernel::Run run =
      kernel.run(gpu, logged, {.log = logged.regions.back().address, .timeout = timeout});
  if (!run.result || !run.stops.empty()) {
    return std::nullopt;
  }
  return read_trace(run.result->back(), kernel.code(), memories, filter);
}

}  // namespace warpdiff::detail::device
