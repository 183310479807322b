#include "harness/order/race_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/findings/facts/order.hpp"
#include "core/model/library_files.hpp"
#include "harness/context/context.hpp"
#include "harness/order/launch_replay.hpp"

namespace warpdiff::detail::harness {
namespace {

using Missing = fact::CommandRace::Missing;

constexpr std::size_t calls_in_timeline = 12;

bool writes(emu::Use use) {
  return use != emu::Use::read && use != emu::Use::poll;
}

Missing missing_between(const Issued& earlier, const Issued& later) {
  if (later.stream.empty()) {
    return Missing::host_wait;
  }
  if (later.is_early && later.stream == earlier.stream) {
    return Missing::dependency_wait;
  }
  if (earlier.is_staged) {
    return Missing::wait_for_staged_copy;
  }
  return earlier.is_in_graph && earlier.stream == later.stream ? Missing::graph_edge
                                                               : Missing::event;
}

TimelineStep step_of(const Issued& call, bool races) {
  return {call.stream.empty() ? "host" : call.stream, call.name, call.site.place().line, races};
}

}  // namespace

void RaceReport::note_call(std::shared_ptr<const Issued> call) {
  recent_calls_.push_back(std::move(call));
  if (recent_calls_.size() > calls_in_timeline) {
    recent_calls_.pop_front();
  }
}

std::vector<TimelineStep> RaceReport::timeline(const Issued& earlier, const Issued& later) const {
  const auto is = [](const Issued& part) {
    return [&part](const auto& call) { return call.get() == &part || call->early.get() == &part; };
  };
  std::vector<TimelineStep> steps;
  if (std::ranges::none_of(recent_calls_, is(earlier))) {
    steps.push_back(step_of(earlier, true));
  }
  for (const auto& call : recent_calls_) {
    steps.push_back(step_of(*call, is(earlier)(call) || is(later)(call)));
  }
  if (std::ranges::none_of(recent_calls_, is(later))) {
    steps.push_back(step_of(later, true));
  }
  return steps;
}

Diagnostic RaceReport::describe(const Touch& past, const Issued& earlier, emu::Use use,
                                const Issued& later) {
  fact::CommandRace race{.earlier = {earlier.name, earlier.stream, writes(past.use)},
                         .later = {later.name, later.stream, writes(use)},
                         .missing = missing_between(earlier, later),
                         .may_be_signalled = later.told.covers(earlier.moment)};
  const Allocation* buffer = context_.buffer_of(past.memory);
  if (buffer != nullptr) {
    race.memory = {buffer->name, false, buffer->element_at(buffer->address + past.begin)};
  }
  Diagnostic finding{.kind = Kind::data_race};
  // A library may start its own kernels early, knowing that the one before gives no early signal.
  bool is_librarys_own = later.is_early && later.stream == earlier.stream;
  for (const auto& [command, its_use] : {std::pair(&earlier, past.use), std::pair(&later, use)}) {
    const std::shared_ptr<LaunchReplay> replay = command->replay.lock();
    const auto accessor =
        replay
            ? replay->find_accessor({past.memory, past.begin, past.end, its_use}, command->is_early)
            : std::nullopt;
    Access call = call_at(command->site);
    is_librarys_own &= accessor && is_library_file(accessor->access.place.file);
    if (accessor) {
      finding.accesses.push_back(accessor->access);
      race.memory = {accessor->access.memory, false, accessor->access.element};
      if (command == &later && accessor->is_non_coherent &&
          race.missing == Missing::dependency_wait) {
        race.missing = Missing::coherent_load;
      }
    } else if (buffer != nullptr) {
      call = call_at(command->site, *buffer, buffer->address + past.begin);
    }
    finding.accesses.push_back(std::move(call));
  }
  const std::shared_ptr<LaunchReplay> last = later.replay.lock();
  race.writes_same_value = past.use == emu::Use::write && use == emu::Use::write && last &&
                           !earlier.replay.expired() && !last->has_changed(past.memory);
  if (is_librarys_own) {
    finding.details.emplace_back(fact::RaceInLibrary{});
  }
  if (race.writes_same_value || is_librarys_own || race.missing == Missing::wait_for_staged_copy) {
    finding.severity = Severity::warning;
  }
  if (race.may_be_signalled) {
    finding.severity = later.stream.empty() ? Severity::note : Severity::warning;
  }
  finding.fact = race;
  add_pictures(finding, {.timeline = timeline(earlier, later)});
  return finding;
}

bool RaceReport::add(const Touch& past, const Issued& earlier, emu::Use use, const Issued& later) {
  ReportSink& sink = context_.sink();
  // Naming the threads takes two more runs, which a loop should not pay for each time.
  const Allocation* buffer = context_.buffer_of(past.memory);
  const std::string key =
      fmt::format("{} {} {} {} {} {} {}", earlier.name, earlier.site.place().line, later.name,
                  later.site.place().line, later.is_early, later.told.covers(earlier.moment),
                  buffer != nullptr ? allocation_line(buffer->name) : std::to_string(past.memory));
  const std::shared_ptr<LaunchReplay> last = later.replay.lock();
  const auto [known, is_new] =
      sink.command_races.try_emplace({key, last && last->has_changed(past.memory)});
  if (is_new) {
    known->second = describe(past, earlier, use, later);
  }
  return sink.add(known->second) && known->second.severity == Severity::error;
}

}  // namespace warpdiff::detail::harness
