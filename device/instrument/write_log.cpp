#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "device/instrument/control_block.hpp"
#include "device/instrument/instrumented_kernel.hpp"

namespace warpdiff::detail {
namespace {

using instrumentation::LogEntry;
using instrumentation::LogHeader;

/// Turns the log's places into the job's memories, and back.
class Places {
 public:
  Places(const instrumentation::InstrumentedPtx& code, const Job& job) {
    for (std::size_t index = 0; index < job.regions.size(); ++index) {
      if (const Address address = job.regions[index].address; address != 0) {
        memories_[address] = {.index = index};
      }
    }
    const auto is_dynamic = [](const instrumentation::WatchedVariable& each) {
      return each.size == 0;
    };
    const std::size_t dynamic =
        std::ranges::find_if(code.variables, is_dynamic) - code.variables.begin();
    for (std::size_t index = 0; index < code.variables.size(); ++index) {
      const instrumentation::WatchedVariable& variable = code.variables[index];
      std::optional<MemoryId>& memory = memories_[(index + 1) << instrumentation::variable_shift];
      if (variable.space == instrumentation::StateSpace::shared) {
        // All extern arrays are one memory.
        memory = {.is_shared = true, .index = is_dynamic(variable) ? dynamic : index};
      } else {
        memory = region_of(variable, job);
      }
    }
  }

  /// Nothing for a variable that the kernel does not reach.
  [[nodiscard]] std::optional<Address> start_of(std::size_t region) const {
    for (const auto& [start, memory] : memories_) {
      if (memory == MemoryId{.index = region}) {
        return start;
      }
    }
    return std::nullopt;
  }

  /// False if the place is in none of them.
  bool locate(Address place, Write& write) const {
    auto found = memories_.upper_bound(place);
    if (found == memories_.begin() || !(--found)->second) {
      return false;
    }
    write.memory = *found->second;
    write.offset = place - found->first;
    return true;
  }

 private:
  static std::optional<MemoryId> region_of(const instrumentation::WatchedVariable& variable,
                                           const Job& job) {
    for (std::size_t index = 0; index < job.regions.size(); ++index) {
      const Variable* own = job.regions[index].variable;
      if (own != nullptr && own->gpu_symbol == variable.symbol) {
        return MemoryId{.index = index};
      }
    }
    return std::nullopt;
  }

  /// By their first place.
  std::map<Address, std::optional<MemoryId>> memories_;
};

Address unused_address(const Job& job) {
  std::set<Address> used;
  for (const Region& region : job.regions) {
    used.insert(region.address);
  }
  std::size_t slot = address_space::slot_count - 1;
  while (slot > 0 && used.contains(address_space::buffer_address(slot))) {
    --slot;
  }
  return address_space::buffer_address(slot);
}

std::optional<LogHeader> header_for(const WriteFilter& filter, const Places& places,
                                    const Job& job) {
  const dim3& block = job.shape.block;
  LogHeader header{.block_threads = std::uint64_t{block.x} * block.y * block.z};
  if (filter.block) {
    header.first_rank = (*filter.block << instrumentation::thread_bits) + filter.thread.value_or(0);
    header.ranks = filter.thread ? 1 : header.block_threads;
  }
  if (const std::optional<RegionWindow>& window = filter.window) {
    const std::optional<Address> start = places.start_of(window->region);
    if (!start) {
      return std::nullopt;
    }
    // A write that reaches into the window is aligned to its size.
    const std::size_t first = window->offset - window->offset % Write::most_bytes;
    header.first_place = *start + first;
    header.places = window->offset + window->size - first;
  }
  return header;
}

Region open_log(const LogHeader& header, const Job& job) {
  const dim3& grid = job.shape.grid;
  const std::uint64_t blocks =
      std::min(std::uint64_t{grid.x} * grid.y * grid.z, instrumentation::most_counted_threads);
  const std::uint64_t counters =
      std::min(blocks * header.block_threads, instrumentation::most_counted_threads) + 1;
  Region log{.name = "warpdiff's write log",
             .address = unused_address(job),
             .bytes = Contents(instrumentation::counters_offset + counters * sizeof(std::uint32_t),
                               poison_byte)};
  instrumentation::write_record(log.bytes, 0, header);
  return log;
}

Write write_of(const LogEntry& entry, const instrumentation::Site& site, const LogHeader& header) {
  Write write{.thread = instrumentation::thread_of(entry.rank),
              .size = site.bytes,
              .lane_bytes = site.lane_bytes,
              .form = site.form,
              .value = entry.value,
              .site = entry.site};
  if (write.thread.block * header.block_threads + write.thread.thread <
      instrumentation::most_counted_threads) {
    write.barriers = static_cast<std::uint32_t>(entry.barriers - instrumentation::blank_word);
  }
  return write;
}

WriteTrace read_trace(const Contents& log, const instrumentation::InstrumentedPtx& code,
                      const Places& places, const WriteFilter& filter) {
  const auto header = instrumentation::read_record<LogHeader>(log, 0);
  if (header.offered > instrumentation::log_capacity) {
    return {.is_whole = false};
  }
  WriteTrace trace;
  for (std::size_t index = 0; index < header.offered; ++index) {
    const auto entry = instrumentation::read_record<LogEntry>(
        log, instrumentation::entries_offset + index * sizeof(LogEntry));
    if (entry.site >= code.sites.size()) {
      continue;
    }
    Write write = write_of(entry, code.sites[entry.site], header);
    if (places.locate(entry.place, write) && filter.admits(write)) {
      trace.writes.push_back(write);
    }
  }
  return trace;
}

}  // namespace

std::optional<WriteTrace> log_writes(const InstrumentedKernel& kernel, Gpu& gpu, const Job& job,
                                     const WriteFilter& filter, double timeout) {
  const Places places(kernel.code(), job);
  const std::optional<LogHeader> header = header_for(filter, places, job);
  if (!header || !kernel.code().gaps.empty()) {
    return std::nullopt;
  }
  Job logged = job;
  logged.regions.push_back(open_log(*header, job));
  const InstrumentedKernel::Run run =
      kernel.run(gpu, logged, {.log = logged.regions.back().address, .timeout = timeout});
  if (!run.result || !run.stops.empty()) {
    return std::nullopt;
  }
  return read_trace(run.result->back(), kernel.code(), places, filter);
}

}  // namespace warpdiff::detail
