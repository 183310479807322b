#include "emu/source/interrupts.hpp"

#include <ucontext.h>

#include <array>
#include <boost/scope_exit.hpp>

#include "emu/source/access.hpp"

namespace warpdiff::detail::emu {
namespace {

/// SIGURG is harmless if it arrives late, and debuggers pass it on without stopping.
constexpr int halt_signal = SIGURG;
constexpr std::array handled_signals{halt_signal, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
constexpr std::uint8_t return_instruction = 0xc3;

[[noreturn]] void halt_thread(CodeAddress site, Address /*unused*/) {
  block_of(*running_thread).abandon(*running_thread, site);
}

[[noreturn]] void end_after_bad_address(CodeAddress site, Address address) {
  fault_at_address(*running_thread, site, {.address = address});
}

[[noreturn]] void end_after_bad_return(CodeAddress site, Address /*unused*/) {
  fail(site, fault::OutsideLocal{{.operation = Operation::write}});
}

[[noreturn]] void end_after_trap(CodeAddress site, Address /*unused*/) {
  fail(site, fault::Assertion{});
}

[[noreturn]] void end_after_misaligned_vector(CodeAddress site, Address /*unused*/) {
  fail(site, fault::Unsupported{Feature::misaligned_local_vector});
}

/// Makes the interrupted thread call `function` when the handler returns. The thread will never
/// resume, so the call can reuse the top of its stack, even if its stack pointer is corrupt.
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
    // Outside the kernel's code, the thread may hold a lock or be changing the engine's state.
    if (block.worker().run.halted() && block.code().contains(instruction)) {
      redirect(registers, halt_thread, instruction + 1, 0);
    }
    return;
  }
  if (signal.number == SIGILL || signal.number == SIGFPE) {
    redirect(registers, end_after_trap, instruction + 1, 0);
    return;
  }
  // A general protection fault has no address. The hooks rule out all causes except a corrupt
  // return address and a misaligned vector instruction.
  if (signal.info.si_code == SI_KERNEL && block.code().contains(instruction)) {
    const bool returns = *pointer_at(instruction) == return_instruction;
    redirect(registers, returns ? end_after_bad_return : end_after_misaligned_vector,
             instruction + 1, 0);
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

UnblockedSignals::UnblockedSignals(std::span<const int> signals) {
  sigset_t wanted{};
  for (const int signal : signals) {
    sigaddset(&wanted, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &wanted, &replaced_mask_);
}

void Interrupts::set_thread(std::optional<pthread_t> thread) {
  const std::scoped_lock lock(mutex_);
  thread_ = thread;
}

void Interrupts::send() {
  const std::scoped_lock lock(mutex_);
  if (thread_) {
    pthread_kill(*thread_, halt_signal);
  }
}

void Interrupts::enable_during(StackPool& stacks, const std::function<void()>& work) {
  const AddressRange spare = stacks.take();
  const stack_t stack{.ss_sp = pointer_at(spare.begin), .ss_size = spare.size};
  stack_t replaced_stack{};
  sigaltstack(&stack, &replaced_stack);
  const UnblockedSignals unblocked(handled_signals);
  set_thread(pthread_self());
  BOOST_SCOPE_EXIT_ALL(&) {
    set_thread(std::nullopt);
    sigaltstack(&replaced_stack, nullptr);
    stacks.give_back(spare);
  };
  work();
}

}  // namespace warpdiff::detail::emu
