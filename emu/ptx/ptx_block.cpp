#include "emu/ptx/ptx_block.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "emu/ptx/asynchronous/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

/// Under the pre-emptive schedule: how rarely an access yields to another warp, and how rarely such
/// a yield switches to another block.
constexpr std::size_t accesses_per_warp_switch = 2;
constexpr std::size_t warp_switches_per_block_switch = 8;

/// No frame asks for more alignment than this. With it, stacks also fall in different cache sets.
constexpr std::size_t stack_alignment = 128;

}  // namespace

std::unique_ptr<Block> PtxWorker::make_block() {
  return std::make_unique<PtxBlock>(*this);
}

const Activation& PtxWorker::activation_of(const Activation& caller, const PtxInstruction& call,
                                           const ptx::Function& callee) {
  const auto [entry, is_new] = activations_.try_emplace({&caller, &call, &callee});
  Activation& activation = entry->second;
  if (!is_new) {
    return activation;
  }
  // The least that a GPU needs: the local variables, and a place for the return address.
  constexpr std::size_t return_address_bytes = 8;
  const DecodedFunction& function = ptx.module.decoded(callee);
  const auto after_caller = [&](Slot::File file) {
    return caller.first_registers[file] + caller.function->register_counts[file];
  };
  const auto call_index = static_cast<std::uint64_t>(&call - caller.function->code.data());
  activation = {.function = &function,
                .caller = &caller,
                .call = &call,
                .depth = caller.depth + 1,
                .first_registers = {after_caller(Slot::narrow), after_caller(Slot::wide)},
                .frame_offset = static_cast<std::uint32_t>(
                    round_up(caller.frame_end(), function.frame_alignment)),
                .call_path = mix(mix(caller.call_path, call_index),
                                 LoadedModule::address_of_function(callee.name)),
                .device_stack_bytes = caller.device_stack_bytes + function.local_bytes +
                                      (function.makes_calls ? return_address_bytes : 0)};
  for (const Activation* outer = &caller; outer != nullptr; outer = outer->caller) {
    activation.is_recursive = activation.is_recursive || outer->function == &function;
  }
  return activation;
}

LocalMemory::LocalMemory(std::size_t threads, std::size_t stack_bytes, const UndefinedFill& fill)
    : margin_(round_up(stack_bytes / 2 + 1, stack_alignment)),
      stride_((round_up(stack_bytes, stack_alignment) + 2 * margin_) | stack_alignment),
      fill_(fill.byte_for(object().name)) {
  if (stack_bytes != 0) {
    bytes_ = Mapping(threads * stride_);
    defined_ = Mapping(threads * stride_);
  }
}

const MemoryObject& LocalMemory::object() {
  static constexpr MemoryObject local{
      .size = 1, .space = Space::variable, .identity = 2, .name = "local memory"};
  return local;
}

void LocalMemory::clear_frame(const Thread& thread, const Activation& activation,
                              UnsetOrigins& origins) const {
  const AddressRange frame{stack_of(thread) + activation.frame_offset,
                           activation.function->frame_bytes};
  std::memset(pointer_at(frame.begin), fill_, frame.size);
  std::memset(defined(frame.begin), 0, frame.size);
  for (Address word = frame.begin / word_size; !origins.empty() && word * word_size < frame.end();
       ++word) {
    origins.erase(word * word_size);
  }
}

PtxBlock::PtxBlock(PtxWorker& worker)
    : Block(worker),
      worker_(worker),
      local_(threads_.size(), worker.ptx.stack_bytes, worker.run.settings.fill) {
  for (std::size_t first = 0; first < threads_.size(); first += warp_size) {
    const std::size_t lanes = std::min<std::size_t>(warp_size, threads_.size() - first);
    warps_.emplace_back(*this, worker, std::span(threads_).subspan(first, lanes));
  }
}

void PtxBlock::start(std::uint64_t id) {
  Block::start(id);
  unset_origins.clear();
  gates.clear();
  if (const std::vector<PackedVariable>& packed = worker_.ptx.packed_shared; !packed.empty()) {
    const Address window = peer(0).shared().window();
    shared().pack(window, window + cluster_rank() * rank_stride(), packed);
  }
  lane_flip = first_ready().lane();
  order_.clear();
  for (std::uint32_t seen = 0; has_ready_thread();) {
    const unsigned warp = take_ready().warp();
    if ((seen >> warp & 1) == 0) {
      seen |= 1U << warp;
      order_.push_back(&warps_[warp]);
      warps_[warp].start();
    }
  }
  if (worker_.ptx.kernel.frame_bytes != 0) {
    for (const Thread& thread : threads_) {
      local_.clear_frame(thread, worker_.kernel_activation(), unset_origins);
    }
  }
}

void PtxBlock::wake_waiting_threads() {
  wake_spinning_threads();
  wake_ready_threads();
}

void PtxBlock::run() {
  wake_waiting_threads();
  const bool is_preemptive = worker_.run.settings.schedule == Schedule::preemptive;
  for (wants_other_block_ = false; !ended() && !worker_.run.halted();) {
    if (is_preemptive) {
      random_.shuffle(std::span(order_));
    }
    bool has_run = false;
    for (PtxWarp* warp : order_) {
      if (warp->can_run() && !worker_.run.halted() && !(is_preemptive && has_run)) {
        warp->run();
        has_run = true;
      }
    }
    if (wants_other_block_) {
      ++worker_.effects;  // The block is not idle, whatever its threads' states say.
      break;
    }
    if (!has_run) {
      // The engine may still release lanes whose warp operation can never complete.
      Thread* released = choose_thread();
      if (released == nullptr) {
        break;
      }
      wake(*released);
      wake_ready_threads();
    }
  }
}

void PtxBlock::prepare_for_halt() {
  for (PtxWarp& warp : warps_) {
    warp.note_halt();
  }
}

std::vector<fact::BarrierState> PtxBlock::awaited_barriers() const {
  using Of = fact::BarrierState::Of;
  std::vector<fact::BarrierState> states;
  for (const Mbarrier& barrier : gates.mbarriers) {
    if (barrier.is_awaited) {
      states.push_back(barrier.state());
    }
  }
  for (unsigned number = 0; number < gates.named.size(); ++number) {
    if (const NamedBarrier& barrier = gates.named[number]; std::ranges::max(barrier.waiting) != 0) {
      states.push_back({.of = Of::named,
                        .number = number,
                        .arrived = barrier.arrived,
                        .expected = barrier.expected});
    }
  }
  const auto waits_at = [](Step step, const Thread& thread) {
    return thread.state == Thread::State::spinning &&
           pointer_at<PtxInstruction>(thread.site)->step == step;
  };
  if (std::ranges::any_of(threads_, std::bind_front(waits_at, step::wait_at_cluster_barrier))) {
    states.push_back({.of = Of::cluster,
                      .arrived = peer(0).gates.cluster_arrivals,
                      .expected = cluster().size() * threads_.size()});
  }
  std::map<unsigned, std::uint64_t> waiting_warps;
  for (const PtxWarp& warp : warps_) {
    if (waits_at(step::finish_products, warp.thread(0))) {
      ++waiting_warps[warp.index() / warps_per_group];
    }
  }
  for (const auto& [group, count] : waiting_warps) {
    states.push_back(
        {.of = Of::warp_group, .number = group, .arrived = count, .expected = warps_per_group});
  }
  return states;
}

void PtxBlock::wake_ready_threads() {
  if (!has_ready_thread()) {
    return;
  }
  std::array<std::uint32_t, most_threads_per_block / warp_size> lanes{};
  std::uint32_t warps = 0;
  while (has_ready_thread()) {
    const Thread& thread = take_ready();
    lanes[thread.warp()] |= 1U << thread.lane();
    warps |= 1U << thread.warp();
  }
  for_each_lane(warps, [&](unsigned warp) { warps_[warp].wake(lanes[warp]); });
}

void PtxBlock::pause_lanes(PtxWarp& warp, std::uint32_t lanes) const {
  for (Observer* watcher : worker_.watchers) {
    for_each_lane(lanes, [&](unsigned lane) { watcher->on_pause(warp.thread(lane)); });
  }
}

void PtxBlock::release_barrier_if_full() {
  if (awaited_at_barrier() == 0 && !ended()) {
    release_barrier();
    ready_front_ = ready_back_;
    for (PtxWarp& warp : warps_) {
      warp.wake_from_barrier();
    }
  }
}

void PtxBlock::arrive_at_barrier(PtxWarp& warp, std::uint32_t true_lanes, CodeAddress site) {
  const std::uint32_t lanes = warp.active();
  pause_lanes(warp, lanes);
  for_each_lane(lanes, [&](unsigned lane) {
    arrive(warp.thread(lane), (true_lanes >> lane & 1) != 0, site);
  });
  warp.at_barrier |= lanes;
  warp.wait(lanes);
  release_barrier_if_full();
}

void PtxBlock::arrive_at_collective(PtxWarp& warp, CodeAddress site) {
  const std::uint32_t lanes = warp.active();
  pause_lanes(warp, lanes);
  warp.wait(lanes);
  for_each_lane(lanes, [&](unsigned lane) {
    Thread& thread = warp.thread(lane);
    thread.state = Thread::State::at_warp;
    thread.site = site;
    if (!warp_of(thread).arrive_early(thread)) {
      warp_of(thread).arrive(thread);
    }
  });
  wake_ready_threads();
}

void PtxBlock::set_aside(PtxWarp& warp, std::uint32_t lanes, CodeAddress site) {
  pause_lanes(warp, lanes);
  for_each_lane(lanes, [&](unsigned lane) {
    warp.thread(lane).state = Thread::State::spinning;
    warp.thread(lane).site = site;
    add_spinning_thread(warp.thread(lane));
  });
}

void PtxBlock::end_lanes(PtxWarp& warp, std::uint32_t lanes) {
  pause_lanes(warp, lanes);
  for_each_lane(lanes, [&](unsigned lane) { note_end(warp.thread(lane)); });
  if (Warp& rendezvous = warp_of(warp.thread(0)); rendezvous.has_waiting_lanes()) {
    rendezvous.complete_what_can();
    wake_ready_threads();
  }
  if (worker_.ptx.has_gates) {
    abandon_copies(warp, lanes);
    leave_cluster(warp, lanes);
  }
  leave_named_barriers(warp);
  release_barrier_if_full();
}

void PtxBlock::maybe_preempt(PtxWarp& warp) {
  // A warp that waits yields by itself. Switching away from it would look like progress.
  if (worker_.run.settings.schedule == Schedule::preemptive && !warp.seems_to_wait() &&
      random_.below(accesses_per_warp_switch) == 0) [[unlikely]] {
    warp.pause();
    wants_other_block_ = random_.below(warp_switches_per_block_switch) == 0;
  }
}

}  // namespace warpdiff::detail::emu
