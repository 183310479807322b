#include "emu/source/interrupts.hpp"

#include <ucontext.h>

#include <array>
#include <mutex>
#include <optional>

#include "emu/source/access.hpp"
#include "emu/source/fiber_block.hpp"

namespace warpdiff::detail {
namespace {

/// Harmless if it arrives late, and debuggers pass it on in silence.
constexpr int halt_signal = SIGURG;
constexpr std::array handled_signals{halt_signal, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
constexpr std::uint8_t return_instruction = 0xc3;

[[noreturn]] void halt_thread(CodeAddress site, Address /*unused*/) {
  Thread& thread = *running_thread;
  block_of(thread).abandon(thread, site);
}

[[noreturn]] void end_after_bad_address(CodeAddress site, Address address) {
  fault_at_address(*running_thread, site, {.address = address});
}

[[noreturn]] void end_after_bad_return(CodeAddress site, Address /*unused*/) {
  Thread& thread = *running_thread;
  block_of(thread).fail(thread, site, fault::OutsideLocal{{.operation = Operation::write}});
}

[[noreturn]] void end_after_trap(CodeAddress site, Address /*unused*/) {
  Thread& thread = *running_thread;
  block_of(thread).fail(thread, site, fault::Assertion{});
}

[[noreturn]] void end_after_refusal(CodeAddress site, Address /*unused*/) {
  Thread& thread = *running_thread;
  block_of(thread).fail(thread, site, fault::Unsupported{Feature::misaligned_local_vector});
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

void handle_in_kernel(const Signal& signal) {
  mcontext_t& registers = signal.registers;
  const auto instruction = static_cast<Address>(registers.gregs[REG_RIP]);
  const FiberBlock& block = block_of(*running_thread);
  if (signal.number == halt_signal) {
    // Anywhere else, the thread may hold a lock or be changing the engine's state.
    if (block.worker().run.halted() && block.code().contains(instruction)) {
      redirect(registers, halt_thread, instruction + 1, 0);
    }
    return;
  }
  if (signal.number == SIGILL || signal.number == SIGFPE) {
    redirect(registers, end_after_trap, instruction + 1, 0);
    return;
  }
  // Such a fault comes with no address. Hooks have ruled out all its causes but these.
  if (signal.info.si_code == SI_KERNEL && block.code().contains(instruction)) {
    const bool returns = *pointer_at(instruction) == return_instruction;
    redirect(registers, returns ? end_after_bad_return : end_after_refusal, instruction + 1, 0);
    return;
  }
  const Address address = address_of(signal.info.si_addr);
  const auto stack_pointer = static_cast<Address>(registers.gregs[REG_RSP]);
  const bool called_it = address == instruction && running_thread->stack.contains(stack_pointer);
  const CodeAddress site = called_it ? *pointer_at<Address>(stack_pointer) : instruction + 1;
  redirect(registers, end_after_bad_address, site, address);
}

bool handle(const Signal& signal) {
  if (running_thread == nullptr) {
    return false;
  }
  handle_in_kernel(signal);
  return true;
}

}  // namespace

SignalHandler handle_kernel_signals() {
  return {handled_signals, handle};
}

void InterruptTarget::set(std::optional<pthread_t> thread) {
  const std::scoped_lock lock(mutex_);
  thread_ = thread;
}

void InterruptTarget::interrupt() {
  const std::scoped_lock lock(mutex_);
  if (thread_) {
    pthread_kill(*thread_, halt_signal);
  }
}

InterruptibleThread::InterruptibleThread(StackPool& stacks, InterruptTarget& target)
    : stacks_(stacks), target_(target), stack_(stacks.take()) {
  const stack_t stack{.ss_sp = pointer_at(stack_.begin), .ss_size = stack_.size};
  sigaltstack(&stack, &replaced_stack_);
  sigset_t wanted{};
  for (const int signal : handled_signals) {
    sigaddset(&wanted, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &wanted, &replaced_mask_);
  target_.set(pthread_self());
}

InterruptibleThread::~InterruptibleThread() {
  target_.set(std::nullopt);
  pthread_sigmask(SIG_SETMASK, &replaced_mask_, nullptr);
  sigaltstack(&replaced_stack_, nullptr);
  stacks_.give_back(stack_);
}

}  // namespace warpdiff::detail
