#include "core/os/signals.hpp"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

namespace warpdiff::detail::inline core {
namespace {

/// The state of one SignalHandler. It is static, so that a signal which arrives while the handler
/// is being destroyed still reads valid memory.
struct HandlerSlot {
  /// Null while the slot is free.
  std::atomic<SignalHandler::Function> function;
  sigset_t signals;
  std::array<struct sigaction, NSIG> previous;
};

constexpr std::size_t handler_slot_count = 8;
constinit std::array<HandlerSlot, handler_slot_count> handler_slots{};
/// Held to add or remove a handler, never to run one.
constinit std::mutex handler_slots_mutex;

void pass_on(struct sigaction& previous, int signal, siginfo_t* info, void* context) {
  const struct sigaction action = previous;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    const bool is_ignored_by_default = signal == SIGURG || signal == SIGCHLD || signal == SIGWINCH;
    if (!is_ignored_by_default) {
      sigaction(signal, &action, nullptr);
      static_cast<void>(raise(signal));
    }
    return;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) {
    previous = {};
  }
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
}

/// Each slot has an entry point of its own, so that a user's handler which calls the handler that
/// it replaced reaches the right slot.
template <std::size_t Slot>
void enter_handler(int signal, siginfo_t* info, void* context) {
  const int interrupted_errno = errno;
  HandlerSlot& slot = handler_slots[Slot];
  const SignalHandler::Function function = slot.function;
  if (function == nullptr ||
      !function({signal, *info, static_cast<ucontext_t*>(context)->uc_mcontext})) {
    pass_on(slot.previous[signal], signal, info, context);
  }
  errno = interrupted_errno;
}

constexpr auto handler_entries = []<std::size_t... Slots>(std::index_sequence<Slots...>) {
  return std::array{&enter_handler<Slots>...};
}
(std::make_index_sequence<handler_slot_count>());

/// One call of hand_over(). It lives on the stack of the handler that is waiting for it.
struct Handover {
  void (*work)(void*);
  void* data;
  Handover* next = nullptr;
  sem_t done{};
};

/// A lock-free stack, and a semaphore that is posted after each push.
constinit std::atomic<Handover*> pending_handovers = nullptr;
sem_t handover_posted;

/// On Linux this is only a futex wait, so it is safe in a signal handler.
void wait_for_post(sem_t& semaphore) {
  while (sem_wait(&semaphore) != 0) {
  }
}

/// Each piece of work gets its own thread, since it may have to wait for another handler's work.
[[noreturn]] void serve_handovers() {
  while (true) {
    wait_for_post(handover_posted);
    for (Handover* next = pending_handovers.exchange(nullptr); next != nullptr;) {
      std::thread([handover = std::exchange(next, next->next)] {
        handover->work(handover->data);
        sem_post(&handover->done);
      }).detach();
    }
  }
}

}  // namespace

SignalHandler::SignalHandler(std::span<const int> signals, Function function) {
  // A forked child must not inherit the mutex from a thread that the child does not have.
  static const int fork_handlers [[maybe_unused]] =
      pthread_atfork([] { handler_slots_mutex.lock(); }, [] { handler_slots_mutex.unlock(); },
                     [] { handler_slots_mutex.unlock(); });
  const std::scoped_lock lock(handler_slots_mutex);
  auto* const slot = std::ranges::find_if(
      handler_slots, [](const HandlerSlot& other) { return other.function == nullptr; });
  if (slot == handler_slots.end()) {
    throw std::logic_error("warpdiff: too many signal handlers at once");
  }
  slot_ = slot - handler_slots.begin();
  slot->function = function;
  sigemptyset(&slot->signals);
  for (const int signal : signals) {
    sigaddset(&slot->signals, signal);
  }
  struct sigaction action {};
  action.sa_sigaction = handler_entries[slot_];
  action.sa_mask = slot->signals;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  for (const int signal : signals) {
    sigaction(signal, &action, &slot->previous[signal]);
  }
}

SignalHandler::~SignalHandler() {
  const std::scoped_lock lock(handler_slots_mutex);
  HandlerSlot& slot = handler_slots[slot_];
  for (int signal = 1; signal < NSIG; ++signal) {
    if (sigismember(&slot.signals, signal) != 1) {
      continue;
    }
    auto* const newer = std::ranges::find_if(handler_slots, [&](const HandlerSlot& other) {
      return other.function != nullptr && sigismember(&other.signals, signal) == 1 &&
             other.previous[signal].sa_sigaction == handler_entries[slot_];
    });
    if (newer != handler_slots.end()) {
      newer->previous[signal] = slot.previous[signal];
    } else {
      sigaction(signal, &slot.previous[signal], nullptr);
    }
  }
  slot.function = nullptr;
}

void start_handover_thread() {
  static std::atomic<pid_t> started_in = 0;
  if (started_in.exchange(getpid()) == getpid()) {
    return;
  }
  pending_handovers = nullptr;
  sem_init(&handover_posted, 0, 0);
  // The new thread inherits the full mask, so it never takes a signal that the program expects.
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(serve_handovers).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void hand_over(void (*work)(void*), void* data) {
  Handover handover{work, data};
  sem_init(&handover.done, 0, 0);
  while (!pending_handovers.compare_exchange_weak(handover.next, &handover)) {
  }
  sem_post(&handover_posted);
  wait_for_post(handover.done);
}

void restore_default_action(int signal) {
  static_cast<void>(std::signal(signal, SIG_DFL));
}

}  // namespace warpdiff::detail::inline core
