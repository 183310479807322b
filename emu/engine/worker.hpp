#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "emu/engine/engine.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/schedule.hpp"
#include "emu/engine/shared_memory.hpp"

namespace warpdiff::detail::emu {

class Worker;

/// What the workers of one run have in common.
class Run {
 public:
  Run(const Job& launched, const DeviceMemory& device_memory, const RunSettings& run_settings,
      bool is_serial)
      : job(launched), memory(device_memory), settings(run_settings), serial(is_serial) {}

  /// Sets the workers going on TBB's threads, and returns when the launch has ended or is halted.
  RunResult execute(std::span<const std::unique_ptr<Worker>> workers);

  /// Asks all workers to stop. If it is called more than once, the first reason is kept.
  void halt(Halt reason) {
    Halt none = Halt::none;
    halt_.compare_exchange_strong(none, reason);
  }

  [[nodiscard]] Halt halt_reason() const { return halt_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool halted() const { return halt_reason() != Halt::none; }

  const Job& job;
  const DeviceMemory& memory;
  const RunSettings& settings;
  const bool serial;
  const ThreadOrder thread_order{settings.schedule, settings.seed};
  const Prefetcher prefetcher{job, memory};
  BlockQueue blocks{job.shape, settings};

 private:
  std::atomic<Halt> halt_ = Halt::none;
};

/// What a kernel printed, up to the size of CUDA's own buffer.
class PrintLog {
 public:
  static constexpr std::size_t most_bytes = std::size_t{1} << 20;

  struct Position {
    std::uint64_t block = 0;
    /// How many barriers the block had passed.
    std::uint32_t phase = 0;
    std::uint32_t thread = 0;

    auto operator<=>(const Position&) const = default;
  };

  void add(Position position, std::string text);
  void merge(PrintLog other);
  /// The output, sorted by position so that it is the same under every schedule.
  [[nodiscard]] std::string text();

 private:
  struct Entry {
    Position position;
    std::string text;
  };

  std::vector<Entry> entries_;
  std::size_t bytes_ = 0;
  bool cut_ = false;
};

/// Runs blocks on one system thread. A worker normally holds one block at a time, and admits more
/// while all of its blocks are waiting. The blocks of a cluster start and end together, and a block
/// never moves to another worker. The alignment keeps
/// workers out of each other's cache lines, since each one counts every access.
class alignas(128) Worker {
 public:
  Worker(Run& common, const Observers& observers);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker();

  /// Returns when no block is left, or the run is halted.
  virtual void work();
  /// Another system thread calls this repeatedly once the run is halted. An executor whose threads
  /// check Run::halted for themselves need not override it.
  virtual void interrupt() {}

  template <class... Parameters, class... Arguments>
  void notify(void (Observer::*event)(Parameters...), const Arguments&... arguments) const {
    for (Observer* observer : observers_) {
      (observer->*event)(arguments...);
    }
  }

  Run& run;
  /// The observers that want an event for every access.
  Observers watchers;
  /// Counts the events that could end another thread's wait: stores, releases and thread exits.
  std::uint64_t effects = 0;
  /// The Watchdog reads these two. The clock is that of the system thread that is in work().
  std::atomic<std::uint64_t> ended_threads = 0;
  static constexpr clockid_t no_clock = CLOCK_REALTIME;
  std::atomic<clockid_t> cpu_clock = no_clock;
  Behaviour behaviour;
  PrintLog printed;
  ArenaCache arenas;
  /// The run was halted while the worker still had unfinished blocks.
  bool dropped_blocks = false;

 private:
  virtual std::unique_ptr<Block> make_block() = 0;
  void run_blocks();
  void admit(std::size_t count);
  void start_cluster(std::uint64_t cluster);
  /// Gives each resident block a turn. Returns whether any of them ended.
  bool run_round();

  const Observers& observers_;
  std::vector<std::unique_ptr<Block>> resident_;
  std::vector<std::unique_ptr<Block>> spare_;
  /// How many reservations from BlockQueue::take_residency the worker holds and is not using.
  std::uint64_t free_residencies_ = 0;
};

}  // namespace warpdiff::detail::emu
