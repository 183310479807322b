#include "emu/engine/block.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace warpdiff::detail {
namespace {

FilterMode shared_filter_mode(const Run& run) {
  if (!run.memory.has_race_filter()) {
    return FilterMode::none;
  }
  return run.job.kernel->syncs_warps ? FilterMode::by_warps : FilterMode::all;
}

}  // namespace

Block::Block(Worker& worker)
    : threads_(volume(worker.run.job.shape.block)),
      worker_(worker),
      buffers_(worker.run.memory.buffers()),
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

}  // namespace warpdiff::detail
