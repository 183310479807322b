#include "emu/source/interrupts.hpp"

#include <tbb/enumerable_thread_specific.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "emu/engine/block.hpp"
#include "emu/source/access.hpp"

namespace warpdiff::detail {
namespace {

/// Harmless if it arrives late, and debuggers pass it on in silence.
constexpr int halt_signal = SIGURG;
constexpr std::array handled_signals{halt_signal, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
constexpr std::uint8_t return_instruction = 0xc3;
constexpr std::size_t signal_stack_bytes = std::size_t{128} << 10;
constexpr auto halt_poll = std::chrono::milliseconds(20);
/// For any longer, the process was stopped, as by a debugger.
constexpr auto longest_counted_sleep = 10 * halt_poll;
constexpr auto interrupt_interval = std::chrono::microseconds(200);

/// The program's own handlers. Launches run one at a time, so one set is enough.
std::array<struct sigaction, handled_signals.size()> replaced_handlers;

[[noreturn]] void halt_thread(CodeAddress site, Address /*unused*/) {
  Thread& thread = *running_thread;
  thread.block->abandon(thread, site);
}

[[noreturn]] void end_after_bad_address(CodeAddress site, Address address) {
  fault_at_address(*running_thread, site, {.address = address});
}

[[noreturn]] void end_after_bad_return(CodeAddress site, Address /*unused*/) {
  Thread& thread = *running_thread;
  thread.block->fail(thread, site, fault::OutsideLocal{{.operation = Operation::write}});
}

[[noreturn]] void end_after_trap(CodeAddress site, Address /*unused*/) {
  Thread& thread = *running_thread;
  thread.block->fail(thread, site, fault::Assertion{});
}

[[noreturn]] void end_after_refusal(CodeAddress site, Address /*unused*/) {
  Thread& thread = *running_thread;
  thread.block->fail(thread, site,
                     fault::Unsupported{"a misaligned vector access to a local or a constant"});
}

/// Makes the interrupted thread call `function` when the handler returns. The thread will never
/// resume, so the top of its stack is free, wherever its stack pointer has got to.
void redirect(mcontext_t& registers, void (*function)(CodeAddress, Address), CodeAddress site,
              Address address) {
  const AddressRange stack = running_thread->stack;
  registers.gregs[REG_RSP] = static_cast<greg_t>(stack.begin + stack.size - sizeof(Address));
  registers.gregs[REG_RIP] = reinterpret_cast<greg_t>(function);
  registers.gregs[REG_RDI] = static_cast<greg_t>(site);
  registers.gregs[REG_RSI] = static_cast<greg_t>(address);
}

void pass_on(int signal, siginfo_t* info, void* context) {
  const auto index = std::ranges::find(handled_signals, signal) - handled_signals.begin();
  const struct sigaction& handler = replaced_handlers[index];
  if ((handler.sa_flags & SA_SIGINFO) != 0) {
    handler.sa_sigaction(signal, info, context);
  } else if (handler.sa_handler != SIG_DFL && handler.sa_handler != SIG_IGN) {
    handler.sa_handler(signal);
  } else if (signal != halt_signal) {
    sigaction(signal, &handler, nullptr);
    raise(signal);  // NOLINT(cert-err33-c)
  }
}

void handle(int signal, siginfo_t* info, void* context) {
  if (running_thread == nullptr) {
    pass_on(signal, info, context);
    return;
  }
  mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
  const auto instruction = static_cast<Address>(registers.gregs[REG_RIP]);
  const Run& run = running_thread->block->worker().run;
  if (signal == halt_signal) {
    // Anywhere else, the thread may hold a lock or be changing the engine's state.
    if (run.halted() && run.image.code().contains(instruction)) {
      redirect(registers, halt_thread, instruction + 1, 0);
    }
    return;
  }
  if (signal == SIGILL || signal == SIGFPE) {
    redirect(registers, end_after_trap, instruction + 1, 0);
    return;
  }
  // Such a fault comes with no address. Hooks have ruled out all its causes but these.
  if (info->si_code == SI_KERNEL && run.image.code().contains(instruction)) {
    const bool returns = *pointer_at(instruction) == return_instruction;
    redirect(registers, returns ? end_after_bad_return : end_after_refusal, instruction + 1, 0);
    return;
  }
  const Address address = address_of(info->si_addr);
  const auto stack_pointer = static_cast<Address>(registers.gregs[REG_RSP]);
  const bool called_it = address == instruction && running_thread->stack.contains(stack_pointer);
  const CodeAddress site = called_it ? *pointer_at<Address>(stack_pointer) : instruction + 1;
  redirect(registers, end_after_bad_address, site, address);
}

}  // namespace

Watchdog::Watchdog(Run& run) : run_(run) {
  if (run.settings.timeout) {
    thread_ = std::thread(&Watchdog::watch, this, *run.settings.timeout);
  }
  struct sigaction action {};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigaddset(&action.sa_mask, halt_signal);
  for (std::size_t index = 0; index < handled_signals.size(); ++index) {
    sigaction(handled_signals[index], &action, &replaced_handlers[index]);
  }
}

Watchdog::~Watchdog() {
  {
    const std::scoped_lock lock(mutex_);
    done_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) {
    thread_.join();
  }
  for (std::size_t index = 0; index < handled_signals.size(); ++index) {
    sigaction(handled_signals[index], &replaced_handlers[index], nullptr);
  }
}

void Watchdog::watch(double timeout) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point woken = Clock::now();
  Clock::duration running{};
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, run_.halted() ? interrupt_interval : halt_poll,
                         [&] { return done_; })) {
    const Clock::time_point before = std::exchange(woken, Clock::now());
    running += std::min<Clock::duration>(woken - before, longest_counted_sleep);
    if (running >= std::chrono::duration<double>(timeout)) {
      run_.halt(Halt::timed_out);
    }
    if (run_.halted()) {
      for (const pthread_t worker : workers_) {
        pthread_kill(worker, halt_signal);
      }
    }
  }
}

Interruptible::Interruptible(Watchdog& watchdog) : watchdog_(watchdog) {
  static auto& stacks = *new tbb::enumerable_thread_specific<Mapping>(signal_stack_bytes);
  const Mapping& signal_stack = stacks.local();
  const stack_t stack{.ss_sp = signal_stack.data(), .ss_size = signal_stack_bytes};
  sigaltstack(&stack, &replaced_stack_);
  sigset_t wanted{};
  for (const int signal : handled_signals) {
    sigaddset(&wanted, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &wanted, &replaced_mask_);
  const std::scoped_lock lock(watchdog_.mutex_);
  watchdog_.workers_.push_back(pthread_self());
}

Interruptible::~Interruptible() {
  {
    const std::scoped_lock lock(watchdog_.mutex_);
    std::erase(watchdog_.workers_, pthread_self());
  }
  pthread_sigmask(SIG_SETMASK, &replaced_mask_, nullptr);
  sigaltstack(&replaced_stack_, nullptr);
}

}  // namespace warpdiff::detail
