#include "emu/checks/races/ordering.hpp"

#include <algorithm>
#include <utility>

#include "emu/engine/warp.hpp"

namespace warpdiff::detail {
namespace {

/// A clock has a key for each thread, and one for each block that stands for all its threads.
constexpr Clock::Key key_of(Actor actor) {
  return Clock::Key{actor.block} * 2 * most_threads_per_block + actor.thread;
}

constexpr Clock::Key key_of_block(std::uint32_t block) {
  return key_of({block, most_threads_per_block});
}

}  // namespace

void StampSet::insert(Stamp stamp) {
  for (const Clock::Key key : {key_of(stamp.actor), key_of_block(stamp.actor.block)}) {
    Time& earliest = earliest_.try_emplace(key, stamp.time).first->second;
    earliest = std::min(earliest, stamp.time);
  }
}

bool covers(const Clock& clock, Stamp stamp) {
  return clock.at(key_of_block(stamp.actor.block)) > stamp.time ||
         clock.at(key_of(stamp.actor)) > stamp.time;
}

void Ordering::Knowledge::join(const Knowledge& other) {
  acquired.join(other.acquired);
  observed.join(other.observed);
  released.join(other.released);
}

void Ordering::Knowledge::acquire(const ScopedClock& clock, Scope scope) {
  acquired.join(clock.block);
  if (scope != Scope::block) {
    acquired.join(clock.device);
  }
}

/// Whether program order, barriers and warp syncs alone order two threads of this block.
bool Ordering::BlockState::orders(Stamp earlier, std::uint32_t thread) const {
  const std::uint32_t other = earlier.actor.thread;
  if (other == thread || earlier.time < barrier) {
    return true;
  }
  return !warps.empty() && other / warp_size == thread / warp_size &&
         earlier.time < warps[thread / warp_size][thread % warp_size][other % warp_size];
}

Ordering::ThreadAndLocation Ordering::thread_and_location(const TracedAccess& access) {
  return {access.actor.thread, access.location.shared, access.location.address, access.size};
}

const Ordering::BlockState& Ordering::state_of(std::uint32_t block) const {
  if (latest_block_ == nullptr || latest_block_->first != block) {
    latest_block_ = &*blocks_.find(block);
  }
  return latest_block_->second;
}

Ordering::BlockState& Ordering::state_of(std::uint32_t block) {
  return const_cast<BlockState&>(std::as_const(*this).state_of(block));
}

Ordering::Knowledge& Ordering::knowledge_of(Actor actor) {
  BlockState& state = state_of(actor.block);
  state.knowledge.resize(state.times.size());
  return state.knowledge[actor.thread];
}

Publications& Ordering::publications_at(const TracedAccess& access) {
  return access.location.shared ? state_of(access.actor.block).shared : global_;
}

void Ordering::start_block(std::uint32_t block, std::size_t thread_count) {
  blocks_[block].times.resize(thread_count);
}

void Ordering::end_block(std::uint32_t block) {
  if (const Time last_release = state_of(block).last_release; last_release != 0) {
    last_releases_.emplace(block, last_release);
  }
  blocks_.erase(block);
  latest_block_ = nullptr;
}

/// Whether all that the block has done to order anything since its last barrier is one fence of
/// device scope in each thread, and those fences pass on nothing but the block's own accesses.
bool Ordering::have_all_just_fenced(std::uint32_t block, const BlockState& state) {
  if (state.latest - state.barrier != state.knowledge.size()) {
    return false;
  }
  for (std::uint32_t thread = 0; thread < state.knowledge.size(); ++thread) {
    const Knowledge& own = state.knowledge[thread];
    const Time fenced = own.released.device.at(key_of({block, thread}));
    if (fenced <= state.barrier || fenced != state.times[thread] || !own.acquired.empty()) {
      return false;
    }
  }
  return !state.knowledge.empty();
}

void Ordering::barrier(std::uint32_t block) {
  BlockState& state = state_of(block);
  Knowledge pooled;
  if (have_all_just_fenced(block, state)) {
    // One key says the same as a key for each thread, which every later clock would carry.
    const Clock before_the_fences(key_of_block(block), state.barrier + 1);
    pooled.released = {before_the_fences, before_the_fences};
    for (Knowledge& own : state.knowledge) {
      own.released = {};
    }
  }
  for (const Knowledge& own : state.knowledge) {
    pooled.join(own);
  }
  std::ranges::fill(state.knowledge, pooled);
  state.barrier = ++state.latest;
}

void Ordering::sync_warp(std::uint32_t block, std::uint32_t warp, SyncedLanes lanes) {
  BlockState& state = state_of(block);
  state.warps.resize((state.times.size() + warp_size - 1) / warp_size);
  LaneTimes& known = state.warps[warp];
  const std::size_t first = std::size_t{warp} * warp_size;
  const unsigned givers = lanes.came | lanes.ended;
  const Time time = ++state.latest;

  std::array<Time, warp_size> pooled_times{};
  for_each_lane(~givers, [&](unsigned absent) {
    for_each_lane(givers, [&](unsigned lane) {
      pooled_times[absent] = std::max(pooled_times[absent], known[lane][absent]);
    });
  });
  for_each_lane(givers, [&](unsigned lane) { pooled_times[lane] = time; });
  for_each_lane(lanes.came, [&](unsigned lane) {
    known[lane] = pooled_times;
    state.times[first + lane] = time;
  });

  if (!state.knowledge.empty()) {
    Knowledge pooled;
    for_each_lane(givers, [&](unsigned lane) { pooled.join(state.knowledge[first + lane]); });
    for_each_lane(lanes.came, [&](unsigned lane) { state.knowledge[first + lane] = pooled; });
  }
}

void Ordering::release(Actor actor, Scope scope, ScopedClock& released) {
  BlockState& state = state_of(actor.block);
  state.times[actor.thread] = ++state.latest;
  state.last_release = state.latest;
  Clock before(key_of(actor), state.latest);
  before.join(before_barrier(actor.block));
  if (!state.warps.empty()) {
    const std::uint32_t first = actor.thread - actor.thread % warp_size;
    const auto& known = state.warps[actor.thread / warp_size][actor.thread % warp_size];
    for (std::uint32_t lane = 0; lane < warp_size; ++lane) {
      if (known[lane] > state.barrier) {
        before.join({key_of({actor.block, first + lane}), known[lane]});
      }
    }
  }
  before.join(knowledge_of(actor).acquired);
  released.block = before;
  if (scope != Scope::block) {
    released.device = before;
  }
}

void Ordering::fence(Actor actor, Scope scope) {
  Knowledge& knowledge = knowledge_of(actor);
  knowledge.acquire(knowledge.observed, scope);
  knowledge.observed.block = {};
  if (scope != Scope::block) {
    knowledge.observed.device = {};
  }
  release(actor, scope, knowledge.released);
}

void Ordering::strong_read(const TracedAccess& access) {
  const ScopedClock observed = publications_at(access).read(access);
  if (observed.empty() && !acquires(access.order)) {
    return;
  }
  Knowledge& knowledge = knowledge_of(access.actor);
  Pending& here = state_of(access.actor.block).pending_at[thread_and_location(access)];
  knowledge.observed.join(observed);
  here.observed.join(observed);
  if (acquires(access.order)) {
    knowledge.acquire(here.observed, access.instruction.scope);
  }
}

ScopedClock Ordering::released_by(const TracedAccess& strong_write) {
  const Actor actor = strong_write.actor;
  BlockState& state = state_of(actor.block);
  const ThreadAndLocation key = thread_and_location(strong_write);
  if (releases(strong_write.order)) {
    release(actor, strong_write.instruction.scope, state.pending_at[key].released);
  }
  if (state.knowledge.empty()) {
    return {};
  }
  ScopedClock released = state.knowledge[actor.thread].released;
  if (const auto here = state.pending_at.find(key); here != state.pending_at.end()) {
    released.join(here->second.released);
  }
  return released;
}

void Ordering::write(const TracedAccess& access) {
  const bool strong = is_strong(access.instruction.type);
  publications_at(access).write(access, strong ? released_by(access) : ScopedClock());
}

Stamp Ordering::now(Actor actor) const {
  const BlockState& state = state_of(actor.block);
  return {actor, std::max(state.times[actor.thread], state.barrier)};
}

bool Ordering::is_lost(Stamp stamp) const {
  if (blocks_.contains(stamp.actor.block)) {
    return false;
  }
  const auto last_release = last_releases_.find(stamp.actor.block);
  return last_release == last_releases_.end() || last_release->second <= stamp.time;
}

bool Ordering::has_fenced(Actor actor) const {
  const BlockState& state = state_of(actor.block);
  return !state.knowledge.empty() && !state.knowledge[actor.thread].released.empty();
}

Order Ordering::order(Stamp earlier, Actor actor) const {
  const BlockState& state = state_of(actor.block);
  if (earlier.actor.block == actor.block && state.orders(earlier, actor.thread)) {
    return Order::happens_before;
  }
  if (state.knowledge.empty()) {
    return Order::none;
  }
  const Knowledge& knowledge = state.knowledge[actor.thread];
  if (covers(knowledge.acquired, earlier)) {
    return Order::happens_before;
  }
  const bool observed =
      covers(knowledge.observed.block, earlier) || covers(knowledge.observed.device, earlier);
  return observed ? Order::observed : Order::none;
}

Order Ordering::order(const StampSet& earlier, Actor actor) const {
  const BlockState& state = state_of(actor.block);
  const std::map<Clock::Key, Time>& times = earlier.earliest_;
  const auto own_block = times.find(key_of_block(actor.block));
  if (own_block != times.end() && own_block->second < state.barrier) {
    return Order::happens_before;
  }
  const Clock::Key first_lane = key_of(actor) - actor.thread % warp_size;
  for (auto lane = times.lower_bound(first_lane);
       lane != times.end() && lane->first < first_lane + warp_size; ++lane) {
    const auto thread = static_cast<std::uint32_t>(lane->first % most_threads_per_block);
    if (state.orders({{actor.block, thread}, lane->second}, actor.thread)) {
      return Order::happens_before;
    }
  }
  if (state.knowledge.empty()) {
    return Order::none;
  }
  const Knowledge& knowledge = state.knowledge[actor.thread];
  if (knowledge.acquired.exceeds_any(times)) {
    return Order::happens_before;
  }
  const bool observed =
      knowledge.observed.block.exceeds_any(times) || knowledge.observed.device.exceeds_any(times);
  return observed ? Order::observed : Order::none;
}

Clock Ordering::learnt(Actor actor, Order least) const {
  const BlockState& state = state_of(actor.block);
  if (state.knowledge.empty()) {
    return {};
  }
  const Knowledge& knowledge = state.knowledge[actor.thread];
  Clock clock = knowledge.acquired;
  if (least == Order::observed) {
    clock.join(knowledge.observed.block);
    clock.join(knowledge.observed.device);
  }
  return clock;
}

Clock Ordering::before_barrier(std::uint32_t block) const {
  const Time barrier = state_of(block).barrier;
  return barrier == 0 ? Clock() : Clock(key_of_block(block), barrier);
}

}  // namespace warpdiff::detail
