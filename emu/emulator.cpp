#include "emu/emulator.hpp"

#include <tbb/task_arena.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>

#include "core/model/options.hpp"
#include "emu/checks/launch_limits.hpp"
#include "emu/engine/block.hpp"
#include "emu/pass.hpp"
#include "emu/ptx/ptx_executor.hpp"
#include "emu/sample.hpp"

namespace warpdiff::detail::emu {
namespace {

/// Hands on a worker's errors between its blocks, once the run has proved to be long.
class EarlyErrors final : public Observer {
 public:
  using Tell = std::function<void(const Diagnostic&)>;

  EarlyErrors(const FindingCollector& collector, const Executor& executor, const Tell& tell)
      : collector_(collector), executor_(executor), tell_(tell) {}

  void on_block_end(const Block& block) override {
    if (collector_.size() == told_ || std::chrono::steady_clock::now() < due_) {
      return;
    }
    told_ = collector_.size();
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    for (const Diagnostic& finding : collector_.findings(block.worker().run.job, executor_)) {
      // Further runs decide whether an unset value matters.
      if (is_error(finding) && finding.kind != Kind::uninitialized_read) {
        tell_(finding);
      }
    }
  }

 private:
  const FindingCollector& collector_;
  const Executor& executor_;
  const Tell& tell_;
  const std::chrono::steady_clock::time_point due_ =
      std::chrono::steady_clock::now() + std::chrono::seconds(2);
  std::size_t told_ = 0;
};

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

/// Whether the run stored an aligned word that `is_address` accepts.
bool stores_any(const Job& job, const Emulation& run, auto is_address) {
  for (std::size_t region = 0; region < job.regions.size(); ++region) {
    if (!changed_words(job.regions[region].bytes, run.memory.bytes[region], is_address).empty()) {
      return true;
    }
  }
  return false;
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

}  // namespace

Emulation emulation_of(RunResult result, const Job& job, const Executor& executor,
                       const DeviceMemory& memory) {
  return {.finished = result.halt == Halt::none,
          .behaviour = result.behaviour,
          .memory = memory.collect(),
          .printed = std::move(result.printed),
          .changed_variables = changed_variables(job, executor),
          .heap = std::move(result.heap)};
}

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
      checks_all_(!is_fast()) {}

Emulator::Pass Emulator::run_pass(std::size_t workers, RaceSearch* search,
                                  std::optional<Schedule> schedule) const {
  std::deque<WorkerChecks> checks;
  std::vector<Observers> observers;
  std::deque<RaceSearch> other_searches;
  std::deque<EarlyErrors> early_errors;
  for (std::size_t worker = 0; worker < workers; ++worker) {
    RaceSearch* own =
        worker != 0 && search != nullptr ? &other_searches.emplace_back(*search) : search;
    observers.push_back(checks.emplace_back(job_, slot_history_, checks_all_, own).observers());
    if (tell_early_ && search == nullptr) {
      observers.back().push_back(
          &early_errors.emplace_back(checks.back().collector, *executor_, tell_early_));
    }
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
  for (const RaceSearch& other : other_searches) {
    search->merge(other);
  }
  if (checks_all_) {
    check_unseen_writes(job_, memory, pass.run.memory.bytes, pass.collector);
  }
  pass.findings = pass.collector.findings(job_, *executor_);
  return pass;
}

CheckedEmulation Emulator::check(const IsAllowed& is_allowed) {
  const auto start = std::chrono::steady_clock::now();
  Pass pass = run_pass(workers_, nullptr);
  const bool used_atomics = pass.run.behaviour.used_atomics;
  // A further run finds the races, and makes the findings independent of the number of workers.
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
    const bool are_blocks_apart =
        pass.halt == Halt::none && !pass.run.behaviour.blocks_may_communicate;
    RaceCandidates candidates = std::exchange(pass, {}).candidates;
    pass = search_for_races(std::move(candidates), are_blocks_apart, is_allowed);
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
  if (is_fast()) {
    std::erase_if(result.findings, [](const Diagnostic& finding) {
      return finding.kind == Kind::uninitialized_read;
    });
    result.findings.push_back(
        {.kind = Kind::not_checked, .severity = Severity::note, .fact = fact::FastBuild{}});
  }
  note_time();
  if (checks_all_ && result.run.finished) {
    check_locals(result);
  }
  if (result.run.completed() && !is_fast()) {
    drop_harmless_unset_locals(result.findings);
    check_read_only_promises(result);
  }
  return result;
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

}  // namespace warpdiff::detail::emu
