// The runs of the happens-before detector, for a launch that has race candidates.

#include <algorithm>
#include <iterator>
#include <utility>

#include "emu/checks/races/awaited_stores.hpp"
#include "emu/pass.hpp"

namespace warpdiff::detail::emu {
namespace {

/// The memory that the race detector's history may take in its first run, and at most in any run.
constexpr std::size_t first_history_bytes = std::size_t{72} << 20;
constexpr std::size_t most_history_bytes = 32 * first_history_bytes;

}  // namespace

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
Emulator::Pass Emulator::search_for_races(RaceCandidates candidates, bool are_blocks_apart,
                                          const IsAllowed& is_allowed) const {
  RaceSearch search{std::move(candidates), {.most_bytes_held = first_history_bytes}};
  const auto detect = [&](std::optional<Schedule> schedule, RaceSearch& own) {
    // Only a serial run can follow what one block hands to another, and only its findings are the
    // same for any number of workers.
    if (workers_ > 1 && are_blocks_apart && own.candidates.are_all_shared()) {
      if (Pass parallel = run_pass(workers_, &own, schedule);
          parallel.halt == Halt::none && parallel.findings.empty() &&
          !parallel.run.behaviour.blocks_may_communicate) {
        return parallel;
      }
    }
    return run_pass(1, &own, schedule);
  };
  Pass pass = detect({}, search);
  // This run may touch new candidates. It is deterministic, so one rerun covers them.
  if (pass.halt != Halt::timed_out && search.candidates.merge(pass.candidates)) {
    pass = {};
    pass = detect({}, search);
  }
  if (pass.halt == Halt::none && find_harmless_accesses(search)) {
    pass = {};
    pass = detect({}, search);
  }
  // A lock orders whatever its holders did before, so who happens to win can hide a race.
  for (const Schedule schedule : {Schedule::forward, Schedule::reverse, Schedule::preemptive}) {
    if (search.has_lock && !search.window_end && pass.halt == Halt::none &&
        schedule != settings_.schedule && std::ranges::none_of(pass.findings, is_error)) {
      RaceSearch other_search = search;
      std::ranges::copy_if(detect(schedule, other_search).findings,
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

}  // namespace warpdiff::detail::emu
