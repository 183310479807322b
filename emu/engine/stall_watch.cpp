#include "emu/engine/stall_watch.hpp"

#include <algorithm>
#include <functional>
#include <string_view>
#include <thread>

#include "emu/engine/block.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t longest_cycle = 16;
/// With several workers, a serial run takes over after this long.
constexpr auto parallel_patience = std::chrono::milliseconds(100);
/// The thread that the others wait for is likely to be the one that faulted.
constexpr auto patience_after_fault = std::chrono::seconds(1);

std::uint64_t state_of(const Thread& thread) {
  const Address saved = address_of(thread.context);
  const std::string_view used(pointer_at<char>(saved),
                              thread.stack.begin + thread.stack.size - saved);
  return std::hash<std::string_view>()(used);
}

}  // namespace

void StallWatch::note_idle_round(std::span<const std::unique_ptr<Block>> blocks, bool after_fault) {
  const auto now = std::chrono::steady_clock::now();
  idle_since_ = idle_since_.value_or(now);
  const auto waited = now - *idle_since_;
  if (run_.serial && all_cycle(blocks)) {
    run_.halt(after_fault ? Halt::stalled : Halt::deadlocked);
  } else if (run_.serial ? after_fault && waited > patience_after_fault
                         : waited > parallel_patience) {
    run_.halt(Halt::stalled);
  } else if (!run_.serial) {
    std::this_thread::yield();
  }
}

void StallWatch::note_progress() {
  if (idle_since_) {
    idle_since_.reset();
    cycles_.clear();
  }
}

bool StallWatch::all_cycle(std::span<const std::unique_ptr<Block>> blocks) {
  bool all = true;
  for (const std::unique_ptr<Block>& block : blocks) {
    for (const Thread& thread : block->threads()) {
      if (thread.state == Thread::State::ready || thread.state == Thread::State::unstarted) {
        all = false;
      } else if (thread.state == Thread::State::spinning) {
        SpinCycle& cycle = cycles_[&thread];
        const std::uint64_t state = state_of(thread);
        cycle.closed = cycle.closed || std::ranges::count(cycle.states, state) != 0;
        if (cycle.states.size() == longest_cycle) {
          cycle.states.clear();
        }
        cycle.states.push_back(state);
        all = all && cycle.closed;
      }
    }
  }
  return all;
}

}  // namespace warpdiff::detail
