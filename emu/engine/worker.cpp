#include "emu/engine/worker.hpp"

#include <algorithm>
#include <cfenv>
#include <iterator>
#include <thread>
#include <utility>

#include "emu/engine/block.hpp"
#include "emu/engine/stall_watch.hpp"

namespace warpdiff::detail {
namespace {

/// Blocks that are busy but never end may be waiting too, so they get company after this long.
constexpr int most_rounds_alone = 16;
constexpr std::size_t preempted_blocks = 3;

/// Kernels start from the default floating-point state, whatever the program has set.
class FloatEnvironment {
 public:
  FloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  FloatEnvironment(const FloatEnvironment&) = delete;
  FloatEnvironment& operator=(const FloatEnvironment&) = delete;
  ~FloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace

__thread uint3 thread_index __attribute__((tls_model("initial-exec")));
__thread uint3 block_index __attribute__((tls_model("initial-exec")));
__thread uint3 block_size __attribute__((tls_model("initial-exec")));
__thread uint3 grid_size __attribute__((tls_model("initial-exec")));
__thread Thread* running_thread __attribute__((tls_model("initial-exec")));
__thread Block* running_block __attribute__((tls_model("initial-exec")));

Worker::Worker(Run& common, const Observers& observers)
    : run(common),
      has_pre_access_work(common.settings.schedule == Schedule::preemptive),
      observers_(observers) {
  std::ranges::copy_if(observers, std::back_inserter(watchers), &Observer::watches_accesses);
  update_fast_path_limit();
}

Worker::~Worker() = default;

void Worker::work() {
  const FloatEnvironment environment;
  block_size = run.job.shape.block;
  grid_size = run.job.shape.grid;
  stacks = &StackPool::for_this_thread(run.stack_bytes);
  run_blocks();
  drop_blocks();
  stacks->trim();
}

void Worker::run_blocks() {
  const std::size_t usual = run.settings.schedule == Schedule::preemptive ? preempted_blocks : 1;
  StallWatch stall_watch(run);
  int rounds_alone = 0;
  while (!run.halted()) {
    admit(usual - std::min(usual, resident_.size()));
    return_residencies();
    if (resident_.empty()) {
      if (run.blocks.all_started()) {
        return;
      }
      std::this_thread::yield();
      continue;
    }
    const std::uint64_t effects_before = effects;
    rounds_alone = run_round() ? 0 : rounds_alone + 1;
    const bool idle = effects == effects_before;
    const std::size_t held = resident_.size();
    if (idle && std::ranges::any_of(resident_, &Block::has_spinning_thread)) {
      run.blocks.stop_shuffling();
    }
    if (idle || rounds_alone >= most_rounds_alone) {
      rounds_alone = 0;
      admit(held / 2 + 1);
    }
    if (idle && resident_.size() == held) {
      stall_watch.note_idle_round(resident_, behaviour.faulted);
    } else {
      stall_watch.note_progress();
    }
  }
}

void Worker::admit(std::size_t count) {
  for (; count != 0; --count) {
    if (free_residencies_ == 0 && run.blocks.take_residency()) {
      ++free_residencies_;
    }
    const std::optional<std::uint64_t> id =
        free_residencies_ != 0 ? run.blocks.next() : std::nullopt;
    if (!id) {
      break;
    }
    --free_residencies_;
    if (spare_.empty()) {
      spare_.push_back(std::make_unique<Block>(*this));
    }
    resident_.push_back(std::move(spare_.back()));
    spare_.pop_back();
    resident_.back()->start(*id);
    notify(&Observer::on_block_start, *resident_.back());
  }
}

void Worker::return_residencies() {
  if (free_residencies_ != 0) {
    run.blocks.return_residencies(std::exchange(free_residencies_, 0));
  }
}

bool Worker::run_round() {
  for (std::unique_ptr<Block>& block : resident_) {
    block->run();
    if (block->ended()) {
      notify(&Observer::on_block_end, *block);
      ++free_residencies_;
      spare_.push_back(std::move(block));
    }
  }
  return std::erase(resident_, nullptr) != 0;
}

void Worker::drop_blocks() {
  dropped_blocks_ = !resident_.empty();
  for (const std::unique_ptr<Block>& block : resident_) {
    notify(&Observer::on_halt, *block, run.halt_reason());
    block->release_stacks();
  }
  resident_.clear();
}

}  // namespace warpdiff::detail
