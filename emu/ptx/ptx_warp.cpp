#include "emu/ptx/ptx_warp.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/ptx_block.hpp"

namespace warpdiff::detail::emu {
namespace {

/// How many iterations a loop runs between two looks at the rest of the launch.
constexpr int full_fuel = 4096;
/// An iteration that polls costs more, since it may be waiting for another thread.
constexpr int fuel_per_poll = 64;
/// A loop that polls the same values this often in a row is waiting.
constexpr int repeats_per_spin = 3;

template <class Word>
void blend(Word* __restrict__ to, const Word* __restrict__ from, std::uint32_t lanes) {
  // Divergent lanes are most often one run, such as the lower half of the warp.
  const int first = std::countr_zero(lanes);
  if (const std::uint32_t run = lanes >> (first % warp_size); (run & (run + 1)) == 0) {
    std::memcpy(to + first, from + first, std::countr_one(run) * sizeof(Word));
  } else {
    for_each_lane(lanes, [&](unsigned lane) { to[lane] = from[lane]; });
  }
}

}  // namespace

PtxWarp::PtxWarp(PtxBlock& block, PtxWorker& worker, std::span<Thread> threads)
    : block_(block), worker_(worker), threads_(threads) {
  for (const Thread& thread : threads) {
    thread_index[0][thread.lane()] = thread.index.x;
    thread_index[1][thread.lane()] = thread.index.y;
    thread_index[2][thread.lane()] = thread.index.z;
  }
}

void PtxWarp::start() {
  live_ = existing();
  groups_.clear();
  waiting_.clear();
  if (worker_.ptx.has_gates) {
    work.clear();
  }
  is_watched_ = false;
  unset_.clear();
  at_barrier = 0;
  exchange.waiting_in_shuffle = 0;
  exchange.waiting_in_collective = 0;
  fuel_ = full_fuel;
  poll_digest_ = 0;
  recent_polls_ = {};
  repeats_ = 0;
  seems_to_wait_ = false;
  last_state_ = 0;
  running_ = {};
  enter(live_, worker_.kernel_activation());
}

void PtxWarp::select_registers(const Activation& activation) {
  const DecodedFunction& function = *activation.function;
  const auto bytes = [](const auto* lanes) {
    return const_cast<std::byte*>(reinterpret_cast<const std::byte*>(lanes));
  };
  files_ = {bytes(narrow_.data() + activation.first_registers[Slot::narrow]),
            bytes(wide_.data() + activation.first_registers[Slot::wide]),
            bytes(function.narrow_constants.data()), bytes(function.wide_constants.data())};
}

void PtxWarp::run() {
  const bool notes_coverage = worker_.run.settings.notes_coverage;
  for (is_paused_ = false; !groups_.empty() && !is_paused_;) {
    running_ = groups_.back();
    groups_.pop_back();
    select_registers(*running_.activation);
    const std::vector<PtxInstruction>& code = running_.activation->function->code;
    const bool may_catch_up = !groups_.empty() && groups_.back().activation == running_.activation;
    limit_ = may_catch_up ? groups_.back().next : code.data() + code.size();
    do {
      const PtxInstruction& instruction = *running_.next++;
      if (const std::atomic_ref has_run(instruction.has_run); notes_coverage && !has_run)
          [[unlikely]] {
        has_run = true;
      }
      if (is_watched_) [[unlikely]] {
        if (work.products.started() > work.finished_products) {
          check_accumulators(*this, instruction);
        }
        step_with_unset_bits(*this, instruction);
      } else {
        instruction.step(*this, instruction);
      }
    } while (address_of(running_.next) < address_of(limit_));
    add_group(running_);
  }
}

void PtxWarp::add_group(const Group& group) {
  if (group.lanes == 0) {
    return;
  }
  const auto urgency = [](const Group& other) {
    return std::tuple(other.activation->depth, other.activation->call_path,
                      ~address_of(other.next));
  };
  auto place = groups_.end();
  while (place != groups_.begin() && urgency(place[-1]) > urgency(group)) {
    --place;
  }
  if (place != groups_.begin() && place[-1].next == group.next &&
      place[-1].activation == group.activation) {
    place[-1].lanes |= group.lanes;
  } else {
    groups_.insert(place, group);
  }
}

void PtxWarp::set_value(Slot slot, unsigned lane, std::uint64_t value) const {
  if (slot.is_wide()) {
    lanes<std::uint64_t>(slot)[lane] = value;
  } else {
    lanes<std::uint32_t>(slot)[lane] = static_cast<std::uint32_t>(value);
  }
}

void PtxWarp::write(Slot slot, const void* values) const {
  if (slot.is_wide()) {
    blend(lanes<std::uint64_t>(slot).data(), static_cast<const std::uint64_t*>(values), active());
  } else {
    blend(lanes<std::uint32_t>(slot).data(), static_cast<const std::uint32_t*>(values), active());
  }
}

void PtxWarp::fill(Slot slot, std::uint64_t value) const {
  if (!is_converged()) {
    for_each_lane(active(), [&](unsigned lane) { set_value(slot, lane, value); });
  } else if (slot.is_wide()) {
    lanes<std::uint64_t>(slot).fill(value);
  } else {
    lanes<std::uint32_t>(slot).fill(static_cast<std::uint32_t>(value));
  }
}

void PtxWarp::mark_unset(Slot slot, unsigned lane, const Unset& unset) {
  if (unset.bits != 0) {
    unset_.mark(register_number(slot), lane, unset);
    watch_steps();
  }
}

void PtxWarp::jump(std::uint32_t lanes, const PtxInstruction& branch) {
  const PtxInstruction* target = &running_.activation->function->code[branch.target];
  if (lanes != running_.lanes) {
    // The lanes that are earlier in the code go on running.
    const Group taken{running_.activation, target, lanes};
    const Group others{running_.activation, running_.next, running_.lanes & ~lanes};
    const bool is_forward = target >= running_.next;
    const Group later = is_forward ? taken : others;
    add_group(later);
    running_ = is_forward ? others : taken;
    limit_ = address_of(later.next) < address_of(limit_) ? later.next : limit_;
  } else {
    running_.next = target;
  }
  if (target <= &branch && (--fuel_ <= 0 || poll_digest_ != 0)) [[unlikely]] {
    check_loop(branch);
  }
}

void PtxWarp::check_loop(const PtxInstruction& branch) {
  if (const std::uint64_t polls = std::exchange(poll_digest_, 0); polls != 0) {
    const bool is_known = std::ranges::find(recent_polls_, polls) != recent_polls_.end();
    if (!is_known) {
      std::shift_right(recent_polls_.begin(), recent_polls_.end(), 1);
      recent_polls_.front() = polls;
    }
    const bool is_idle = std::exchange(effects_at_last_poll_, worker_.effects) == worker_.effects;
    seems_to_wait_ = is_known && is_idle;
    repeats_ = seems_to_wait_ ? repeats_ + 1 : 0;
    fuel_ -= fuel_per_poll;
  }
  if (repeats_ >= repeats_per_spin) {
    fuel_ = full_fuel;
    yield(active(), branch.site());
    return;
  }
  if (fuel_ > 0) {
    return;
  }
  fuel_ = full_fuel;
  if (worker_.run.halted()) {
    pause();
    return;
  }
  // A loop whose registers change is working. It needs to give way only if threads wait for others.
  const std::uint64_t state = state_digest(std::countr_zero(running_.lanes));
  const bool is_working = std::exchange(last_state_, state) != state;
  worker_.effects += is_working ? 1 : 0;
  if (!is_working || worker_.behaviour.polled || worker_.behaviour.used_atomics ||
      worker_.behaviour.read_clock) {
    yield(active(), branch.site());
  }
}

std::uint64_t PtxWarp::state_digest(unsigned lane) const {
  std::uint64_t digest = threads_[lane].site + threads_[lane].call_path;
  for (const Lanes<std::uint32_t>& values : narrow_) {
    digest = mix(digest + values[lane]);
  }
  for (const Lanes<std::uint64_t>& values : wide_) {
    digest = mix(digest + values[lane]);
  }
  const std::string_view locals(pointer_at<char>(block_.local().stack_of(threads_[lane])),
                                deepest_frame_end_);
  return mix(digest + std::hash<std::string_view>{}(locals));
}

void PtxWarp::enter(std::uint32_t lanes, const Activation& callee) {
  const DecodedFunction& function = *callee.function;
  const auto make_room = [&](auto& file, Slot::File which) {
    const std::size_t needed = callee.first_registers[which] + function.register_counts[which];
    file.resize(std::max(file.size(), needed));
  };
  make_room(narrow_, Slot::narrow);
  make_room(wide_, Slot::wide);
  deepest_frame_end_ = std::max(deepest_frame_end_, callee.frame_end());

  const Group callers = std::exchange(running_, {&callee, function.code.data(), lanes});
  select_registers(callee);
  for (const auto& [slot, first_read] : function.unset_at_entry) {
    const UndefinedFill& other = worker_.run.settings.fill;
    fill(slot, other.memory == LocalMemory::object().name ? 0x0101010101010101 * other.byte : 0);
    mark_set(slot, lanes);
    for_each_lane(worker_.is_tracing() ? 0 : lanes,
                  [&, slot = slot, read = first_read](unsigned lane) {
                    mark_unset(slot, lane,
                               {.bits = ~std::uint64_t{0},
                                .may_be_padding = true,
                                .site = function.code[read].site(),
                                .object = &LocalMemory::object(),
                                .rank = threads_[lane].rank});
                  });
  }
  add_group(std::exchange(running_, callers));
  if (callers.activation != nullptr) {
    select_registers(*callers.activation);
    leave_group(lanes);
  }
}

void PtxWarp::return_to_caller() {
  add_group({activation().caller, activation().call + 1, active()});
  leave_group(active());
}

void PtxWarp::wait(std::uint32_t lanes) {
  waiting_.push_back({running_.activation, running_.next, lanes});
  leave_group(lanes);
}

void PtxWarp::wake(std::uint32_t lanes) {
  if (const std::uint32_t shuffled = lanes & exchange.waiting_in_shuffle; shuffled != 0) {
    exchange.waiting_in_shuffle &= ~shuffled;
    deliver_shuffle(*this, shuffled);
  }
  if (const std::uint32_t combined = lanes & exchange.waiting_in_collective; combined != 0) {
    exchange.waiting_in_collective &= ~combined;
    deliver_unset_bits(*this, combined);
  }
  for (Group& group : waiting_) {
    add_group({group.activation, group.next, group.lanes & lanes});
    group.lanes &= ~lanes;
  }
  std::erase_if(waiting_, [](const Group& group) { return group.lanes == 0; });
  limit_ = nullptr;
}

void PtxWarp::yield(std::uint32_t lanes, CodeAddress site) {
  if (lanes != 0) {
    repeats_ = 0;
    poll_digest_ = 0;
    block_.set_aside(*this, lanes, site);
    wait(lanes);
  }
}

void PtxWarp::retry(std::uint32_t lanes, const PtxInstruction& instruction) {
  if (lanes != 0) {
    yield(lanes, instruction.site());
    waiting_.back().next = &instruction;
  }
}

void PtxWarp::arrive(const Gate& gate, std::uint32_t lanes, bool is_relaxed,
                     CodeAddress site) const {
  ++worker_.effects;
  worker_.behaviour.synchronised = true;
  worker_.notify(&Observer::on_arrival, block_, GateVisit{gate, index(), lanes, is_relaxed, site});
}

void PtxWarp::pass(const Gate& gate, std::uint32_t lanes, bool is_relaxed) const {
  worker_.notify(&Observer::on_pass, block_, GateVisit{gate, index(), lanes, is_relaxed});
}

void PtxWarp::pause() {
  is_paused_ = true;
  limit_ = nullptr;
}

void PtxWarp::end(std::uint32_t lanes) {
  live_ &= ~lanes;
  leave_group(lanes);
  block_.end_lanes(*this, lanes);
}

void PtxWarp::fail(unsigned lane, CodeAddress site, const Fault& fault) {
  worker_.notify(&Observer::on_fault, threads_[lane], site, fault);
  if (std::holds_alternative<fault::Unsupported>(fault)) {
    // Halt the whole run, since later results would lack this thread's work.
    worker_.run.halt(Halt::unsupported);
    wait(1U << lane);
    pause();
    return;
  }
  threads_[lane].faulted = true;
  worker_.behaviour.faulted = true;
  end(1U << lane);
}

void PtxWarp::note_halt() {
  for (const Group& group : groups_) {
    const bool has_started = group.next != worker_.kernel_activation().function->code.data();
    for_each_lane(has_started || is_paused_ ? group.lanes : 0, [&](unsigned lane) {
      threads_[lane].state = Thread::State::ready;
      threads_[lane].site = group.next->site();
      threads_[lane].was_interrupted = is_paused_ && &group == &groups_.back();
    });
  }
}

}  // namespace warpdiff::detail::emu
