#include "emu/engine/block.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace warpdiff::detail::emu {
namespace {

constexpr unsigned bit(unsigned lane) {
  return 1U << lane;
}

bool is_shuffle(WarpOperation operation) {
  return operation == WarpOperation::shuffle_index || operation == WarpOperation::shuffle_up ||
         operation == WarpOperation::shuffle_down || operation == WarpOperation::shuffle_xor;
}

[[gnu::noinline]] void notify_misuse(const Thread& thread, WarpMisuse::Form form,
                                     unsigned source = 0) {
  const WarpMisuse misuse{form, thread.lane(), thread.request.mask, thread.request.width, source};
  thread.block->worker().notify(&Observer::on_warp_misuse, thread, misuse);
}

/// The lane that a shuffle reads, as PTX defines it for shfl.sync.
unsigned source_lane(const Thread& thread) {
  const WarpRequest& request = thread.request;
  const int own = static_cast<int>(thread.lane());
  const int operand = request.lane & 31;
  const int segment_bits =
      static_cast<int>((warp_size - static_cast<unsigned>(request.width)) & 31);
  const int first = own & segment_bits;
  const int last = first | (31 & ~segment_bits);
  switch (request.operation) {
    case WarpOperation::shuffle_up:
      return own - operand >= first ? own - operand : own;
    case WarpOperation::shuffle_down:
      return own + operand <= last ? own + operand : own;
    case WarpOperation::shuffle_xor:
      return (own ^ operand) <= last ? own ^ operand : own;
    default:
      return first | (operand & ~segment_bits);
  }
}

std::uint64_t shuffle(std::span<const Thread> lanes, const Thread& thread, unsigned arrived) {
  const auto width = static_cast<unsigned>(thread.request.width);
  if (width - 1 >= warp_size || (width & (width - 1)) != 0) {
    notify_misuse(thread, WarpMisuse::Form::bad_width);
  }
  const unsigned source = source_lane(thread);
  if ((arrived & bit(source)) != 0) {
    return lanes[source].request.value;
  }
  notify_misuse(thread, WarpMisuse::Form::absent_source, source);
  return thread.block->worker().run.settings.fill.absent_lane;
}

unsigned lanes_with(std::span<const Thread> lanes, unsigned arrived, std::uint64_t value) {
  unsigned found = 0;
  for_each_lane(
      arrived, [&](unsigned lane) { found |= lanes[lane].request.value == value ? bit(lane) : 0; });
  return found;
}

std::uint32_t combine(WarpOperation operation, std::uint32_t left, std::uint32_t right) {
  const bool less_signed = static_cast<std::int32_t>(left) < static_cast<std::int32_t>(right);
  switch (operation) {
    case WarpOperation::reduce_min_signed:
      return less_signed ? left : right;
    case WarpOperation::reduce_max_signed:
      return less_signed ? right : left;
    case WarpOperation::reduce_min_unsigned:
      return std::min(left, right);
    case WarpOperation::reduce_max_unsigned:
      return std::max(left, right);
    case WarpOperation::reduce_and:
      return left & right;
    case WarpOperation::reduce_or:
      return left | right;
    case WarpOperation::reduce_xor:
      return left ^ right;
    default:
      return left + right;
  }
}

/// The result of an operation that gives every lane the same value.
std::uint64_t common_result(std::span<const Thread> lanes, const WarpRequest& first,
                            unsigned arrived) {
  switch (first.operation) {
    case WarpOperation::sync:
    case WarpOperation::active_mask:
      return arrived;
    case WarpOperation::ballot:
      return arrived & ~lanes_with(lanes, arrived, 0);
    case WarpOperation::vote_all:
      return lanes_with(lanes, arrived, 0) == 0 ? 1 : 0;
    case WarpOperation::vote_any:
      return lanes_with(lanes, arrived, 0) != arrived ? 1 : 0;
    case WarpOperation::vote_uniform: {
      const unsigned against = lanes_with(lanes, arrived, 0);
      return against == 0 || against == arrived ? 1 : 0;
    }
    case WarpOperation::match_all:
      return lanes_with(lanes, arrived, first.value) == arrived ? arrived : 0;
    default: {
      auto total = static_cast<std::uint32_t>(first.value);
      for_each_lane(arrived & (arrived - 1), [&](unsigned lane) {
        total =
            combine(first.operation, total, static_cast<std::uint32_t>(lanes[lane].request.value));
      });
      return total;
    }
  }
}

FilterMode shared_filter_mode(const Run& run) {
  if (!run.memory.has_race_filter()) {
    return FilterMode::none;
  }
  return run.job.kernel->syncs_warps ? FilterMode::by_warps : FilterMode::all;
}

}  // namespace

void Warp::start() {
  existing_ = ~0U >> (warp_size - lanes_.size());
  live_ = existing_;
  waiting_ = 0;
}

void Warp::arrive(Thread& thread) {
  const bool has_mask = thread.request.operation != WarpOperation::active_mask;
  if (has_mask && (thread.request.mask & bit(thread.lane())) == 0) {
    notify_misuse(thread, WarpMisuse::Form::caller_not_in_mask);
    thread.result = thread.request.value;
    thread.block->wake(thread);
    return;
  }
  waiting_ |= bit(thread.lane());
  complete_if_all_arrived(thread);
}

[[gnu::noinline]] void Warp::complete_what_can() {
  for_each_lane(waiting_, [&](unsigned lane) {
    if ((waiting_ & bit(lane)) != 0) {
      complete_if_all_arrived(lanes_[lane]);
    }
  });
}

void Warp::answer_active_mask() {
  for_each_lane(waiting_, [&](unsigned lane) {
    if ((waiting_ & bit(lane)) != 0 &&
        lanes_[lane].request.operation == WarpOperation::active_mask) {
      complete(partners_of(lanes_[lane]));
    }
  });
}

void Warp::release_stuck_lanes() {
  while (waiting_ != 0) {
    complete(partners_of(lanes_[std::countr_zero(waiting_)]));
  }
}

[[gnu::noinline]] unsigned Warp::partners_of(const Thread& thread) const {
  unsigned partners = 0;
  for_each_lane(waiting_, [&](unsigned lane) {
    const Thread& other = lanes_[lane];
    const bool together = thread.request.operation == WarpOperation::active_mask
                              ? other.site == thread.site
                              : ((other.request.mask ^ thread.request.mask) & live_) == 0;
    partners |= together && other.request.operation == thread.request.operation ? bit(lane) : 0;
  });
  return partners;
}

[[gnu::always_inline]] inline void Warp::complete_if_all_arrived(const Thread& thread) {
  const bool has_mask = thread.request.operation != WarpOperation::active_mask;
  const unsigned needed = has_mask ? thread.request.mask & live_ : live_;
  if ((needed & ~waiting_) == 0 && partners_of(thread) == needed) {
    complete(needed);
  }
}

[[gnu::noinline]] void Warp::complete(unsigned arrived) {
  const Thread& leader = lanes_[std::countr_zero(arrived)];
  const WarpOperation operation = leader.request.operation;
  Block& block = *leader.block;
  if (operation != WarpOperation::active_mask) {
    const unsigned named = leader.request.mask & existing_;
    block.worker().notify(
        &Observer::on_warp_collective,
        WarpCollective{lanes_, leader, arrived, named & ~live_, named & live_ & ~arrived});
  }
  if (operation == WarpOperation::sync) {
    block.warp_filter().sync_warp(leader.warp(), arrived, leader.request.mask & ~live_);
  }
  const bool differs = is_shuffle(operation) || operation == WarpOperation::match_any;
  const std::uint64_t common = differs ? 0 : common_result(lanes_, leader.request, arrived);
  for_each_lane(arrived, [&](unsigned lane) {
    Thread& thread = lanes_[lane];
    if (is_shuffle(operation)) {
      thread.result = shuffle(lanes_, thread, arrived);
    } else {
      thread.result = differs ? lanes_with(lanes_, arrived, thread.request.value) : common;
    }
    block.wake(thread);
  });
  waiting_ &= ~arrived;
  ++block.worker().effects;
  block.worker().behaviour.synchronised = true;
}

Block::Block(Worker& worker)
    : threads_(volume(worker.run.job.shape.block)),
      worker_(worker),
      buffers_(DeviceMemory::buffers_by_slot()),
      shared_(worker.run.job.shape.shared_bytes, worker.run.settings.fill,
              shared_filter_mode(worker.run), worker.arenas),
      ready_wrap_(std::bit_ceil(threads_.size()) - 1),
      at_barrier_(ready_wrap_ + 1, threads_.data()),
      warp_filter_(threads_.size()) {
  ready_ = at_barrier_;
  for (std::uint32_t rank = 0; rank < threads_.size(); ++rank) {
    threads_[rank].block = this;
    threads_[rank].rank = rank;
    threads_[rank].index = index_at(rank, worker.run.job.shape.block);
  }
  for (std::size_t first = 0; first < threads_.size(); first += warp_size) {
    const std::size_t lanes = std::min<std::size_t>(warp_size, threads_.size() - first);
    warps_.emplace_back(std::span(threads_).subspan(first, lanes));
  }
}

void Block::join_cluster(std::span<const std::unique_ptr<Block>> blocks, unsigned rank) {
  cluster_.resize(blocks.size());
  std::ranges::transform(blocks, cluster_.begin(), &std::unique_ptr<Block>::get);
  cluster_rank_ = rank;
}

const Block& Block::holder_of(const MemoryObject& object) const {
  const auto holder = std::ranges::find_if(
      cluster_, [&](const Block* block) { return block->shared_.holds(object); });
  return holder != cluster_.end() ? **holder : *this;
}

void Block::start(std::uint64_t id) {
  id_ = id;
  index_ = index_at(id, worker_.run.job.shape.grid);
  worker_.run.prefetcher.fetch_for(index_);
  start_phase(0);
  live_ = threads_.size();
  random_ = Random(mix(worker_.run.settings.seed, id));
  shared_.start_block();
  warp_filter_.start_block();
  for (Thread& thread : threads_) {
    thread.reset();
  }
  for (Warp& warp : warps_) {
    warp.start();
  }
  ready_front_ = 0;
  ready_back_ = threads_.size();
  worker_.run.thread_order.arrange(threads_, random_, std::span(ready_).first(ready_back_));
}

void Block::start_phase(std::uint32_t phase) {
  phase_ = phase;
  owner_ = race_filter::owner_of(id_, phase, 0);
  arrived_ = 0;
  place_bits_or_ = 0;
  place_bits_and_ = ~std::uint64_t{0};
  true_predicates_ = 0;
}

Thread* Block::choose_thread() {
  if (worker_.run.halted()) {
    return nullptr;
  }
  if (!has_ready_thread()) {
    for (Warp& warp : warps_) {
      warp.answer_active_mask();
    }
  }
  if (!has_ready_thread() && spinning_.empty()) {
    for (Warp& warp : warps_) {
      warp.release_stuck_lanes();
    }
  }
  if (!has_ready_thread()) {
    return nullptr;
  }
  if (worker_.run.settings.schedule == Schedule::preemptive) {
    const std::size_t drawn = ready_front_ + random_.below(ready_back_ - ready_front_);
    std::swap(ready_[ready_front_ & ready_wrap_], ready_[drawn & ready_wrap_]);
  }
  return &take_ready();
}

void Block::wake_spinning_threads() {
  for (Thread* thread : spinning_) {
    wake(*thread);
  }
  spinning_.clear();
}

void Block::release_barrier() {
  worker_.notify(&Observer::on_barrier, *this);
  warp_filter_.barrier();
  worker_.behaviour.synchronised = true;
  ++worker_.effects;
  barrier_result_ = std::uint64_t{live_} << 32 | true_predicates_;
  // Every live thread is at the barrier, so the ready queue is empty.
  ready_.swap(at_barrier_);
  ready_front_ = 0;
  ready_back_ = arrived_;
  // Run the last arrivals first, since their data is still in the cache.
  if (worker_.run.settings.schedule == Schedule::random) {
    std::ranges::reverse(std::span(ready_).first(arrived_));
  }
  start_phase(phase_ + 1);
}

}  // namespace warpdiff::detail::emu
