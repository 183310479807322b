#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "emu/engine/block.hpp"
#include "emu/ptx/device_heap.hpp"
#include "emu/ptx/loaded_module.hpp"
#include "emu/ptx/ptx_warp.hpp"

namespace warpdiff::detail::emu {

/// What the workers of one run of the PTX executor have in common.
struct PtxRun {
  LoadedModule& module;
  const DecodedFunction& kernel;
  /// The local memory that each thread needs.
  std::size_t stack_bytes = 0;
  /// The kernel's arguments, laid out as its parameters are.
  MemoryObject parameters;
  DeviceHeap heap;
  /// The kernel has asynchronous work or clusters.
  bool has_gates = false;
  /// Empty unless its shared variables must lie about where they do on a GPU.
  std::vector<PackedVariable> packed_shared;
};

class PtxWorker final : public Worker {
 public:
  PtxWorker(Run& common, const Observers& observers, PtxRun& ptx_run)
      : Worker(common, observers), ptx(ptx_run), kernel_{.function = &ptx_run.kernel} {}

  [[nodiscard]] const Activation& kernel_activation() const { return kernel_; }
  /// The activation that a call makes. It is the same object every time.
  const Activation& activation_of(const Activation& caller, const PtxInstruction& call,
                                  const ptx::Function& callee);

  [[nodiscard]] bool is_tracing() const { return !run.settings.traced_loads.empty(); }

  PtxRun& ptx;
  /// The kernel looked for the grid's barrier, which only a cooperative launch has.
  bool has_missed_grid_workspace = false;

 private:
  std::unique_ptr<Block> make_block() override;

  Activation kernel_;
  std::map<std::tuple<const Activation*, const PtxInstruction*, const ptx::Function*>, Activation>
      activations_;
};

/// The stacks of a block's threads, and a flag for each of their bytes that is 1 once it is
/// written.
class LocalMemory {
 public:
  LocalMemory(std::size_t threads, std::size_t stack_bytes, const UndefinedFill& fill);

  /// Stands for all local memory in findings.
  [[nodiscard]] static const MemoryObject& object();
  [[nodiscard]] bool contains(Address address) const { return bytes_.range().contains(address); }
  [[nodiscard]] Address stack_of(const Thread& thread) const {
    return bytes_.range().begin + margin_ + thread.rank * stride_;
  }
  /// Whether an address is nearer to this thread's stack than to any other.
  [[nodiscard]] bool is_beside(const Thread& thread, Address address) const {
    return address + margin_ - stack_of(thread) < stride_;
  }
  [[nodiscard]] std::uint8_t* defined(Address address) const {
    return defined_.data() + (address - bytes_.range().begin);
  }
  /// Makes the frame of a function that a thread enters unwritten.
  void clear_frame(const Thread& thread, const Activation& activation, UnsetOrigins& origins) const;

 private:
  /// The gap on each side of a stack.
  std::size_t margin_;
  std::size_t stride_;
  std::uint8_t fill_;
  Mapping bytes_;
  Mapping defined_;
};

/// Runs a block's warps in turn, and passes their barriers and warp operations to the engine.
class PtxBlock final : public Block {
 public:
  explicit PtxBlock(PtxWorker& worker);

  void start(std::uint64_t id) override;
  void run() override;
  void prepare_for_halt() override;
  void drop() override {}
  [[nodiscard]] std::uint64_t state_digest(const Thread& thread) const override {
    return warps_[thread.warp()].state_digest(thread.lane());
  }

  [[nodiscard]] std::vector<fact::BarrierState> awaited_barriers() const override;

  [[nodiscard]] PtxBlock& peer(unsigned rank) const {
    return static_cast<PtxBlock&>(*cluster()[rank]);
  }
  /// The distance between the shared addresses of neighbouring blocks of the cluster.
  [[nodiscard]] Address rank_stride() const {
    return cluster().size() == 1 ? arena_bytes : arena_bytes / (cluster().size() > 8 ? 16 : 8);
  }
  /// The generic address at which this block's part of the cluster's shared memory starts.
  [[nodiscard]] Address own_window() const {
    return shared().window() + cluster_rank() * rank_stride();
  }
  /// The block of the cluster whose part a generic address lies in, or null.
  [[nodiscard]] PtxBlock* peer_at(Address address) const {
    const Address rank = (address - shared().window()) / rank_stride();
    return rank < cluster().size() ? &peer(rank) : nullptr;
  }
  [[nodiscard]] std::deque<PtxWarp>& warps() { return warps_; }
  /// Gives the threads that have yielded another turn, since what they wait for may have come.
  void wake_waiting_threads();
  [[nodiscard]] Thread& thread(std::uint32_t rank) { return threads_[rank]; }
  [[nodiscard]] const LocalMemory& local() const { return local_; }
  /// The active lanes wait at the barrier. `true_lanes` are those whose predicate is true.
  void arrive_at_barrier(PtxWarp& warp, std::uint32_t true_lanes, CodeAddress site);
  /// The active lanes wait in the warp operation that each thread's `request` describes.
  void arrive_at_collective(PtxWarp& warp, CodeAddress site);
  void set_aside(PtxWarp& warp, std::uint32_t lanes, CodeAddress site);
  void end_lanes(PtxWarp& warp, std::uint32_t lanes);
  /// Call after an access. Under the pre-emptive schedule, it sometimes switches to another warp.
  void maybe_preempt(PtxWarp& warp);
  using Block::barrier_result;

  /// Where order matters, lanes go in rising order of `lane ^ lane_flip`.
  unsigned lane_flip = 0;
  UnsetOrigins unset_origins;
  BlockGates gates;

 private:
  void wake_ready_threads();
  void release_barrier_if_full();
  void pause_lanes(PtxWarp& warp, std::uint32_t lanes) const;

  PtxWorker& worker_;
  LocalMemory local_;
  std::deque<PtxWarp> warps_;
  /// The order in which the schedule wants the warps.
  std::vector<PtxWarp*> order_;
  bool wants_other_block_ = false;
};

}  // namespace warpdiff::detail::emu
