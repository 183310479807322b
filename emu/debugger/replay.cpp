#include "emu/debugger/replay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "core/findings/phrases.hpp"
#include "core/os/standard_error.hpp"
#include "emu/checks/collector.hpp"
#include "emu/debugger/trap.hpp"
#include "emu/source/fiber_block.hpp"
#include "emu/source/source_executor.hpp"

namespace warpdiff::detail::emu {
namespace {

/// Two stops show both sides of a race, and avoid a stop for every thread of a deadlock.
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

/// Stops in the debugger when a thread that a finding names first reaches the finding's line.
class FindingStops final : public AccessObserver {
 public:
  /// `is_optimised` says whether the job's emulator image was compiled with optimisation.
  FindingStops(const Job& job, const Executor& executor, std::span<const Diagnostic> findings,
               bool is_optimised)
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

  [[nodiscard]] bool empty() const { return stops_.empty(); }

  /// Halts a launch that may never end after this much running time, not counting time spent
  /// stopped. If there is a time-out finding, the debugger stops there first.
  void halt_after(double seconds) {
    trap_.start_ticks([this, seconds, start = seconds_run_by_this_thread()](Address instruction) {
      return tick(instruction, seconds_run_by_this_thread() - start, seconds);
    });
  }

  /// Prints the findings that this run did not reach.
  void say_what_was_missed() const {
    for (const Stop& stop : stops_) {
      const bool was_shown = std::ranges::any_of(stops_, [&](const Stop& other) {
        return other.finding == stop.finding && other.is_done;
      });
      if (!was_shown && stop.access == stop.finding->accesses.data()) {
        print_to_stderr(
            fmt::format("warpdiff: the run for the debugger did not come to this {}: {}\n",
                        to_string(stop.finding->kind), in_quotes(render(*stop.finding).message)));
      }
    }
  }

  void on_access(const MemoryAccess& access) override {
    try_stops(access.thread, Event::access, &access);
  }

  void on_pause(const Thread& thread) override { try_stops(thread, Event::pause); }

  void on_arithmetic(const Thread& thread, CodeAddress /*site*/,
                     const UndefinedArithmetic& /*arithmetic*/) override {
    try_stops(thread, Event::arithmetic);
  }

  void on_fault(const Thread& thread, CodeAddress /*site*/, const Fault& /*fault*/) override {
    try_stops(thread, Event::fault);
  }

 private:
  enum class Event { access, pause, arithmetic, fault, tick };

  struct Stop {
    const Diagnostic* finding;
    const Access* access;
    Event event;
    bool is_done = false;

    [[nodiscard]] bool awaits(const Thread& thread, Event which) const {
      return event == which && !is_done && is_same_index(thread.index, access->thread) &&
             is_same_index(thread.block->index(), access->block);
    }
  };

  static Event event_of(const Diagnostic& finding, const Access& access) {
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

  void try_stops(const Thread& thread, Event event, const MemoryAccess* access = nullptr) {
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

  [[nodiscard]] SourcePlace place_of(CodeAddress site) const {
    return resolve({.sites = {site}}, job_, executor_).place;
  }

  /// Picks an address at which gdb shows the finding's line and the user's locals. A hook's return
  /// address may be on the next line, or inside an intrinsic. In unoptimised code the start of the
  /// line is a safe substitute, since the locals do not move.
  [[nodiscard]] Address address_to_show(CodeAddress site, const Stop& stop) const {
    constexpr std::uint8_t call_opcode = 0xe8;
    constexpr Address call_bytes = 5;
    const SourcePlace& place = stop.access->place;
    const bool line_goes_on = is_same_line(place_of(site + 1), place);
    if (is_optimised_) {
      return line_goes_on || *pointer_at(site - call_bytes) != call_opcode ? site
                                                                           : site - call_bytes;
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

  void announce(Stop& stop, const Thread& thread) const {
    stop.is_done = true;
    const uint3 block = thread.block->index();
    const Operation operation = stop.access->operation;
    print_to_stderr(fmt::format(
        "\nwarpdiff: {} in block ({},{},{}) thread ({},{},{}){}: {}\n",
        to_string(stop.finding->kind), block.x, block.y, block.z, thread.index.x, thread.index.y,
        thread.index.z, operation == Operation::execute ? "" : ", at its " + to_string(operation),
        in_quotes(render(*stop.finding).message)));
    if (is_optimised_) {
      print_to_stderr("warpdiff: for all locals to be in view, build with EMULATOR debug\n");
    }
  }

  bool tick(Address instruction, double seconds_run, double most_seconds) {
    // Outside the kernel's own code, the thread may hold a lock and must not be stopped.
    if (running_thread == nullptr || !running_block->code().contains(instruction)) {
      return false;
    }
    const Thread& thread = *running_thread;
    Run& run = thread.block->worker().run;
    const auto stop = std::ranges::find(stops_, Event::tick, &Stop::event);
    const bool may_stop = stop != stops_.end() && !stop->is_done;
    if (may_stop && (seconds_run >= most_seconds || (seconds_run >= seconds_to_reach_a_loop &&
                                                     stop->awaits(thread, Event::tick)))) {
      announce(*stop, thread);
      return true;
    }
    if (stop != stops_.end() ? stop->is_done : seconds_run >= most_seconds) {
      run.halt(Halt::timed_out);
    }
    return false;
  }

  const Job& job_;
  const Executor& executor_;
  bool is_optimised_;
  std::vector<Stop> stops_;
  Trap trap_;
};

/// A timeout starts the watchdog, which is needed to interrupt a halted run. It must never expire.
constexpr double endless_timeout = 1e9;

/// Keeps warpdiff_debugger_view up to date while it lives.
class ViewKeeper final : public Observer {
 public:
  explicit ViewKeeper(const Job& job) {
    warpdiff_debugger_view = {.kernel = job.kernel->display_name.c_str(),
                              .grid = &job.shape.grid,
                              .block = &job.shape.block,
                              .running = &running_thread,
                              .thread_index = &thread_index,
                              .block_index = &block_index};
  }
  ViewKeeper(const ViewKeeper&) = delete;
  ViewKeeper& operator=(const ViewKeeper&) = delete;
  ~ViewKeeper() override { warpdiff_debugger_view = {}; }

  void on_block_start(const Block& block) override {
    for (const Thread& thread : block.threads()) {
      threads_.push_back({&thread, &block.index(), &thread.index, &thread.state, &thread.site,
                          &thread.calls, &thread.context});
    }
    publish();
  }

  void on_block_end(const Block& block) override {
    std::erase_if(threads_, [&](const ThreadView& view) { return view.identity->block == &block; });
    publish();
  }

 private:
  void publish() const {
    warpdiff_debugger_view.threads = threads_.data();
    warpdiff_debugger_view.thread_count = threads_.size();
  }

  std::vector<ThreadView> threads_;
};

/// Copies a checked build and marks the copy as a debug build, so that gdb sees its symbols.
const Build& visible_copy_of(const Build& checked) {
  static auto& copies = *new std::map<const Build*, Build>;
  Build& copy = copies.try_emplace(&checked, checked).first->second;
  copy.mode = BuildMode::debug;
  return copy;
}

}  // namespace

void replay_in_debugger(const CheckedLaunch& launch) {
  const Build* debug_build = twin_build(launch.job, launch.job.image->debug_builds);
  const Job job = with_build(
      launch.job, debug_build != nullptr ? *debug_build : visible_copy_of(*launch.job.build));
  StackPools stacks;
  const SourceExecutor executor(*job.build, launch.invoke, stacks);
  FindingStops stops(job, executor, launch.findings, debug_build == nullptr);
  ViewKeeper view(job);
  RunSettings settings = launch.settings;
  settings.timeout = endless_timeout;
  // Rising order is easier to follow, but a finding may depend on the order of the checked run.
  if (stops.empty() || !launch.depends_on_timing) {
    settings.schedule = Schedule::forward;
  }
  if (!launch.has_finished) {
    stops.halt_after(launch.settings.timeout.value_or(0));
  }
  const DeviceMemory memory(job, executor, settings.fill);
  const Observers observers{&stops, &view};
  executor.execute(job, memory, settings, {&observers, 1});
  stops.say_what_was_missed();
}

}  // namespace warpdiff::detail::emu
