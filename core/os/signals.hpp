#pragma once

// The only place in the library that installs signal handlers. The emulator, the debugger and the
// runtime API each want some signals for a while, and so may the user's program. Handlers therefore
// form a chain: the newest runs first, and can pass a signal on to the handler that it replaced.

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <span>

namespace warpdiff::detail::inline core {

struct Signal {
  int number;
  const siginfo_t& info;
  /// The interrupted thread resumes with these registers, which a handler may change.
  mcontext_t& registers;
};

/// Handles some signals for as long as it lives. Handlers may be destroyed in any order.
class SignalHandler {
 public:
  /// Returns false to pass the signal on to the previous handler, or to the default action. It runs
  /// with all of the handler's signals blocked, on the thread's signal stack if there is one.
  using Function = bool (*)(const Signal&);

  SignalHandler(std::span<const int> signals, Function function);
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;
  ~SignalHandler();

 private:
  std::size_t slot_;
};

/// Starts the thread that serves hand_over(), once in a process. Calls must not overlap.
void start_handover_thread();

/// Runs `work(data)` on an ordinary thread, and waits until it is done. A signal handler may call
/// this, to do work that takes locks or allocates memory. If there is no handover thread, as in a
/// forked child, the work runs on the caller's thread.
void hand_over(void (*work)(void*), void* data);

template <class Work>
void hand_over(Work work) {
  hand_over([](void* data) { (*static_cast<Work*>(data))(); }, &work);
}

/// Removes every handler of a signal, the user's included. Meant for a forked child.
void restore_default_action(int signal);

}  // namespace warpdiff::detail::inline core
