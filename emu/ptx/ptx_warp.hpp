#pragma once

#include <emmintrin.h>

#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "emu/engine/events.hpp"
#include "emu/ptx/asynchronous/state.hpp"
#include "emu/ptx/program.hpp"
#include "emu/ptx/steps.hpp"
#include "emu/ptx/unset.hpp"

namespace warpdiff::detail::emu {

class PtxBlock;
class PtxWorker;

/// A function, as one particular chain of calls runs it. Lanes that share one can run together.
struct Activation {
  const DecodedFunction* function = nullptr;
  /// Both are null for the kernel itself.
  const Activation* caller = nullptr;
  const PtxInstruction* call = nullptr;
  std::uint32_t depth = 0;
  /// Where its registers start in the narrow and the wide file, and its frame in a thread's stack.
  std::array<std::uint32_t, 2> first_registers{};
  std::uint32_t frame_offset = 0;
  /// As Thread::call_path and Call::device_stack_bytes.
  std::uint64_t call_path = 0;
  std::size_t device_stack_bytes = 0;
  bool is_recursive = false;

  [[nodiscard]] std::size_t frame_end() const { return frame_offset + function->frame_bytes; }
};

/// The lanes whose value is `wanted`.
inline std::uint32_t lanes_equal_to(const Lanes<std::uint32_t>& values, std::uint32_t wanted) {
  const auto* quarters = reinterpret_cast<const __m128i*>(values.data());
  const __m128i all = _mm_set1_epi32(static_cast<int>(wanted));
  const auto eight = [&](std::size_t first) {
    return _mm_packs_epi32(_mm_cmpeq_epi32(quarters[first], all),
                           _mm_cmpeq_epi32(quarters[first + 1], all));
  };
  const auto sixteen = [&](std::size_t first) {
    return static_cast<std::uint32_t>(
        _mm_movemask_epi8(_mm_packs_epi16(eight(first), eight(first + 2))));
  };
  return sixteen(0) | sixteen(4) << 16;
}

/// One warp's registers and control flow.
///
/// Lanes that are at the same instruction form a group. The group that is deepest in calls, and
/// then earliest in the code, runs until it catches up with another group, waits or ends. That is
/// only for speed: the checks treat every lane as an independent thread, as the memory model does.
class PtxWarp {
 public:
  PtxWarp(PtxBlock& block, PtxWorker& worker, std::span<Thread> threads);

  // The block calls these.

  void start();
  [[nodiscard]] bool can_run() const { return !groups_.empty(); }
  /// Runs until no lane can go on, or until pause() is called.
  void run();
  /// Lets lanes that were waiting run again.
  void wake(std::uint32_t lanes);
  void wake_from_barrier() { wake(std::exchange(at_barrier, 0)); }
  /// Says in each Thread where it is, once the run has been halted.
  void note_halt();
  /// A hash of a lane's position, registers and local memory.
  [[nodiscard]] std::uint64_t state_digest(unsigned lane) const;

  // The steps call the rest. First, the running group and its registers.

  [[nodiscard]] PtxBlock& block() const { return block_; }
  [[nodiscard]] PtxWorker& worker() const { return worker_; }
  [[nodiscard]] Thread& thread(unsigned lane) const { return threads_[lane]; }
  [[nodiscard]] std::uint32_t existing() const { return ~0U >> (warp_size - threads_.size()); }
  [[nodiscard]] unsigned index() const { return threads_.front().warp(); }
  [[nodiscard]] std::uint32_t live() const { return live_; }
  [[nodiscard]] std::uint32_t active() const { return running_.lanes; }
  [[nodiscard]] const Activation& activation() const { return *running_.activation; }
  /// Whether no lane outside the running group has a value in any register.
  [[nodiscard]] bool is_converged() const { return running_.lanes == live_; }

  [[nodiscard]] void* place_of(Slot slot) const {
    return files_[slot.file] + (std::size_t{slot.index} << (slot.is_wide() ? 8 : 7));
  }
  template <class Word>
  [[nodiscard]] Lanes<Word>& lanes(Slot slot) const {
    return *static_cast<Lanes<Word>*>(place_of(slot));
  }
  [[nodiscard]] std::uint64_t value(Slot slot, unsigned lane) const {
    return slot.is_wide() ? lanes<std::uint64_t>(slot)[lane] : lanes<std::uint32_t>(slot)[lane];
  }
  void set_value(Slot slot, unsigned lane, std::uint64_t value) const;
  /// Copies the active lanes of a register of the same width.
  void write(Slot slot, const void* values) const;
  /// Gives every active lane one value.
  void fill(Slot slot, std::uint64_t value) const;

  [[nodiscard]] std::size_t register_number(Slot slot) const {
    return 2 * std::size_t{running_.activation->first_registers[slot.file] + slot.index} +
           slot.file;
  }
  /// From now on, each instruction's operands are checked for unset bits and pending products.
  void watch_steps() { is_watched_ = true; }
  [[nodiscard]] bool may_have_unset_bits() const { return unset_.is_in_use(); }
  /// The active lanes in which an operand has unset bits.
  [[nodiscard]] std::uint32_t unset_lanes(Slot slot) const {
    return slot.is_register() ? unset_.lanes_of(register_number(slot)) & active() : 0;
  }
  [[nodiscard]] const Unset& unset_at(Slot slot, unsigned lane) const {
    return unset_.at(register_number(slot), lane);
  }
  /// The details of some bits of an operand if any of them is unset, and otherwise null.
  [[nodiscard]] const Unset* unset_part(Slot slot, unsigned lane, std::uint64_t bits) const {
    return (unset_lanes(slot) >> lane & 1) != 0 && (unset_at(slot, lane).bits & bits) != 0
               ? &unset_at(slot, lane)
               : nullptr;
  }
  void mark_unset(Slot slot, unsigned lane, const Unset& unset);
  void mark_set(Slot slot, std::uint32_t lanes) { unset_.unmark(register_number(slot), lanes); }

  // Control flow. Each `lanes` is a part of the running group, and leaves that group.

  void jump(std::uint32_t lanes, const PtxInstruction& branch);
  /// The lanes go on at a later instruction of the running function.
  void skip_to(std::uint32_t lanes, const PtxInstruction& next) {
    add_group({running_.activation, &next, lanes});
    leave_group(lanes);
  }
  void enter(std::uint32_t lanes, const Activation& callee);
  void return_to_caller();
  /// The lanes go on with the next instruction once they are woken.
  void wait(std::uint32_t lanes);
  /// Sets the lanes aside until other threads have had a turn.
  void yield(std::uint32_t lanes, CodeAddress site);
  /// The same, but they then run the instruction again.
  void retry(std::uint32_t lanes, const PtxInstruction& instruction);
  /// Makes run() return after this instruction.
  void pause();
  void end(std::uint32_t lanes);
  void fail(unsigned lane, CodeAddress site, const Fault& fault);
  void fail_lanes(std::uint32_t lanes, CodeAddress site, const Fault& fault) {
    for_each_lane(lanes, [&](unsigned lane) { fail(lane, site, fault); });
  }
  /// These two only tell the observers.
  void arrive(const Gate& gate, std::uint32_t lanes, bool is_relaxed = false,
              CodeAddress site = 0) const;
  void pass(const Gate& gate, std::uint32_t lanes, bool is_relaxed = false) const;
  /// Call for each atomic or volatile read, so that a loop which waits can be recognised.
  void note_poll(Address address, std::uint64_t value) {
    poll_digest_ = (poll_digest_ + address + value) * 0x9e3779b97f4a7c15 | 1;
  }

  /// Whether the warp's latest loop polled what it had polled before, and nothing had changed.
  [[nodiscard]] bool seems_to_wait() const { return seems_to_wait_; }

  // State that belongs to one family of steps.

  std::array<Lanes<std::uint32_t>, 3> thread_index{};
  std::uint32_t at_barrier = 0;
  /// What the lanes give to a warp operation, and what a shuffle gives them.
  struct Exchange {
    Lanes<std::uint32_t> masks;
    Lanes<std::uint32_t> values;
    Lanes<std::uint32_t> sources;
    Lanes<std::uint32_t> results;
    Lanes<std::uint32_t> is_in_range;
    std::uint32_t waiting_in_shuffle = 0;
    std::uint32_t waiting_in_collective = 0;
    std::uint32_t unset_values = 0;
    std::uint32_t unset_results = 0;
    /// The details of the values, then those of the results. Empty until one is unset.
    std::vector<Unset> unset;
  } exchange{};
  WarpWork work;
  struct MatrixRegister {
    void mark(unsigned lane, Unset origin, std::uint64_t bits) {
      unset.resize(warp_size);
      origin.bits = bits | unset[lane].bits;
      unset[lane] = origin;
    }

    Lanes<std::uint64_t> values;
    /// For each lane, or empty if all are set.
    std::vector<Unset> unset;
  };
  /// The result of the latest matrix instruction.
  std::vector<MatrixRegister> matrix;

 private:
  struct Group {
    const Activation* activation = nullptr;
    const PtxInstruction* next = nullptr;
    std::uint32_t lanes = 0;
  };

  void add_group(const Group& group);
  void leave_group(std::uint32_t lanes) {
    running_.lanes &= ~lanes;
    limit_ = nullptr;
  }
  void select_registers(const Activation& activation);
  /// Called now and then when a loop repeats.
  void check_loop(const PtxInstruction& branch);

  PtxBlock& block_;
  PtxWorker& worker_;
  std::span<Thread> threads_;
  std::uint32_t live_ = 0;

  Group running_;
  /// The running group stops when it gets to this instruction, or past it. Null stops it at once.
  const PtxInstruction* limit_ = nullptr;
  bool is_paused_ = false;
  bool is_watched_ = false;
  /// The other groups that can run. The last is the next to run.
  std::vector<Group> groups_;
  std::vector<Group> waiting_;

  std::vector<Lanes<std::uint32_t>> narrow_;
  std::vector<Lanes<std::uint64_t>> wide_;
  /// Where the running function's part of each Slot::File starts.
  std::array<std::byte*, 4> files_{};
  UnsetRegisters unset_;
  /// How much of its local memory any lane has used.
  std::size_t deepest_frame_end_ = 0;

  /// Counts down as loops repeat. check_loop is due at 0.
  int fuel_ = 0;
  /// A hash of what this iteration of a loop has polled, or 0 if it has polled nothing.
  std::uint64_t poll_digest_ = 0;
  std::array<std::uint64_t, 4> recent_polls_{};
  bool seems_to_wait_ = false;
  int repeats_ = 0;
  std::uint64_t effects_at_last_poll_ = 0;
  std::uint64_t last_state_ = 0;
};

// sync_steps.cpp defines these. They run as soon as a warp operation completes, before any of its
// lanes can go on to the next one.

/// Gives the lanes that took part in a shuffle their results.
void deliver_shuffle(PtxWarp& warp, std::uint32_t lanes);
/// Marks the results of a vote, match or reduction as unset if any of its values was.
void deliver_unset_bits(PtxWarp& warp, std::uint32_t lanes);

}  // namespace warpdiff::detail::emu
