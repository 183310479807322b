#include "emu/checks/races/ordering.hpp"

#include <algorithm>

#include "emu/engine/engine.hpp"

namespace warpdiff::detail::emu {
namespace {

/// A clock has a key for each thread, and a key for each block that covers all of its threads.
constexpr VectorClock::Key clock_key(ThreadId actor) {
  return VectorClock::Key{actor.block} * 2 * most_threads_per_block + actor.thread;
}

constexpr VectorClock::Key block_key(std::uint32_t block) {
  return clock_key({block, most_threads_per_block});
}

/// Covers the work that completes at this phase of a gate, or earlier.
Clock completed_by(const Gate& gate) {
  return {{clock_key(epoch_of(gate).actor), gate.phase + 1}};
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

Ordering::Ordering(const Launch& shape) : shape_(shape), has_clusters_(volume(shape.cluster) > 1) {}

BlockPlace Ordering::place_of(std::uint32_t block) const {
  return {block, has_clusters_ ? static_cast<std::uint32_t>(
                                     block_in_cluster(shape_, cluster_of_block(shape_, block), 0))
                               : block};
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
  return access.location.shared ? state_of(place_of(access.actor.block).cluster).shared : global_;
}

GateClock& Ordering::clock_at(const Gate& gate) {
  return state_of(gate.block).gates[{gate.kind, gate.index}];
}

void Ordering::start_block(std::uint32_t block, std::size_t thread_count) {
  blocks_[block].times.resize(thread_count);
  if (has_clusters_) {
    barrier(block);  // Time 0 is then the block's start, which its every release covers.
  }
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
    const Time fenced = own.released.device.all.at(clock_key({block, thread}));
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
    const Clock before_the_fences{{block_key(block), state.barrier + 1}};
    pooled.released = {before_the_fences, has_clusters_ ? before_the_fences : Clock(),
                       before_the_fences};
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

Clock Ordering::history_of(std::uint32_t block, std::uint32_t warp, std::uint32_t lanes) {
  BlockState& state = state_of(block);
  const std::uint32_t first = warp * warp_size;
  state.last_release = ++state.latest;
  std::array<Time, warp_size> times{};
  for_each_lane(state.warps.empty() || lanes == UINT32_MAX ? 0 : lanes, [&](unsigned lane) {
    std::ranges::transform(times, state.warps[warp][lane], times.begin(), std::ranges::max);
  });
  for_each_lane(lanes,
                [&](unsigned lane) { times[lane] = state.times[first + lane] = state.latest; });
  Clock before{before_barrier(block)};
  for (std::uint32_t lane = 0; lane < warp_size; ++lane) {
    if (times[lane] > state.barrier) {
      before.all.join({clock_key({block, first + lane}), times[lane]});
    }
  }
  const Clock* joined = nullptr;
  for_each_lane(lanes, [&](unsigned lane) {
    const Clock& acquired = clocks_of({block, first + lane}).acquired;
    if (joined == nullptr || !acquired.is_copy_of(*joined)) {
      before.join(*(joined = &acquired));
    }
  });
  return before;
}

Clock Ordering::history_of(ThreadId actor) {
  return history_of(actor.block, actor.thread / warp_size, 1U << actor.thread % warp_size);
}

void Ordering::release(ThreadId actor, Scope scope, ScopedClock& released) {
  const Clock before = history_of(actor);
  released.for_each_within(scope, [&](Clock& part) { part = before; });
  if (!has_clusters_) {
    released.cluster = {};
  }
}

void Ordering::fence(ThreadId actor, Scope scope) {
  ThreadClocks& clocks = clocks_of(actor);
  clocks.acquire(clocks.observed, scope);
  clocks.observed.for_each_within(scope, [](Clock& part) { part = {}; });
  release(actor, scope, clocks.released);
}

void Ordering::proxy_fence(ThreadId actor, ProxySpaces spaces) {
  const VectorClock before = history_of(actor).all;
  clocks_of(actor).acquired.join(
      {before, spaces.shared ? before : VectorClock(), spaces.global ? before : VectorClock()});
}

void Ordering::arrive(std::uint32_t block, const GateVisit& visit) {
  GateClock& gate = clock_at(visit.gate);
  if (!visit.is_relaxed) {
    gate.arrive(visit.gate.phase, history_of(block, visit.warp, visit.lanes));
    return;
  }
  for_each_lane(visit.lanes, [&](unsigned lane) {
    const ScopedClock& fenced = clocks_of({block, visit.warp * warp_size + lane}).released;
    const bool is_wide = has_clusters_ && visit.gate.kind == Gate::Kind::cluster_barrier;
    gate.arrive(visit.gate.phase, is_wide ? fenced.cluster : fenced.block);
  });
}

void Ordering::pass(std::uint32_t block, const GateVisit& visit) {
  const Gate& gate = visit.gate;
  Clock passed = gate.kind == Gate::Kind::named_barrier ? clock_at(gate).only(gate.phase)
                                                        : clock_at(gate).up_to(gate.phase);
  passed.join(completed_by(gate));
  // Neighbouring lanes mostly have one clock, and then share the result too.
  Clock before;
  Clock after = passed;
  for_each_lane(visit.lanes, [&](unsigned lane) {
    ThreadClocks& clocks = clocks_of({block, visit.warp * warp_size + lane});
    Clock& own = visit.is_relaxed ? clocks.observed.block : clocks.acquired;
    if (!own.is_copy_of(before)) {
      after = before = own;
      after.join(passed);
    }
    own = after;
  });
}

void Ordering::hand_over(const Gate& from, const Gate& to) {
  clock_at(to).arrive(to.phase, completed_by(from));
}

void Ordering::read(const TracedAccess& access) {
  if (!is_strong(access.instruction.type) || !is_read(access.instruction.type)) {
    return;
  }
  const ScopedClock observed = release_clocks_at(access).read(access, place_of(access.actor.block));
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
    release_clocks_at(access).write(access, place_of(access.actor.block),
                                    is_strong(type) ? released_by(access) : ScopedClock());
  }
}

Epoch Ordering::now(ThreadId actor) const {
  const BlockState& state = state_of(actor.block);
  return {actor, std::max(state.times[actor.thread], state.barrier)};
}

bool Ordering::is_proxied(Epoch earlier, ThreadId actor, bool is_shared) const {
  const BlockState& state = state_of(actor.block);
  if (state.clocks.empty()) {
    return false;
  }
  const Clock& acquired = state.clocks[actor.thread].acquired;
  return covers(is_shared ? acquired.proxied_shared : acquired.proxied_global, earlier);
}

bool Ordering::is_never_released(Epoch epoch) const {
  if (blocks_.contains(epoch.actor.real_block())) {
    return false;
  }
  const auto last_release = last_releases_.find(epoch.actor.real_block());
  return last_release == last_releases_.end() ||
         (!epoch.actor.is_gate() && last_release->second <= epoch.time);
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
  VectorClock clock = clocks.acquired.all;
  if (least == Order::observed) {
    clock.join(clocks.observed.block.all);
    clock.join(clocks.observed.cluster.all);
    clock.join(clocks.observed.device.all);
  }
  return clock;
}

VectorClock Ordering::before_barrier(std::uint32_t block) const {
  const Time barrier = state_of(block).barrier;
  return barrier == 0 ? VectorClock() : VectorClock(block_key(block), barrier);
}

}  // namespace warpdiff::detail::emu
