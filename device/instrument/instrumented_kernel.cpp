#include "device/instrument/instrumented_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "device/instrument/control_block.hpp"

namespace warpdiff::detail {
namespace {

/// An address below this is taken for a null pointer with an index added.
constexpr Address null_reach = Address{1} << 28;

/// Beside the kernel's own frame. The plain image's calls fit in CUDA's default of 1 KiB, but each
/// has a larger frame once it calls hooks.
constexpr std::size_t stack_for_calls = std::size_t{8} << 10;

/// No more than the plain image is given. So as many blocks are resident, which a kernel whose
/// blocks wait for each other relies on.
int register_limit(const Kernel& kernel) {
  constexpr int unit = 8;
  constexpr int most = 255;
  int limit = most;
  for (const auto& [architecture, resources] : kernel.resources) {
    limit = std::min(limit, (resources.registers + unit - 1) / unit * unit);
  }
  return std::max(limit, instrumentation::fewest_registers);
}

std::size_t stack_limit(const Kernel& kernel) {
  std::size_t frame = 0;
  for (const auto& [architecture, resources] : kernel.resources) {
    frame = std::max(frame, resources.frame_bytes);
  }
  return frame + stack_for_calls;
}

std::uint64_t delay_mask(InstrumentedKernel::Delays delays) {
  constexpr int lane_bits = 5;
  constexpr std::uint64_t all = ~std::uint64_t{0};
  switch (delays) {
    case InstrumentedKernel::Delays::by_thread:
      return all;
    case InstrumentedKernel::Delays::by_warp:
      return all << lane_bits;
    case InstrumentedKernel::Delays::by_block:
      return all << instrumentation::thread_bits;
    default:
      return 0;
  }
}

/// The finaliser of SplitMix64, so that neighbouring seeds have nothing in common.
std::uint64_t mixed(std::uint64_t seed) {
  seed += 0x9e3779b97f4a7c15U;
  seed = (seed ^ (seed >> 30U)) * 0xbf58476d1ce4e5b9U;
  seed = (seed ^ (seed >> 27U)) * 0x94d049bb133111ebU;
  return seed ^ (seed >> 31U);
}

void anchor_address(Stop& stop, Address address, const Job& job) {
  if (address < null_reach) {
    stop.anchor = Stop::Anchor::null;
    stop.offset = static_cast<std::int64_t>(address);
  }
  for (std::size_t index = 0; index < job.regions.size(); ++index) {
    const Address start = job.regions[index].address;
    if (address_space::contains(address) && start != 0 &&
        address_space::slot_of(start) == address_space::slot_of(address)) {
      stop.anchor = Stop::Anchor::buffer;
      stop.index = index;
      stop.offset = static_cast<std::int64_t>(address - start);
    }
  }
}

Stop stop_at(std::size_t site, const instrumentation::SiteEntry& entry, const Job& job) {
  constexpr int bits = instrumentation::SiteEntry::piece_bits;
  const auto piece = [](std::uint64_t word) { return word % (std::uint64_t{1} << bits); };
  const std::uint64_t offset = piece(entry.offset_low) | piece(entry.offset_middle) << bits |
                               piece(entry.offset_high) << (2 * bits);
  Stop stop{.site = site,
            .threads = entry.stops - instrumentation::blank_word,
            .lowest = instrumentation::thread_of(entry.tag >> bits),
            .misaligned = piece(entry.tag) % 2 == 1};
  if (const std::size_t number = piece(entry.tag) / 2; number != 0) {
    stop.anchor = Stop::Anchor::variable;
    stop.index = number - 1;
    stop.offset = static_cast<std::int64_t>(offset);
  } else {
    anchor_address(stop, offset, job);
  }
  return stop;
}

}  // namespace

InstrumentedKernel::InstrumentedKernel(const ptx::Module& module, const Build& build,
                                       const Kernel& kernel, instrumentation::Purpose purpose)
    : code_(
          instrumentation::instrument(module, kernel.gpu_symbol, purpose, register_limit(kernel))),
      stack_bytes_(code_.may_recurse ? stack_limit(kernel) : 0),
      build_{.architecture = build.architecture, .ptx = code_.ptx, .variables = build.variables},
      control_{.name = instrumentation::control_symbol,
               .gpu_symbol = instrumentation::control_symbol} {}

InstrumentedKernel::Run InstrumentedKernel::run(Gpu& gpu, const Job& job, const Plan& plan) const {
  Job watched = job;
  watched.build = &build_;
  watched.regions.push_back(
      {.name = control_.name, .variable = &control_, .bytes = make_control_block(job, plan)});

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
  Run run{.stops = read_stops(result.back(), job)};
  result.pop_back();
  run.result = std::move(result);
  return run;
}

Contents InstrumentedKernel::make_control_block(const Job& job, const Plan& plan) const {
  std::vector<instrumentation::BufferEntry> buffers;
  for (const Region& region : job.regions) {
    if (region.address != 0) {
      buffers.push_back({region.address, region.bytes.size()});
    }
  }
  std::ranges::sort(buffers, {}, &instrumentation::BufferEntry::start);

  Contents control(instrumentation::control_block_bytes(code_.sites.size(), buffers.size()),
                   poison_byte);
  instrumentation::write_record(
      control, 0,
      instrumentation::ControlHeader{
          .seed = mixed(plan.seed),
          .delay_mask = delay_mask(plan.delays),
          .stops_unknown = plan.after_fault && !code_.has_other_memory ? 1U : 0U,
          .dynamic_shared_bytes = job.shape.shared_bytes,
          .buffer_count = buffers.size(),
          .log = plan.log});
  control.write(instrumentation::buffers_offset(code_.sites.size()),
                {reinterpret_cast<const std::uint8_t*>(buffers.data()),
                 buffers.size() * sizeof(instrumentation::BufferEntry)});
  return control;
}

std::vector<Stop> InstrumentedKernel::read_stops(const Contents& control, const Job& job) const {
  std::vector<Stop> stops;
  for (std::size_t site = 0; site < code_.sites.size(); ++site) {
    const auto entry = instrumentation::read_record<instrumentation::SiteEntry>(
        control, instrumentation::sites_offset + site * sizeof(instrumentation::SiteEntry));
    if (entry.stops != instrumentation::blank_word) {
      stops.push_back(stop_at(site, entry, job));
    }
  }
  return stops;
}

}  // namespace warpdiff::detail
