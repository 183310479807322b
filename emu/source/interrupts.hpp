#pragma once

// Signals do two things that hooks cannot: they stop a thread in a loop that calls no hook, and
// they turn a crash in a kernel into a fault of the thread that crashed.

#include <pthread.h>

#include <csignal>
#include <functional>
#include <mutex>
#include <optional>
#include <span>

#include "core/os/signals.hpp"
#include "emu/source/fiber.hpp"

namespace warpdiff::detail::emu {

/// Handles the halt and crash signals for as long as the result lives. A signal that arrives
/// outside a kernel is passed on to the program's own handler.
SignalHandler handle_kernel_signals();

/// Unblocks some signals on the calling thread for as long as it lives.
class UnblockedSignals {
 public:
  explicit UnblockedSignals(std::span<const int> signals);
  UnblockedSignals(const UnblockedSignals&) = delete;
  UnblockedSignals& operator=(const UnblockedSignals&) = delete;
  ~UnblockedSignals() { pthread_sigmask(SIG_SETMASK, &replaced_mask_, nullptr); }

 private:
  sigset_t replaced_mask_{};
};

/// Lets one worker's system thread receive the halt and crash signals.
class Interrupts {
 public:
  /// Calls `work` with the signals unblocked, and handled on a spare stack from the pool.
  void enable_during(StackPool& stacks, const std::function<void()>& work);
  /// Makes the system thread leave the kernel's code, if its run is halted. Any thread may call it.
  void send();

 private:
  void set_thread(std::optional<pthread_t> thread);

  std::mutex mutex_;
  std::optional<pthread_t> thread_;
};

}  // namespace warpdiff::detail::emu
