#include "harness/order/queue.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>
#include <utility>

#include "core/model/demangled_names.hpp"
#include "emu/engine/mapping.hpp"
#include "harness/context/context.hpp"
#include "harness/order/launch_replay.hpp"

namespace warpdiff::detail::harness {
namespace {

using namespace std::chrono_literals;

/// A host function starts after this long, or at the next call. It may tell the host that its
/// stream has got so far, so only until it starts is the host certain not to know that.
constexpr auto wait_before_host_function = 20ms;
/// A host function that has not ended by then may be waiting for its caller, who then goes on.
constexpr auto wait_for_host_function = 100ms;
/// A launch that waits for a flag is tried again after this long, in case the host is polling it.
constexpr auto wait_before_retry = 2s;

thread_local bool is_host_function_thread = false;

/// What the host does while a command runs, from "API synchronization behavior" in CUDA's manual.
enum class HostRole { goes_on, stages, waits };

HostRole role_in(const Command& command, bool is_async, Context& context) {
  context.variables.read_records();
  const auto buffer_at = [&](const PitchedPointer& end) {
    return context.allocations.holding(end.start);
  };
  if (const auto* copy = std::get_if<CopyCommand>(&command)) {
    const Allocation* to = buffer_at(copy->destination);
    const Allocation* from = buffer_at(copy->source);
    const bool to_host = to != nullptr && to->view;
    if (to == nullptr || (from == nullptr && to_host)) {
      return HostRole::waits;
    }
    if (from == nullptr) {
      return HostRole::stages;
    }
    return !is_async && (to_host || from->view) ? HostRole::waits : HostRole::goes_on;
  }
  if (const auto* set = std::get_if<SetCommand>(&command)) {
    const Allocation* to = buffer_at(set->destination);
    return !is_async && to != nullptr && to->view ? HostRole::waits : HostRole::goes_on;
  }
  const auto* library = std::get_if<LibraryCommand>(&command);
  return library != nullptr && library->returns_to_host ? HostRole::waits : HostRole::goes_on;
}

/// Code for a GPU before Hopper has no way to wait for the launch before, so it never starts early.
bool can_overlap(const LaunchRequest& launch) {
  constexpr int hopper = 90;
  return launch.is_dependent && launch.identity &&
         std::ranges::any_of(launch.identity->image->builds,
                             [](const Build& build) { return build.architecture >= hopper; });
}

std::string name_of(const Command& command, const RuntimeCall& call) {
  if (const auto* launch = std::get_if<LaunchRequest>(&command);
      launch != nullptr && launch->identity) {
    const Kernel* kernel =
        find_kernel(launch->identity->image->builds.front(), launch->identity->name);
    return "kernel " +
           cut_to_line(kernel != nullptr ? kernel->display_name : launch->identity->name);
  }
  return std::holds_alternative<HostFunctionCommand>(command) ? "a host function" : call.name;
}

/// CUDA takes a small source from pageable memory at once, whatever the stream is waiting for.
std::optional<CopyCommand> with_own_source(CopyCommand copy) {
  constexpr std::size_t most_bytes = 64 << 10;
  const auto* const first = static_cast<const std::uint8_t*>(copy.source.start);
  const std::size_t bytes = copy.extent.width;
  if (copy.extent.height * copy.extent.depth != 1 || bytes - 1 >= most_bytes ||
      !emu::is_mapped(address_of(first)) || !emu::is_mapped(address_of(first + bytes - 1))) {
    return std::nullopt;
  }
  copy.storage = std::make_shared<const Bytes>(first, first + bytes);
  copy.source.start = copy.storage->data();
  return copy;
}

/// Does work under the ContextLock, on a thread of warpdiff's own. Nobody could catch what it
/// throws, which is only ever meant to stop the host code.
void with_lock(const std::function<void()>& work) {
  try {
    const ContextLock lock;
    work();
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

bool Queue::is_in_host_function() {
  return is_host_function_thread;
}

std::shared_ptr<Issued> Queue::issue(const RuntimeCall& call, const Command& command,
                                     Stream& stream, const Clock& after) {
  Streams& streams = context_.streams;
  auto issued =
      std::make_shared<Issued>(Issued{.told = context_.races.told(),
                                      .name = name_of(command, call),
                                      .stream = stream.name,
                                      .site = call.site,
                                      .is_in_graph = stream.kind == Stream::Kind::of_graph});
  const auto* launch = std::get_if<LaunchRequest>(&command);
  Clock before = launch != nullptr ? streams.frontier(stream) : Clock();
  before.join(after);
  Clock waits_for = after;
  if (launch != nullptr && can_overlap(*launch) && stream.before_launch) {
    auto early = std::make_shared<Issued>(*issued);
    std::tie(early->moment, early->clock) = streams.advance_early(stream);
    early->is_early = true;
    waits_for.join(early->clock);
    issued->early = std::move(early);
  }
  issued->moment = streams.advance(stream, waits_for);
  issued->clock = stream.clock;
  if (launch != nullptr) {
    stream.before_launch = std::move(before);
  }
  context_.races.note_call(issued);
  return issued;
}

cudaError_t Queue::submit(const RuntimeCall& call, const Command& command, Stream& stream,
                          bool is_async, const Clock& after) {
  if (stream.kind == Stream::Kind::of_graph) {
    let_host_function_run();
  } else {
    before_host_acts();
  }
  has_several_callers_ |=
      first_caller_.value_or(std::this_thread::get_id()) != std::this_thread::get_id();
  first_caller_ = std::this_thread::get_id();
  const HostRole role = stream.kind == Stream::Kind::of_graph
                            ? HostRole::goes_on
                            : role_in(command, is_async, context_);
  if (role == HostRole::stages && !is_async) {
    const Clock earlier_work = context_.streams.frontier(stream);
    finish(earlier_work);
    context_.races.note_host_wait(earlier_work);
  }
  const std::shared_ptr<Issued> issued = issue(call, command, stream, after);
  issued->is_staged = role == HostRole::stages && !is_async;
  if (!std::holds_alternative<AllocateCommand>(command) && is_blocked(issued->clock)) {
    if (role == HostRole::goes_on) {
      unfinished_.push_back({issued, owned(command), Unfinished::State::held_back});
      return cudaSuccess;
    }
    if (role == HostRole::stages && is_async) {
      if (const auto copy = with_own_source(std::get<CopyCommand>(command))) {
        unfinished_.push_back({issued, *copy, Unfinished::State::held_back});
        return cudaSuccess;
      }
    }
    finish(issued->clock);
  }
  const cudaError_t status = run(call, command, issued, Patience::may_retry);
  if (role == HostRole::waits && status == cudaSuccess) {
    context_.races.note_host_wait(issued->clock);
  }
  context_.races.protect_pages();
  return status;
}

cudaError_t Queue::run(const RuntimeCall& call, const Command& command,
                       const std::shared_ptr<Issued>& issued, Patience patience) {
  CommandRaces& races = context_.races;
  CommandEffects& effects = call.effects = {};
  if (const auto* function = std::get_if<HostFunctionCommand>(&command)) {
    run_host_function(*function, issued);
    return cudaSuccess;
  }
  if (const auto* request = std::get_if<LaunchRequest>(&command)) {
    LaunchRequest launch = *request;
    launch.patience = patience;
    launch.has_peers =
        patience == Patience::may_retry
            ? context_.streams.has_several()
            : has_several_callers_ || !unfinished_.empty() || patience == Patience::unjudged;
    launch.is_dependent = issued->early != nullptr;
    const cudaError_t status = perform(call, launch);
    if (effects.is_stuck) {
      unfinished_.push_back({issued, owned(command), Unfinished::State::stuck});
      retry_later(issued);
    } else if (effects.launch) {
      races.add_launch(issued, std::move(effects.launch));
    }
    return status;
  }
  // A free is checked first, while its memory still has a name.
  if (const auto* request = std::get_if<FreeCommand>(&command)) {
    if (const Allocation* buffer = context_.allocations.holding(request->pointer)) {
      races.add(issued, std::array{buffer->touch(emu::Use::write)});
    }
  }
  const cudaError_t status = perform(call, command);
  races.add(issued, effects.touches);
  return status;
}

void Queue::run_host_function(const HostFunctionCommand& function,
                              const std::shared_ptr<Issued>& issued) {
  const auto own =
      unfinished_.insert(unfinished_.end(), {issued, function, Unfinished::State::running});
  not_started_ = issued;
  context_.races.expect_host_function();
  std::thread([this, own, issued, run = function.run] {
    with_lock([&] {
      ReleasedContext released(context_);
      has_changed_.wait_for(released, wait_before_host_function,
                            [&] { return not_started_ != issued; });
      context_.races.start_host_function(std::this_thread::get_id(), issued);
    });
    is_host_function_thread = true;
    run();
    is_host_function_thread = false;
    with_lock([&] {
      context_.races.end_host_function(std::this_thread::get_id());
      unfinished_.erase(own);
      has_changed_.notify_all();
      run_held_back();
    });
  }).detach();
}

void Queue::before_host_acts() {
  context_.races.note_host_action();
  let_host_function_run();
}

void Queue::let_host_function_run() {
  if (const std::shared_ptr<Issued> function = std::exchange(not_started_, nullptr)) {
    has_changed_.notify_all();
    ReleasedContext released(context_);
    has_changed_.wait_for(released, wait_for_host_function, [&] {
      return std::ranges::count(unfinished_, function, &Unfinished::issued) == 0;
    });
  }
}

bool Queue::is_blocked(const Clock& clock, const Issued* self) const {
  return std::ranges::any_of(unfinished_, [&](const Unfinished& other) {
    return other.issued.get() != self && clock.covers(other.issued->moment);
  });
}

void Queue::run_again(std::list<Unfinished>::iterator unfinished, Patience patience) {
  const Unfinished own = std::move(*unfinished);
  unfinished_.erase(unfinished);
  // What held the command back may have been waiting for the host.
  own.issued->told.join(context_.streams.host);
  const RuntimeCall call(own.issued->name, own.issued->site);
  if (call.sink.errors.sticky() == cudaSuccess) {
    run(call, own.command, own.issued, patience);
  }
  context_.races.protect_pages();
  has_changed_.notify_all();
}

void Queue::run_held_back() {
  const auto is_ready = [&](const Unfinished& next) {
    return next.state == Unfinished::State::held_back &&
           !is_blocked(next.issued->clock, next.issued.get());
  };
  for (auto next = std::ranges::find_if(unfinished_, is_ready); next != unfinished_.end();
       next = std::ranges::find_if(unfinished_, is_ready)) {
    run_again(next, Patience::may_retry);
  }
}

/// Tries each stuck launch, for as long as one of them gets further.
void Queue::retry_stuck() {
  for (std::size_t before = SIZE_MAX; unfinished_.size() < before;) {
    before = unfinished_.size();
    const auto stuck =
        std::ranges::count(unfinished_, Unfinished::State::stuck, &Unfinished::state);
    for (auto turn = stuck; turn != 0; --turn) {
      const auto next =
          std::ranges::find(unfinished_, Unfinished::State::stuck, &Unfinished::state);
      if (next != unfinished_.end()) {
        run_again(next, Patience::may_retry);
      }
    }
    run_held_back();
  }
}

void Queue::retry_later(const std::shared_ptr<Issued>& issued) {
  std::thread([this, issued] {
    std::this_thread::sleep_for(wait_before_retry);
    with_lock([&] {
      const auto own = std::ranges::find(unfinished_, issued, &Unfinished::issued);
      if (own != unfinished_.end()) {
        run_again(own, Patience::unjudged);
        run_held_back();
      }
    });
  }).detach();
}

void Queue::finish(const Clock& clock, std::optional<std::chrono::seconds> most) {
  while (is_blocked(clock)) {
    let_host_function_run();
    retry_stuck();
    const auto stuck = std::ranges::find_if(unfinished_, [&](const Unfinished& next) {
      return next.state == Unfinished::State::stuck && clock.covers(next.issued->moment);
    });
    const bool is_running =
        std::ranges::count(unfinished_, Unfinished::State::running, &Unfinished::state) != 0;
    if (!is_running && stuck != unfinished_.end()) {
      run_again(stuck, Patience::last_try);
      run_held_back();
    } else if (is_blocked(clock)) {
      ReleasedContext released(context_);
      if (has_changed_.wait_for(released, most.value_or(1s)) == std::cv_status::timeout && most) {
        return;
      }
    }
  }
}

Clock Queue::mark(const RuntimeCall& call, Stream& stream, const Clock& after) {
  context_.races.note_host_action();
  context_.streams.advance(stream, after);
  context_.races.note_call(std::make_shared<Issued>(
      Issued{.name = call.name, .stream = stream.name, .site = call.site}));
  return stream.clock;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): other threads may change the original.
void Queue::wait(const RuntimeCall& call, Clock awaited) {
  finish(awaited);
  context_.races.note_call(std::make_shared<Issued>(Issued{.name = call.name, .site = call.site}));
  context_.races.note_host_wait(awaited);
}

bool Queue::query(const RuntimeCall& call, const Clock& clock) {
  if (is_blocked(clock)) {
    let_host_function_run();
    retry_stuck();
  }
  const bool has_ended = !is_blocked(clock);
  if (has_ended) {
    wait(call, clock);
  }
  return has_ended;
}

void Queue::drain() {
  const Clock everything = context_.streams.everything;
  finish(everything, wait_before_retry);
  std::erase_if(unfinished_,
                [](const Unfinished& left) { return left.state != Unfinished::State::running; });
  context_.races.note_host_wait(everything);
  first_caller_.reset();
  has_several_callers_ = false;
}

}  // namespace warpdiff::detail::harness
