#include "harness/order/races.hpp"

#include <algorithm>
#include <utility>

#include "harness/context/context.hpp"
#include "harness/order/launch_replay.hpp"

namespace warpdiff::detail::harness {
namespace {

using emu::Use;

/// Launches are kept for running again until there are more than this, or they hold more memory.
constexpr std::size_t most_kept_launches = 64;
constexpr std::size_t most_kept_bytes = std::size_t{256} << 20;

bool is_strong(Use use) {
  return use != Use::read && use != Use::write;
}

bool conflict(Use first, Use second) {
  return first != Use::poll && second != Use::poll && !(is_strong(first) && is_strong(second)) &&
         (first != Use::read || second != Use::read);
}

/// A copy, a set or the host may raise a flag by any write, but a kernel's plain store is data.
bool is_flag(Use use, const Issued& writer) {
  return use != Use::read && use != Use::poll && (use != Use::write || !writer.is_launch);
}

}  // namespace

void CommandRaces::check(const Touch& touch, const std::shared_ptr<Issued>& command) {
  std::vector<std::pair<Touch, std::shared_ptr<const Issued>>> found;
  history_.for_each_unordered(touch, command->clock, [&](const Touch& past, const auto& earlier) {
    // Atomics that meet a release may be taking a lock, or polling.
    if (is_strong(touch.use) && (past.use == Use::release || past.use == Use::signal)) {
      command->told.join(earlier->clock);
    }
    const bool is_awaited =
        touch.use == Use::poll && past.use != Use::read && past.use != Use::poll;
    const bool is_new = std::ranges::none_of(found, [&](const auto& known) {
      return known.second->moment.actor == earlier->moment.actor;
    });
    if ((is_awaited || conflict(past.use, touch.use)) && is_new) {
      found.emplace_back(past, earlier);
    }
    return true;
  });
  for (const auto& [past, earlier] : found) {
    // A kernel that polls a flag has waited for its writer. After a race, the same assumption keeps
    // one missing wait from being found again in each later command.
    if (!command->clock.covers(earlier->moment) &&
        ((touch.use == Use::poll && is_flag(past.use, *earlier)) ||
         report_.add(past, *earlier, touch.use, *command))) {
      command->clock.join(earlier->clock);
      for (Stream* stream : context_.streams.all_streams()) {
        if (stream->actor == command->moment.actor && !command->is_early) {
          stream->clock.join(earlier->clock);
        }
      }
    }
  }
}

void CommandRaces::add(const std::shared_ptr<Issued>& command, std::span<const Touch> touches) {
  for (const Touch& touch : touches) {
    trace_launches_of(touch.memory, command->clock);
    check(touch, command);
  }
  for (const Touch& touch : touches) {
    add_to_history(touch, command);
  }
}

void CommandRaces::add_launch(const std::shared_ptr<Issued>& command,
                              std::shared_ptr<LaunchReplay> replay) {
  const std::shared_ptr<Issued>& first = command->early ? command->early : command;
  command->replay = first->replay = replay;
  command->is_launch = first->is_launch = true;
  bool may_race = false;
  for (const MemoryPlace& place : replay->places()) {
    trace_launches_of(place.memory, first->clock);
    const Allocation* buffer = context_.buffer_of(place.memory);
    may_race |= history_.has_unordered(place.memory, first->clock) ||
                (is_watched_ && buffer != nullptr && buffer->view);
  }
  Launch launch{command, std::move(replay)};
  if (may_race) {
    const emu::Footprint& footprint = launch.replay->footprint();
    // What a flag stands for comes before the launch's other accesses.
    emu::Footprint flags_first = footprint;
    std::ranges::stable_sort(flags_first, {}, [](const emu::UsedBytes& bytes) {
      return std::pair(!is_strong(bytes.use), bytes.end - bytes.begin > sizeof(std::uint64_t));
    });
    for (const emu::UsedBytes& bytes : flags_first) {
      check(launch.replay->touch_of(bytes), bytes.is_early ? first : command);
    }
    add_to_history(launch, footprint);
  }
  launches_.push_back(std::move(launch));
  drop_old_launches();
}

void CommandRaces::drop_old_launches() {
  std::size_t bytes = 0;
  for (const Launch& launch : launches_) {
    bytes += launch.replay->held_bytes();
  }
  while (launches_.size() > most_kept_launches ||
         (launches_.size() > 1 && bytes > most_kept_bytes)) {
    Launch& oldest = launches_.front();
    // A program with one stream does not pay for a run that only a later stream could need.
    if (!oldest.is_in_history) {
      add_to_history(oldest, context_.streams.has_several() ? oldest.replay->footprint()
                                                            : oldest.replay->changes());
    }
    bytes -= oldest.replay->held_bytes();
    launches_.pop_front();
  }
}

void CommandRaces::trace_launches_of(MemoryId memory, const Clock& clock) {
  for (Launch& launch : launches_) {
    if (!launch.is_in_history && !clock.covers(launch.command->moment) &&
        std::ranges::count(launch.replay->places(), memory, &MemoryPlace::memory) != 0) {
      add_to_history(launch, launch.replay->footprint());
    }
  }
}

void CommandRaces::add_to_history(Launch& launch, const emu::Footprint& footprint) {
  launch.is_in_history = true;
  const std::shared_ptr<Issued>& early = launch.command->early;
  for (const emu::UsedBytes& bytes : footprint) {
    add_to_history(launch.replay->touch_of(bytes),
                   bytes.is_early && early ? early : launch.command);
  }
}

void CommandRaces::add_to_history(const Touch& touch,
                                  const std::shared_ptr<const Issued>& command) {
  if (!context_.streams.host.covers(command->moment)) {
    history_.add(touch, command);
    choose_pages_of(touch);
  }
}

void CommandRaces::note_host_wait(const Clock& clock) {
  Clock& host = context_.streams.host;
  if (host.join(clock)) {
    history_.prune(host);
    std::erase_if(launches_,
                  [&](const Launch& launch) { return host.covers(launch.command->moment); });
    choose_pages();
  }
}

void CommandRaces::expect_host_function() {
  ++expected_functions_;
  choose_pages();
}

void CommandRaces::start_host_function(std::thread::id thread,
                                       const std::shared_ptr<Issued>& command) {
  host_functions_[thread] = command;
  called_back_.join(command->clock);
  protect_pages();
}

void CommandRaces::end_host_function(std::thread::id thread) {
  host_functions_.erase(thread);
  --expected_functions_;
  choose_pages();
}

void CommandRaces::check_host_access(std::thread::id thread, const Touch& touch,
                                     const std::string& name, const CallSite& site) {
  if (const auto function = host_functions_.find(thread); function != host_functions_.end()) {
    function->second->site = site;
    function->second->told.join(context_.streams.host);
    add(function->second, {&touch, 1});
    return;
  }
  const Clock& host = context_.streams.host;
  trace_launches_of(touch.memory, host);
  std::optional<std::pair<Touch, std::shared_ptr<const Issued>>> found;
  history_.for_each_unordered(touch, host, [&](const Touch& past, const auto& earlier) {
    if (conflict(past.use, touch.use)) {
      found.emplace(past, earlier);
    }
    return !found;
  });
  if (!found) {
    return;
  }
  const auto& [past, earlier] = *found;
  // The host may also wait by polling a flag.
  if (past.use != Use::signal) {
    report_.add(past, *earlier, touch.use, {.told = told_, .name = name, .site = site});
  }
  note_host_wait(earlier->clock);
}

bool CommandRaces::may_race(std::thread::id thread, const Touch& bytes) const {
  // A later command may race with any byte that a host function touches.
  bool is_found = is_host_function(thread);
  history_.for_each_unordered(bytes, context_.streams.host,
                              [&](const Touch& past, const auto& /*command*/) {
                                is_found |= past.use != Use::poll;
                                return !is_found;
                              });
  return is_found;
}

void CommandRaces::watch_host(bool is_watched) {
  is_watched_ = is_watched;
  choose_pages();
}

void CommandRaces::choose_pages_of(const Touch& touch) {
  Allocation* buffer =
      is_watched_ && touch.use != Use::poll ? context_.buffer_of(touch.memory) : nullptr;
  if (buffer != nullptr && buffer->view) {
    guarded_.insert(touch.memory);
    buffer->view->guard().forbid(
        {buffer->view->range().begin + touch.begin, touch.end - touch.begin},
        touch.use == Use::read ? PageGuard::writes : PageGuard::all);
  }
}

void CommandRaces::choose_pages() {
  for (const MemoryId memory : std::exchange(guarded_, {})) {
    Allocation* const buffer = context_.buffer_of(memory);
    if (buffer == nullptr) {
      continue;
    }
    guarded_.insert(memory);
    buffer->view->guard().allow_all();
    history_.for_each_unordered({memory, 0, buffer->bytes.size()}, context_.streams.host,
                                [&](const Touch& past, const auto& /*command*/) {
                                  choose_pages_of(past);
                                  return true;
                                });
  }
  if (expected_functions_ != 0) {
    for (const Allocation* buffer : context_.allocations.with_views()) {
      choose_pages_of(buffer->touch(Use::write));
    }
  }
  protect_pages();
}

void CommandRaces::protect_pages() {
  std::erase_if(guarded_, [&](MemoryId memory) {
    Allocation* buffer = context_.buffer_of(memory);
    return buffer == nullptr || !buffer->view->guard().apply();
  });
}

}  // namespace warpdiff::detail::harness
