#include "emu/debugger/finding_stops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <optional>

#include "core/os/standard_error.hpp"
#include "emu/checks/collector.hpp"
#include "emu/source/fiber_block.hpp"
#include "emu/source/loaded_image.hpp"

namespace warpdiff::detail {
namespace {

/// This is enough for both sides of a race, and avoids a stop for every thread of a deadlock.
constexpr std::size_t most_stops_per_finding = 2;
/// After this long, the thread that a time-out names is assumed to be in its endless loop.
constexpr double seconds_to_reach_a_loop = 0.5;

bool is_same_index(uint3 left, uint3 right) {
  return left.x == right.x && left.y == right.y && left.z == right.z;
}

bool is_same_line(const SourcePlace& left, const SourcePlace& right) {
  return left.line == right.line && left.file == right.file;
}

bool is_the_access(const MemoryAccess& access, const Access& wanted) {
  const MemoryObject& object = access.object;
  const auto first = static_cast<std::int64_t>(access.offset);
  const auto last = static_cast<std::int64_t>(access.offset + access.size - 1);
  return access.operation == wanted.operation &&
         (wanted.memory.empty() || wanted.memory == object.name) &&
         (!wanted.element || (object.element_at(first) <= *wanted.element &&
                              *wanted.element <= object.element_at(last)));
}

double seconds_run_by_this_thread() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

}  // namespace

FindingStops::FindingStops(const Job& job, const Executor& executor,
                           std::span<const Diagnostic> findings, bool is_optimised)
    : job_(job), executor_(executor), is_optimised_(is_optimised) {
  for (const Diagnostic& finding : findings) {
    const std::size_t count = std::min(finding.accesses.size(), most_stops_per_finding);
    for (const Access& access : std::span(finding.accesses).first(count)) {
      if (finding.severity != Severity::note) {
        stops_.push_back({&finding, &access, event_of(finding, access)});
      }
    }
  }
}

FindingStops::Event FindingStops::event_of(const Diagnostic& finding, const Access& access) {
  switch (finding.kind) {
    case Kind::out_of_bounds:
      // The finding's second access is the overflow that produced the bad index.
      return &access == finding.accesses.data() ? Event::fault : Event::arithmetic;
    case Kind::misaligned:
    case Kind::invalid_pointer:
    case Kind::assertion:
    case Kind::stack_overflow:
    case Kind::unsupported:
      return Event::fault;
    case Kind::undefined_arithmetic:
      return Event::arithmetic;
    case Kind::timeout:
      return Event::tick;
    default:
      return access.operation == Operation::wait || access.operation == Operation::execute
                 ? Event::pause
                 : Event::access;
  }
}

bool FindingStops::Stop::awaits(const Thread& thread, Event which) const {
  return event == which && !is_done && is_same_index(thread.index, access->thread) &&
         is_same_index(thread.block->index(), access->block);
}

void FindingStops::on_access(const MemoryAccess& access) {
  try_stops(access.thread, Event::access, &access);
}

void FindingStops::on_pause(const Thread& thread) {
  try_stops(thread, Event::pause);
}

void FindingStops::on_arithmetic(const Thread& thread, CodeAddress /*site*/,
                                 const UndefinedArithmetic& /*arithmetic*/) {
  try_stops(thread, Event::arithmetic);
}

void FindingStops::on_fault(const Thread& thread, CodeAddress /*site*/, const Fault& /*fault*/) {
  try_stops(thread, Event::fault);
}

void FindingStops::try_stops(const Thread& thread, Event event, const MemoryAccess* access) {
  for (Stop& stop : stops_) {
    if (!stop.awaits(thread, event) ||
        (access != nullptr && !is_the_access(*access, *stop.access))) {
      continue;
    }
    std::optional<Registers> frame =
        find_frame([&](CodeAddress site) { return place_of(site).line != 0; });
    if (frame && is_same_line(place_of(frame->resume_at), stop.access->place)) {
      announce(stop, thread);
      frame->resume_at = address_to_show(frame->resume_at, stop);
      trap_.stop_in(*frame);
    }
  }
}

SourcePlace FindingStops::place_of(CodeAddress site) const {
  return resolve({.sites = {site}}, job_, executor_).place;
}

/// Picks an address at which gdb shows the finding's line and the user's locals. A hook's return
/// address may be on the next line, or inside an intrinsic. In unoptimised code the start of the
/// line is a safe substitute, since the locals do not move.
Address FindingStops::address_to_show(CodeAddress site, const Stop& stop) const {
  constexpr std::uint8_t call_opcode = 0xe8;
  constexpr Address call_bytes = 5;
  const SourcePlace& place = stop.access->place;
  const bool line_goes_on = is_same_line(place_of(site + 1), place);
  if (is_optimised_) {
    return line_goes_on || *pointer_at(site - call_bytes) != call_opcode ? site : site - call_bytes;
  }
  if (line_goes_on && stop.event != Event::pause && stop.access->operation != Operation::atomic) {
    return site;
  }
  Address start = site;
  while (is_same_line(place_of(start), place)) {
    --start;
  }
  return start;
}

void FindingStops::announce(Stop& stop, const Thread& thread) const {
  stop.is_done = true;
  const uint3 block = thread.block->index();
  const Operation operation = stop.access->operation;
  print_to_stderr(fmt::format(
      "\nwarpdiff: {} in block ({},{},{}) thread ({},{},{}){}: {:?}\n",
      to_string(stop.finding->kind), block.x, block.y, block.z, thread.index.x, thread.index.y,
      thread.index.z, operation == Operation::execute ? "" : ", at its " + to_string(operation),
      render(*stop.finding).message));
  if (is_optimised_) {
    print_to_stderr("warpdiff: for all locals to be in view, build with EMULATOR debug\n");
  }
}

void FindingStops::halt_after(double seconds) {
  trap_.start_ticks([this, seconds, start = seconds_run_by_this_thread()](Address instruction) {
    return tick(instruction, seconds_run_by_this_thread() - start, seconds);
  });
}

bool FindingStops::tick(Address instruction, double seconds_run, double most_seconds) {
  // Outside the kernel's own code, the thread may hold a lock and must not be stopped.
  if (running_thread == nullptr || !running_block->code().contains(instruction)) {
    return false;
  }
  const Thread& thread = *running_thread;
  Run& run = thread.block->worker().run;
  const auto stop = std::ranges::find(stops_, Event::tick, &Stop::event);
  const bool may_stop = stop != stops_.end() && !stop->is_done;
  if (may_stop && (seconds_run >= most_seconds ||
                   (seconds_run >= seconds_to_reach_a_loop && stop->awaits(thread, Event::tick)))) {
    announce(*stop, thread);
    return true;
  }
  if (stop != stops_.end() ? stop->is_done : seconds_run >= most_seconds) {
    run.halt(Halt::timed_out);
  }
  return false;
}

void FindingStops::say_what_was_missed() const {
  for (const Stop& stop : stops_) {
    const bool was_shown = std::ranges::any_of(
        stops_, [&](const Stop& other) { return other.finding == stop.finding && other.is_done; });
    if (!was_shown && stop.access == stop.finding->accesses.data()) {
      print_to_stderr(
          fmt::format("warpdiff: the run for the debugger did not come to this {}: {:?}\n",
                      to_string(stop.finding->kind), render(*stop.finding).message));
    }
  }
}

}  // namespace warpdiff::detail
