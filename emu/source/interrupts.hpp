#pragma once

// Signals, for what hooks cannot do: stop a loop that calls no hook, and survive a crash.

#include <pthread.h>
#include <csignal>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "emu/engine/run.hpp"

namespace warpdiff::detail {

/// Halts a run when its time is up. Once it is halted, for whatever reason, the workers that are
/// still in kernel code are interrupted until they have left it.
class Watchdog {
 public:
  explicit Watchdog(Run& run);
  ~Watchdog();

 private:
  friend class Interruptible;

  void watch(double timeout);

  Run& run_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool done_ = false;
  std::vector<pthread_t> workers_;
  std::thread thread_;
};

/// While it lives, the calling thread takes the watchdog's signals, on a stack of their own.
class Interruptible {
 public:
  explicit Interruptible(Watchdog& watchdog);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  Watchdog& watchdog_;
  stack_t replaced_stack_{};
  sigset_t replaced_mask_{};
};

}  // namespace warpdiff::detail
