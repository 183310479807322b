#include "emu/checks/races/ordering.hpp"

#include <algorithm>
#include <iterator>

#include "emu/engine/thread.hpp"

namespace warpdiff::detail::emu {

ScopedClock ReleaseClocks::read(const TracedAccess& access) const {
  const auto found = locations_.find(access.location.address);
  if (found == locations_.end() || !found->second.is_observed_by(access)) {
    return {};
  }
  const Release& release = found->second;
  const auto own = release.to_block.find(access.actor.block);
  return {own == release.to_block.end() ? VectorClock() : own->second, release.to_device};
}

void ReleaseClocks::write(const TracedAccess& access, const ScopedClock& released) {
  if (locations_.empty() && released.empty()) {
    return;
  }
  auto found = locations_.find(access.location.address);
  const bool carries_on = access.instruction.type == AccessType::atomic_update &&
                          found != locations_.end() && found->second.is_observed_by(access);
  if (!carries_on) {
    erase_overlapping(access);
    if (released.empty()) {
      return;
    }
    found = locations_.try_emplace(access.location.address).first;
  }
  Release& release = found->second;
  release.instruction = access.instruction;
  release.block = access.actor.block;
  if (!released.empty()) {
    release.to_block[access.actor.block].join(released.block);
    release.to_device.join(released.device);
  }
}

void ReleaseClocks::erase_overlapping(const TracedAccess& access) {
  const Address begin = access.location.address;
  auto after = locations_.lower_bound(begin + access.size);
  while (after != locations_.begin()) {
    const auto last = std::prev(after);
    if (last->first + last->second.instruction.bytes <= begin) {
      break;
    }
    after = locations_.erase(last);
  }
}

namespace {

/// A clock has a key for each thread, and a key for each block that covers all of its threads.
constexpr VectorClock::Key clock_key(ThreadId actor) {
  return VectorClock::Key{actor.block} * 2 * most_threads_per_block + actor.thread;
}

constexpr VectorClock::Key block_key(std::uint32_t block) {
  return clock_key({block, most_threads_per_block});
}

}  // namespace

void EpochSet::insert(Epoch epoch) {
  for (const VectorClock::Key key : {clock_key(epoch.actor), block_key(epoch.actor.block)}) {
    Time& earliest = earliest_.try_emplace(key, epoch.time).first->second;
    earliest = std::min(earliest, epoch.time);
  }
}

bool covers(const VectorClock& clock, Epoch epoch) {
  return clock.at(block_key(epoch.actor.block)) > epoch.time ||
         clock.at(clock_key(epoch.actor)) > epoch.time;
}

/// Whether program order, barriers and warp syncs alone order two threads of this block.
bool Ordering::BlockState::orders(Epoch earlier, std::uint32_t thread) const {
  const std::uint32_t other = earlier.actor.thread;
  if (other == thread || earlier.time < barrier) {
    return true;
  }
  return !warps.empty() && other / warp_size == thread / warp_size &&
         earlier.time < warps[thread / warp_size][thread % warp_size][other % warp_size];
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

Ordering::ThreadClocks& Ordering::clocks_of(ThreadId actor) {
  BlockState& state = state_of(actor.block);
  state.clocks.resize(state.times.size());
  return state.clocks[actor.thread];
}

ReleaseClocks& Ordering::release_clocks_at(const TracedAccess& access) {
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

/// Whether the block's only synchronisation since its last barrier is one device-scope fence in
/// each thread, and those fences release nothing but the block's own accesses.
bool Ordering::have_all_just_fenced(std::uint32_t block, const BlockState& state) {
  if (state.latest - state.barrier != state.clocks.size()) {
    return false;
  }
  for (std::uint32_t thread = 0; thread < state.clocks.size(); ++thread) {
    const ThreadClocks& own = state.clocks[thread];
    const Time fenced = own.released.device.at(clock_key({block, thread}));
    if (fenced <= state.barrier || fenced != state.times[thread] || !own.acquired.empty()) {
      return false;
    }
  }
  return !state.clocks.empty();
}

void Ordering::barrier(std::uint32_t block) {
  BlockState& state = state_of(block);
  ThreadClocks pooled;
  if (have_all_just_fenced(block, state)) {
    // One key for the block replaces a key for each thread, which keeps all later clocks small.
    const VectorClock before_the_fences(block_key(block), state.barrier + 1);
    pooled.released = {before_the_fences, before_the_fences};
    for (ThreadClocks& own : state.clocks) {
      own.released = {};
    }
  }
  for (const ThreadClocks& own : state.clocks) {
    pooled.join(own);
  }
  std::ranges::fill(state.clocks, pooled);
  state.barrier = ++state.latest;
}

void Ordering::sync_warp(std::uint32_t block, std::uint32_t warp, SyncedLanes lanes) {
  BlockState& state = state_of(block);
  state.warps.resize((state.times.size() + warp_size - 1) / warp_size);
  LaneTimes& known = state.warps[warp];
  const std::size_t first = std::size_t{warp} * warp_size;
  const unsigned givers = lanes.arrived | lanes.ended;
  const Time time = ++state.latest;

  std::array<Time, warp_size> pooled_times{};
  for_each_lane(~givers, [&](unsigned absent) {
    for_each_lane(givers, [&](unsigned lane) {
      pooled_times[absent] = std::max(pooled_times[absent], known[lane][absent]);
    });
  });
  for_each_lane(givers, [&](unsigned lane) { pooled_times[lane] = time; });
  for_each_lane(lanes.arrived, [&](unsigned lane) {
    known[lane] = pooled_times;
    state.times[first + lane] = time;
  });

  if (!state.clocks.empty()) {
    ThreadClocks pooled;
    for_each_lane(givers, [&](unsigned lane) { pooled.join(state.clocks[first + lane]); });
    for_each_lane(lanes.arrived, [&](unsigned lane) { state.clocks[first + lane] = pooled; });
  }
}

void Ordering::release(ThreadId actor, Scope scope, ScopedClock& released) {
  BlockState& state = state_of(actor.block);
  state.times[actor.thread] = ++state.latest;
  state.last_release = state.latest;
  VectorClock before(clock_key(actor), state.latest);
  before.join(before_barrier(actor.block));
  if (!state.warps.empty()) {
    const std::uint32_t first = actor.thread - actor.thread % warp_size;
    const auto& known = state.warps[actor.thread / warp_size][actor.thread % warp_size];
    for (std::uint32_t lane = 0; lane < warp_size; ++lane) {
      if (known[lane] > state.barrier) {
        before.join({clock_key({actor.block, first + lane}), known[lane]});
      }
    }
  }
  before.join(clocks_of(actor).acquired);
  released.block = before;
  if (scope != Scope::block) {
    released.device = before;
  }
}

void Ordering::fence(ThreadId actor, Scope scope) {
  ThreadClocks& clocks = clocks_of(actor);
  clocks.acquire(clocks.observed, scope);
  clocks.observed.block = {};
  if (scope != Scope::block) {
    clocks.observed.device = {};
  }
  release(actor, scope, clocks.released);
}

void Ordering::read(const TracedAccess& access) {
  if (!is_strong(access.instruction.type) || !is_read(access.instruction.type)) {
    return;
  }
  const ScopedClock observed = release_clocks_at(access).read(access);
  if (observed.empty() && !acquires(access.order)) {
    return;
  }
  ThreadClocks& clocks = clocks_of(access.actor);
  Pending& here = state_of(access.actor.block).pending_at[ThreadAndLocation::of(access)];
  clocks.observed.join(observed);
  here.observed.join(observed);
  if (acquires(access.order)) {
    clocks.acquire(here.observed, access.instruction.scope);
  }
}

ScopedClock Ordering::released_by(const TracedAccess& strong_write) {
  const ThreadId actor = strong_write.actor;
  BlockState& state = state_of(actor.block);
  const ThreadAndLocation key = ThreadAndLocation::of(strong_write);
  if (releases(strong_write.order)) {
    release(actor, strong_write.instruction.scope, state.pending_at[key].released);
  }
  if (state.clocks.empty()) {
    return {};
  }
  ScopedClock released = state.clocks[actor.thread].released;
  if (const auto here = state.pending_at.find(key); here != state.pending_at.end()) {
    released.join(here->second.released);
  }
  return released;
}

void Ordering::write(const TracedAccess& access) {
  if (const AccessType type = access.instruction.type; is_write(type)) {
    release_clocks_at(access).write(access, is_strong(type) ? released_by(access) : ScopedClock());
  }
}

Epoch Ordering::now(ThreadId actor) const {
  const BlockState& state = state_of(actor.block);
  return {actor, std::max(state.times[actor.thread], state.barrier)};
}

bool Ordering::is_never_released(Epoch epoch) const {
  if (blocks_.contains(epoch.actor.block)) {
    return false;
  }
  const auto last_release = last_releases_.find(epoch.actor.block);
  return last_release == last_releases_.end() || last_release->second <= epoch.time;
}

bool Ordering::has_fenced(ThreadId actor) const {
  const BlockState& state = state_of(actor.block);
  return !state.clocks.empty() && !state.clocks[actor.thread].released.empty();
}

Order Ordering::order(Epoch earlier, ThreadId actor) const {
  const BlockState& state = state_of(actor.block);
  if (earlier.actor.block == actor.block && state.orders(earlier, actor.thread)) {
    return Order::happens_before;
  }
  return state.order_by_clocks(actor.thread,
                               [&](const VectorClock& clock) { return covers(clock, earlier); });
}

Order Ordering::order(const EpochSet& earlier, ThreadId actor) const {
  const BlockState& state = state_of(actor.block);
  const std::map<VectorClock::Key, Time>& times = earlier.earliest_;
  const auto own_block = times.find(block_key(actor.block));
  if (own_block != times.end() && own_block->second < state.barrier) {
    return Order::happens_before;
  }
  const VectorClock::Key first_lane = clock_key(actor) - actor.thread % warp_size;
  for (auto lane = times.lower_bound(first_lane);
       lane != times.end() && lane->first < first_lane + warp_size; ++lane) {
    const auto thread = static_cast<std::uint32_t>(lane->first % most_threads_per_block);
    if (state.orders({{actor.block, thread}, lane->second}, actor.thread)) {
      return Order::happens_before;
    }
  }
  return state.order_by_clocks(actor.thread,
                               [&](const VectorClock& clock) { return clock.exceeds_any(times); });
}

VectorClock Ordering::acquired_clock(ThreadId actor, Order least) const {
  const BlockState& state = state_of(actor.block);
  if (state.clocks.empty()) {
    return {};
  }
  const ThreadClocks& clocks = state.clocks[actor.thread];
  VectorClock clock = clocks.acquired;
  if (least == Order::observed) {
    clock.join(clocks.observed.block);
    clock.join(clocks.observed.device);
  }
  return clock;
}

VectorClock Ordering::before_barrier(std::uint32_t block) const {
  const Time barrier = state_of(block).barrier;
  return barrier == 0 ? VectorClock() : VectorClock(block_key(block), barrier);
}

}  // namespace warpdiff::detail::emu
