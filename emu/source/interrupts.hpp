#pragma once

// Signals do two things that hooks cannot: they stop a thread in a loop that calls no hook, and
// they turn a crash in a kernel into a fault of the thread that crashed.

#include <pthread.h>

#include <csignal>
#include <mutex>
#include <optional>

#include "core/os/signals.hpp"
#include "emu/source/fiber.hpp"

namespace warpdiff::detail {

/// Handles those signals for as long as the result lives. A signal that arrives outside a kernel
/// is passed on to the program's own handler.
SignalHandler handle_kernel_signals();

/// Names the system thread that a worker is running on, if any.
class InterruptTarget {
 public:
  void set(std::optional<pthread_t> thread);
  /// Makes that system thread leave the kernel's code, if its run is halted.
  void interrupt();

 private:
  std::mutex mutex_;
  std::optional<pthread_t> thread_;
};

/// While it lives, the calling system thread is the target, has the kernel signals unblocked, and
/// handles them on a spare stack from the pool.
class InterruptibleThread {
 public:
  InterruptibleThread(StackPool& stacks, InterruptTarget& target);
  InterruptibleThread(const InterruptibleThread&) = delete;
  InterruptibleThread& operator=(const InterruptibleThread&) = delete;
  ~InterruptibleThread();

 private:
  StackPool& stacks_;
  InterruptTarget& target_;
  AddressRange stack_;
  stack_t replaced_stack_{};
  sigset_t replaced_mask_{};
};

}  // namespace warpdiff::detail
