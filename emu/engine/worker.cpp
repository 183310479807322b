#include "emu/engine/worker.hpp"

#include <pthread.h>

#include <algorithm>
#include <boost/scope_exit.hpp>
#include <cfenv>
#include <chrono>
#include <iterator>
#include <numeric>
#include <optional>
#include <thread>
#include <unordered_map>
#include <utility>

#include "emu/engine/block.hpp"
#include "emu/engine/parallel.hpp"
#include "emu/engine/watchdog.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr std::size_t longest_cycle = 16;
/// A run with several workers is halted after waiting this long, and a serial run takes over.
constexpr auto parallel_stall_limit = std::chrono::milliseconds(100);
/// After a fault the wait is short, since the threads are probably waiting for the faulted thread.
constexpr auto stall_limit_after_fault = std::chrono::seconds(1);

/// Halts a run whose threads do nothing but wait.
///
/// If a spinning thread returns to a state that it had before, and memory has not changed since,
/// the thread will spin for ever. If every spinning thread does so, the launch is deadlocked. A
/// wait loop that counts its tries never repeats a state and may end, so the time-out handles it.
class StallWatch {
 public:
  explicit StallWatch(Run& run) : run_(run) {}

  /// Call when every block has had a turn with no effect, and no further block can start.
  void note_idle_round(std::span<const std::unique_ptr<Block>> blocks, bool after_fault) {
    const auto now = std::chrono::steady_clock::now();
    idle_since_ = idle_since_.value_or(now);
    const auto waited = now - *idle_since_;
    if (run_.serial && all_cycle(blocks)) {
      run_.halt(after_fault ? Halt::stalled : Halt::deadlocked);
    } else if (run_.serial ? after_fault && waited > stall_limit_after_fault
                           : waited > parallel_stall_limit) {
      run_.halt(Halt::stalled);
    } else if (!run_.serial) {
      std::this_thread::yield();
    }
  }

  void note_progress() {
    if (idle_since_) {
      idle_since_.reset();
      cycles_.clear();
    }
  }

 private:
  struct SpinCycle {
    std::vector<std::uint64_t> states;
    bool closed = false;
  };

  bool all_cycle(std::span<const std::unique_ptr<Block>> blocks) {
    bool all = true;
    for (const std::unique_ptr<Block>& block : blocks) {
      for (const Thread& thread : block->threads()) {
        if (thread.state == Thread::State::ready || thread.state == Thread::State::unstarted) {
          all = false;
        } else if (thread.state == Thread::State::spinning) {
          SpinCycle& cycle = cycles_[&thread];
          const std::uint64_t state = block->state_digest(thread);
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

  Run& run_;
  std::optional<std::chrono::steady_clock::time_point> idle_since_;
  std::unordered_map<const Thread*, SpinCycle> cycles_;
};

/// Busy blocks may be waiting too, so more are admitted if no block ends in this many rounds.
constexpr int most_rounds_alone = 16;
constexpr std::size_t preempted_blocks = 3;

}  // namespace

void Behaviour::note_non_coherent_load(Address object) {
  const auto place = std::ranges::lower_bound(loaded_non_coherently, object);
  if (place == loaded_non_coherently.end() || *place != object) {
    loaded_non_coherently.insert(place, object);
  }
}

void Behaviour::merge(const Behaviour& other) {
  faulted |= other.faulted;
  used_atomics |= other.used_atomics;
  polled |= other.polled;
  blocks_may_communicate |= other.blocks_may_communicate;
  replaced_global_word |= other.replaced_global_word;
  updated_global_word |= other.updated_global_word;
  read_clock |= other.read_clock;
  read_active_mask |= other.read_active_mask;
  approximated |= other.approximated;
  synchronised |= other.synchronised;
  made_calls |= other.made_calls;
  met_nan |= other.met_nan;
  for (const Address object : other.loaded_non_coherently) {
    note_non_coherent_load(object);
  }
}

RunResult Run::execute(std::span<const std::unique_ptr<Worker>> workers) {
  const Watchdog watchdog(*this, workers);
  std::vector<std::chrono::duration<double>> busy(workers.size());
  on_workers(workers.size(), [&](std::size_t index) {
    const auto start = std::chrono::steady_clock::now();
    workers[index]->work();
    busy[index] = std::chrono::steady_clock::now() - start;
  });

  RunResult result{.busy_seconds = std::reduce(busy.begin(), busy.end()).count()};
  PrintLog printed;
  bool finished = blocks.all_started();
  for (const std::unique_ptr<Worker>& worker : workers) {
    result.behaviour.merge(worker->behaviour);
    printed.merge(std::move(worker->printed));
    finished = finished && !worker->dropped_blocks;
  }
  // A run whose last block ended just as its time ran out is complete.
  const bool in_time = finished && halt_reason() == Halt::timed_out;
  result.halt = in_time ? Halt::none : halt_reason();
  result.printed = printed.text();
  return result;
}

Worker::Worker(Run& common, const Observers& observers) : run(common), observers_(observers) {
  std::ranges::copy_if(observers, std::back_inserter(watchers), &Observer::watches_accesses);
}

Worker::~Worker() = default;

void Worker::work() {
  // Kernels start from the default floating-point state, whatever the program has set.
  std::fenv_t saved{};
  std::fegetenv(&saved);
  std::fesetenv(FE_DFL_ENV);
  BOOST_SCOPE_EXIT_ALL(&) {
    std::fesetenv(&saved);
  };
  clockid_t own_clock{};
  pthread_getcpuclockid(pthread_self(), &own_clock);
  cpu_clock = own_clock;
  run_blocks();
  cpu_clock = no_clock;
  behaviour.met_nan = std::fetestexcept(FE_INVALID) != 0;
  dropped_blocks = !resident_.empty();
  for (const std::unique_ptr<Block>& block : resident_) {
    block->prepare_for_halt();
    notify(&Observer::on_halt, *block, run.halt_reason());
    block->drop();
  }
  resident_.clear();
}

void Worker::run_blocks() {
  const std::size_t usual = run.settings.schedule == Schedule::preemptive ? preempted_blocks : 1;
  const std::size_t cluster_size = volume(run.job.shape.cluster);
  StallWatch stall_watch(run);
  int rounds_alone = 0;
  while (!run.halted()) {
    admit(usual - std::min(usual, resident_.size() / cluster_size));
    if (free_residencies_ != 0) {
      run.blocks.return_residencies(std::exchange(free_residencies_, 0));
    }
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
      admit(held / cluster_size / 2 + 1);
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
    start_cluster(*id);
  }
}

void Worker::start_cluster(std::uint64_t cluster) {
  const Launch& shape = run.job.shape;
  const std::size_t size = volume(shape.cluster);
  for (std::size_t rank = 0; rank < size; ++rank) {
    if (spare_.empty()) {
      spare_.push_back(make_block());
    }
    resident_.push_back(std::move(spare_.back()));
    spare_.pop_back();
  }
  const auto blocks = std::span(resident_).last(size);
  for (unsigned rank = 0; rank < size; ++rank) {
    blocks[rank]->join_cluster(blocks, rank);
    blocks[rank]->start(size == 1 ? cluster : block_in_cluster(shape, cluster, rank));
    notify(&Observer::on_block_start, *blocks[rank]);
  }
}

bool Worker::run_round() {
  const std::size_t size = volume(run.job.shape.cluster);
  for (std::size_t first = 0; first < resident_.size(); first += size) {
    const auto blocks = std::span(resident_).subspan(first, size);
    for (const std::unique_ptr<Block>& block : blocks) {
      if (!block->ended()) {
        block->run();
      }
    }
    if (std::ranges::all_of(blocks, &Block::ended)) {
      for (std::unique_ptr<Block>& block : blocks) {
        notify(&Observer::on_block_end, *block);
        spare_.push_back(std::move(block));
      }
      ++free_residencies_;
    }
  }
  return std::erase(resident_, nullptr) != 0;
}

void PrintLog::add(Position position, std::string text) {
  bytes_ += text.size();
  cut_ = cut_ || bytes_ > most_bytes;
  if (!cut_ && !text.empty()) {
    entries_.push_back({position, std::move(text)});
  }
}

void PrintLog::merge(PrintLog other) {
  for (Entry& entry : other.entries_) {
    add(entry.position, std::move(entry.text));
  }
  cut_ = cut_ || other.cut_;
}

std::string PrintLog::text() {
  std::ranges::stable_sort(entries_, {}, &Entry::position);
  std::string text;
  for (const Entry& entry : entries_) {
    text += entry.text;
  }
  if (cut_) {
    text += "\nwarpdiff: the kernel's output was cut at 1 MiB\n";
  }
  return text;
}

}  // namespace warpdiff::detail::emu
