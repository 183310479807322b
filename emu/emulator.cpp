#include "emu/emulator.hpp"

#include <tbb/task_arena.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <iterator>
#include <map>
#include <utility>

#include "core/model/options.hpp"
#include "core/os/standard_error.hpp"
#include "emu/checks/launch_limits.hpp"
#include "emu/checks/races/awaited_stores.hpp"
#include "emu/debugger/replay.hpp"
#include "emu/observers.hpp"
#include "emu/ptx/ptx_block.hpp"
#include "emu/ptx/ptx_executor.hpp"
#include "emu/sample.hpp"

namespace warpdiff::detail::emu {
namespace {

/// The memory that the race detector's history may take in its first run, and at most in any run.
constexpr std::size_t first_history_bytes = std::size_t{72} << 20;
constexpr std::size_t most_history_bytes = 32 * first_history_bytes;

/// The checks of one worker, and what they find.
struct WorkerChecks {
  WorkerChecks(const Job& job, const SlotHistory& slot_history, bool checks_all,
               RaceSearch* search) {
    checks.push_back(check_faults(collector, slot_history));
    checks.push_back(check_progress(collector));
    checks.push_back(check_warp_masks(collector));
    checks.push_back(check_uninitialized_reads(collector));
    if (!checks_all) {
      return;
    }
    checks.push_back(check_barriers(collector));
    if (search != nullptr) {
      checks.push_back(check_races(collector, *search, job));
    }
  }

  [[nodiscard]] Observers observers() {
    Observers all{&candidates};
    for (const std::unique_ptr<Observer>& check : checks) {
      all.push_back(check.get());
    }
    return all;
  }

  FindingCollector collector;
  RaceCandidates candidates;
  std::vector<std::unique_ptr<Observer>> checks;
};

bool is_error(const Diagnostic& finding) {
  return finding.severity == Severity::error;
}

std::vector<ChangedVariable> changed_variables(const Job& job, const Executor& executor) {
  std::vector<ChangedVariable> changed;
  for (const Variable& variable : job.build->variables) {
    if (variable.writable && variable.holds_addresses && executor.address_of(variable) != 0 &&
        std::ranges::count(job.regions, &variable, &Region::variable) == 0) {
      Contents bytes = executor.initial_bytes(variable);
      bytes.write(0, {pointer_at(executor.address_of(variable)), variable.size});
      if (bytes != executor.initial_bytes(variable)) {
        changed.push_back({&variable, std::move(bytes)});
      }
    }
  }
  return changed;
}

Emulation emulation_of(RunResult result, const Job& job, const Executor& executor,
                       const DeviceMemory& memory) {
  return {.finished = result.halt == Halt::none,
          .behaviour = result.behaviour,
          .memory = memory.collect(),
          .printed = std::move(result.printed),
          .changed_variables = changed_variables(job, executor),
          .heap = std::move(result.heap)};
}

/// Whether the run stored an aligned word that `is_address` accepts.
bool stores_any(const Job& job, const Emulation& run, auto is_address) {
  for (std::size_t region = 0; region < job.regions.size(); ++region) {
    if (!changed_words(job.regions[region].bytes, run.memory.bytes[region], is_address).empty()) {
      return true;
    }
  }
  return false;
}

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

/// For each kernel, the busy seconds of its latest run, divided by its threads.
std::map<const Kernel*, double>& seconds_per_thread() {
  static auto& seconds = *new std::map<const Kernel*, double>;
  return seconds;
}

double threads_in(const Launch& shape) {
  return static_cast<double>(volume(shape.grid)) * static_cast<double>(volume(shape.block));
}

std::size_t worker_count(const Job& job, const Options& options, std::uint64_t most_resident) {
  // Waking further workers would cost more than they save.
  constexpr double brief_seconds = 0.001;
  const auto known = seconds_per_thread().find(job.kernel);
  const bool is_brief =
      known != seconds_per_thread().end() && known->second * threads_in(job.shape) < brief_seconds;
  const int usual = is_brief ? 1 : tbb::this_task_arena::max_concurrency();
  const int wanted = options.workers != 0 ? options.workers : usual;
  return std::min({static_cast<std::uint64_t>(wanted), volume(job.shape.grid), most_resident});
}

std::unique_ptr<const Executor> make_executor(bool runs_ptx, const Build& build, Invoker invoke,
                                              StackPools& stacks) {
  if (runs_ptx) {
    return std::make_unique<PtxExecutor>(build);
  }
  return std::make_unique<SourceExecutor>(build, invoke, stacks);
}

bool misuses_local(const Diagnostic& finding) {
  const auto* outside = finding.fact.as<fact::OutOfBounds>();
  const auto* pointer = finding.fact.as<fact::InvalidPointer>();
  return (outside != nullptr && outside->of == fact::OutOfBounds::Of::local_variable) ||
         (pointer != nullptr && pointer->is == fact::InvalidPointer::Is::ended_local);
}

/// A rerun times out at this multiple of the checked run's time, plus a margin in seconds.
constexpr double repeat_time_factor = 20;
constexpr double repeat_time_margin = 2;

}  // namespace

struct Emulator::Pass {
  Emulation run;
  Halt halt = Halt::none;
  FindingCollector collector;
  RaceCandidates candidates;
  /// What `collector` gives, once source lines have been looked up.
  std::vector<Diagnostic> findings;
};

Emulator::Emulator(const Job& job, Invoker invoke, const Options& options, const Target& target,
                   SlotHistory slot_history, StackPools& stacks)
    : job_(job),
      invoke_(invoke),
      stacks_(stacks),
      runs_ptx_(options.executor == ExecutorKind::ptx),
      executor_(make_executor(runs_ptx_, *job.build, invoke, stacks)),
      settings_{.schedule = options.schedule,
                .seed = options.seed,
                .most_resident_blocks = most_resident_blocks(job, target),
                .sample = choose_blocks(job, options.sampled_blocks, options.seed),
                .device_stack_bytes = device_stack_bytes(job, target),
                .architecture = target.architecture,
                .timeout = options.timeout,
                .limits_whole_run = limits_whole_runs(options)},
      slot_history_(std::move(slot_history)),
      workers_(worker_count(job, options, settings_.most_resident_blocks)),
      checks_all_(executor_->reports_accesses()) {}

Emulator::Pass Emulator::run_pass(std::size_t workers, RaceSearch* search,
                                  std::optional<Schedule> schedule) const {
  std::deque<WorkerChecks> checks;
  std::vector<Observers> observers;
  for (std::size_t worker = 0; worker < workers; ++worker) {
    observers.push_back(checks.emplace_back(job_, slot_history_, checks_all_, search).observers());
  }
  const DeviceMemory memory(job_, *executor_, settings_.fill,
                            checks_all_ ? DeviceMemory::Use::checked : DeviceMemory::Use::trial,
                            workers_);
  RunSettings settings = settings_;
  settings.schedule = schedule.value_or(settings.schedule);
  const RunResult result = executor_->execute(job_, memory, settings, observers);
  if (settings.sample.empty()) {
    seconds_per_thread()[job_.kernel] = result.busy_seconds / threads_in(job_.shape);
  }
  Pass pass{emulation_of(result, job_, *executor_, memory), result.halt};
  for (WorkerChecks& own : checks) {
    pass.collector.merge(std::move(own.collector));
    pass.candidates.merge(own.candidates);
  }
  if (checks_all_) {
    check_unseen_writes(job_, memory, pass.run.memory.bytes, pass.collector);
  }
  pass.findings = pass.collector.findings(job_, *executor_);
  return pass;
}

bool Emulator::find_harmless_accesses(RaceSearch& search) const {
  RunSettings settings = repeat_settings();
  const auto run = [&](Observer& observer) {
    const Observers observers{&observer};
    return executor_->execute(job_, unchecked_memory(job_, settings.fill), settings,
                              {&observers, 1});
  };
  if (search.has_racing_volatile_store) {
    AwaitedStores stores;
    run(stores);
    search.awaited_stores = stores.sites();
  }
  if (runs_ptx_ && !search.racing_variable_reads.empty()) {
    settings.traced_loads = search.racing_variable_reads;
    if (DiscardedReads reads(settings.traced_loads); run(reads).halt == Halt::none) {
      search.discarded_reads = std::move(reads);
    }
  }
  return !search.awaited_stores.empty() || search.discarded_reads.has_any();
}

/// The detector's memory is bounded, so each run covers one window of the candidates. Each further
/// window has twice the room. The search stops early once a race has failed the launch.
Emulator::Pass Emulator::search_for_races(RaceCandidates candidates,
                                          const IsAllowed& is_allowed) const {
  RaceSearch search{std::move(candidates), {.most_bytes_held = first_history_bytes}};
  Pass pass = run_pass(1, &search);
  // The serial run may touch new candidates. It is deterministic, so one rerun covers them.
  if (pass.halt != Halt::timed_out && search.candidates.merge(pass.candidates)) {
    pass = {};
    pass = run_pass(1, &search);
  }
  if (pass.halt == Halt::none && find_harmless_accesses(search)) {
    pass = {};
    pass = run_pass(1, &search);
  }
  // A lock orders whatever its holders did before, so who happens to win can hide a race.
  for (const Schedule schedule : {Schedule::forward, Schedule::reverse, Schedule::preemptive}) {
    if (search.has_lock && !search.window_end && pass.halt == Halt::none &&
        schedule != settings_.schedule && std::ranges::none_of(pass.findings, is_error)) {
      RaceSearch other_search = search;
      std::ranges::copy_if(run_pass(1, &other_search, schedule).findings,
                           std::back_inserter(pass.findings), [](const Diagnostic& finding) {
                             return finding.kind == Kind::data_race && is_error(finding);
                           });
    }
  }
  while (search.window_end && pass.halt != Halt::timed_out) {
    const auto failure = std::ranges::find_if(pass.findings, [&](const Diagnostic& finding) {
      return finding.kind == Kind::data_race && is_error(finding) && !is_allowed(finding);
    });
    if (failure != pass.findings.end()) {
      failure->details.emplace_back(fact::RaceSearchCut{.has_found_race = true});
      break;
    }
    if (*search.window_end == search.window.begin &&
        search.window.most_bytes_held == most_history_bytes) {
      pass.findings.push_back({.kind = Kind::unsupported,
                               .severity = Severity::warning,
                               .fact = fact::RaceSearchCut{}});
      break;
    }
    search.window = {*search.window_end,
                     std::min(2 * search.window.most_bytes_held, most_history_bytes)};
    FindingCollector earlier = std::exchange(pass, {}).collector;
    pass = run_pass(1, &search);
    pass.collector.merge(std::move(earlier));
    pass.findings = pass.collector.findings(job_, *executor_);
  }
  return pass;
}

CheckedEmulation Emulator::check(const IsAllowed& is_allowed) {
  const auto start = std::chrono::steady_clock::now();
  Pass pass = run_pass(workers_, nullptr);
  const bool used_atomics = pass.run.behaviour.used_atomics;
  // A serial run finds the races, and makes the findings independent of the number of workers.
  const bool may_vary =
      workers_ > 1 && (pass.halt == Halt::stalled ||
                       (used_atomics && !pass.findings.empty() && pass.halt == Halt::none));
  const bool needs_exact_pass = may_vary || !pass.candidates.empty();
  depends_on_timing_ = used_atomics || needs_exact_pass;
  const auto note_time = [&] {
    checked_seconds_ =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  if (needs_exact_pass) {
    note_time();
    const std::vector<Diagnostic> first_findings = std::move(pass.findings);
    RaceCandidates candidates = std::exchange(pass, {}).candidates;
    pass = search_for_races(std::move(candidates), is_allowed);
    if (std::ranges::none_of(pass.findings, is_error)) {
      std::ranges::copy_if(first_findings, std::back_inserter(pass.findings), is_error);
    }
  }

  CheckedEmulation result{std::move(pass.run), std::move(pass.findings)};
  result.run.stored_addresses =
      !result.run.changed_variables.empty() ||
      (runs_ptx_
           ? stores_any(job_, result.run, is_ptx_address)
           : stores_any(job_, result.run, [&image = LoadedImage::of(*job_.build)](Address word) {
               return image.contains(word);
             }));
  const auto is_timeout = [](const Diagnostic& finding) { return finding.kind == Kind::timeout; };
  if (pass.halt == Halt::timed_out && std::ranges::none_of(result.findings, is_timeout)) {
    result.findings.push_back(
        {.kind = Kind::timeout,
         .severity = Severity::warning,
         .fact = fact::EmulatorTimeout{settings_.timeout.value_or(0), settings_.limits_whole_run}});
  }
  if (!settings_.sample.empty()) {
    report_sample(job_, settings_.sample.size(), result);
  }
  if (!executor_->reports_accesses()) {
    result.findings.push_back(
        {.kind = Kind::not_checked, .severity = Severity::note, .fact = fact::FastBuild{}});
  }
  note_time();
  if (checks_all_ && result.run.finished) {
    check_locals(result);
  }
  if (result.run.completed()) {
    drop_harmless_unset_locals(result.findings);
    check_read_only_promises(result);
  }
  return result;
}

std::optional<CheckedEmulation> Emulator::run_locals_build(std::size_t workers,
                                                           Schedule schedule) const {
  const Build* build = runs_ptx_ ? nullptr : twin_build(job_, job_.image->locals_builds);
  if (build == nullptr) {
    return std::nullopt;
  }
  const Job job = with_build(job_, *build);
  if (job.regions.size() != job_.regions.size()) {
    return std::nullopt;
  }
  const SourceExecutor executor(*build, invoke_, stacks_);
  std::deque<WorkerChecks> checks;
  std::vector<Observers> observers;
  for (std::size_t worker = 0; worker < workers; ++worker) {
    observers.push_back(checks.emplace_back(job_, slot_history_, false, nullptr).observers());
  }
  RunSettings settings = repeat_settings();
  settings.schedule = schedule;
  const DeviceMemory memory(job, executor, settings.fill, DeviceMemory::Use::trial, workers_);
  CheckedEmulation result{
      emulation_of(executor.execute(job, memory, settings, observers), job, executor, memory)};
  FindingCollector collector;
  for (WorkerChecks& own : checks) {
    collector.merge(std::move(own.collector));
  }
  std::ranges::copy_if(collector.findings(job, executor), std::back_inserter(result.findings),
                       misuses_local);
  return result;
}

void Emulator::check_locals(CheckedEmulation& result) const {
  // An overrun of a local can spoil any pointer on the stack, and a dangling one reads anything.
  const auto may_follow = [](const Diagnostic& finding) {
    return misuses_local(finding) || finding.kind == Kind::invalid_pointer;
  };
  const Build* build = runs_ptx_ ? nullptr : twin_build(job_, job_.image->locals_builds);
  if (build == nullptr ||
      !(find_kernel(*build, job_.kernel->name)->has_guarded_locals ||
        result.run.behaviour.made_calls) ||
      (result.run.behaviour.faulted && std::ranges::none_of(result.findings, may_follow))) {
    return;
  }
  const auto locals = run_locals_build(depends_on_timing_ ? 1 : workers_, settings_.schedule);
  if (locals && !locals->findings.empty()) {
    std::erase_if(result.findings, may_follow);
    result.findings.insert(result.findings.begin(), locals->findings.begin(),
                           locals->findings.end());
    result.run.behaviour.faulted = true;
  }
}

std::optional<Memory> Emulator::try_with_zeroed_locals() const {
  auto locals = run_locals_build(depends_on_timing_ ? 1 : workers_, Schedule::forward);
  return locals && locals->run.completed() ? std::optional(std::move(locals->run.memory.bytes))
                                           : std::nullopt;
}

// An unset value can cancel, as where CUB's exclusive sum subtracts a thread's own input again.
// It may also choose what is loaded and then dropped, as in Thrust's set operations.
void Emulator::drop_harmless_unset_locals(std::vector<Diagnostic>& findings) const {
  const auto is_unset = [](const Diagnostic& finding) {
    return finding.fact.is<fact::UnsetLocal>();
  };
  if (std::ranges::none_of(findings, is_unset)) {
    return;
  }
  const auto try_byte = [&](std::uint8_t byte) {
    return try_with({.fill = {.memory = std::string(LocalMemory::object().name), .byte = byte}});
  };
  const Trial zeroed = try_byte(0);
  // These give every type a large positive value, a large negative one, and an odd one.
  for (const std::uint8_t byte : {0x7e, 0xfe, 0x01}) {
    const Trial other = try_byte(byte);
    if (!other.run.completed() || other.run.memory.bytes != zeroed.run.memory.bytes ||
        other.run.printed != zeroed.run.printed) {
      return;
    }
  }
  std::erase_if(findings, is_unset);
}

void Emulator::check_read_only_promises(CheckedEmulation& result) const {
  const auto run = [&](const Job& job, Observer& observer) {
    const Observers observers{&observer};
    const RunResult rerun = executor_->execute(job, unchecked_memory(job, settings_.fill),
                                               repeat_settings(), {&observers, 1});
    return rerun.halt == Halt::none && !rerun.behaviour.faulted;
  };
  if (checks_all_) {
    std::ranges::move(check_restrict_aliases(job_, *executor_, run),
                      std::back_inserter(result.findings));
  }
  // Only PTX shows which loads are non-coherent, so an unchecked second opinion looks for them too.
  if (std::ranges::any_of(result.findings, is_error)) {
    return;
  }
  if (auto stale =
          check_stale_loads(job_, *executor_, result.run.behaviour, result.run.memory.bytes, run)) {
    result.findings.push_back(*std::move(stale));
  }
}

CheckedEmulation Emulator::run_unchecked() {
  checks_all_ = false;
  settings_.sample.clear();
  CheckedEmulation result = check([](const Diagnostic& /*finding*/) { return false; });
  if (result.run.completed()) {
    std::erase_if(result.findings, [](const Diagnostic& finding) {
      return finding.kind != Kind::unsupported && !shows_only_in_ptx(finding);
    });
  } else {
    std::erase_if(result.findings, [](const Diagnostic& finding) {
      return finding.kind == Kind::uninitialized_read;
    });
  }
  return result;
}

bool shows_only_in_ptx(const Diagnostic& finding) {
  return finding.fact.is<fact::StaleLoad>() ||
         (finding.fact.is<fact::UnsetLocal>() && is_error(finding));
}

const Contents& initial_bytes(const Build& build, const Variable& variable) {
  return variable.emulator_address != 0 && !variable.holds_addresses
             ? LoadedImage::of(build).initial_bytes(variable)
             : PtxExecutor(build).initial_bytes(variable);
}

// The runs after the checked one, each of which answers a question about the launch.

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
  if (!executor_->reports_accesses() || !debugger_is_attached()) {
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
