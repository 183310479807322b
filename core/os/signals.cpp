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

/// Each slot has an entry point of its own. A user's handler may save and later call the handler
/// that it replaced, and such a call must reach the right slot.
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
  sem_t done{};
};

/// Passes work from signal handlers to ordinary threads. It uses only semaphores, which on Linux
/// are plain futexes and so are safe in a handler.
struct Mailbox {
  /// The process that has the threads. A forked child inherits the mailbox without them.
  std::atomic<pid_t> process;
  std::atomic<int> idle_threads;
  /// Guards `handover` and `is_closed`. The thread that takes a handover releases it.
  sem_t vacant;
  sem_t filled;
  Handover* handover;
  bool is_closed;
};

constinit Mailbox mailbox{};

void wait_for_post(sem_t& semaphore) {
  while (sem_wait(&semaphore) != 0) {
  }
}

void serve_handovers() {
  for (wait_for_post(mailbox.filled); !mailbox.is_closed; wait_for_post(mailbox.filled)) {
    Handover& handover = *mailbox.handover;
    sem_post(&mailbox.vacant);
    // One thread always stays idle, since this work may have to wait for another handler's work.
    if (--mailbox.idle_threads == 0) {
      ++mailbox.idle_threads;
      std::thread(serve_handovers).detach();
    }
    handover.work(handover.data);
    ++mailbox.idle_threads;
    sem_post(&handover.done);
  }
  sem_post(&mailbox.filled);  // Wakes the next thread, so that it ends too.
}

void close_mailbox(void* /*unused*/) {
  if (mailbox.process == getpid()) {
    wait_for_post(mailbox.vacant);
    mailbox.is_closed = true;
    sem_post(&mailbox.filled);
    sem_post(&mailbox.vacant);
  }
}

}  // namespace

SignalHandler::SignalHandler(std::span<const int> signals, Function function) {
  // A forked child must not inherit the mutex while another of the parent's threads has it locked.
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
  if (mailbox.process == getpid()) {
    return;
  }
  sem_init(&mailbox.vacant, 0, 1);
  sem_init(&mailbox.filled, 0, 0);
  mailbox.idle_threads = 1;
  mailbox.is_closed = false;
  mailbox.process = getpid();
  // If main() ends with pthread_exit, the process lasts until all of its threads have ended.
  pthread_key_t at_thread_exit{};
  if (gettid() == getpid() && pthread_key_create(&at_thread_exit, close_mailbox) == 0) {
    pthread_setspecific(at_thread_exit, &mailbox);
  }
  // The new thread inherits the full mask, so it never takes a signal that the program expects.
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(serve_handovers).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void hand_over(void (*work)(void*), void* data) {
  if (mailbox.process == getpid()) {
    wait_for_post(mailbox.vacant);
    if (!mailbox.is_closed) {
      Handover handover{work, data};
      sem_init(&handover.done, 0, 0);
      mailbox.handover = &handover;
      sem_post(&mailbox.filled);
      wait_for_post(handover.done);
      return;
    }
    sem_post(&mailbox.vacant);
  }
  work(data);
}

void restore_default_action(int signal) {
  static_cast<void>(std::signal(signal, SIG_DFL));
}

}  // namespace warpdiff::detail::inline core
