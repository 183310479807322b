#include "emu/debugger/trap.hpp"

#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <utility>

#include "emu/engine/block.hpp"
#include "emu/source/built_ins.hpp"

warpdiff::detail::emu::DebuggerView warpdiff_debugger_view;

namespace warpdiff::detail::emu {
namespace {

/// gdb passes these two signals to the program without stopping or printing anything.
constexpr int preparing_signal = SIGVTALRM;
constexpr int ending_signal = SIGPROF;
/// The handler receives SIGTRAP only if the debugger has detached.
constexpr std::array trap_signals{preparing_signal, SIGTRAP, ending_signal};
constexpr long nanoseconds_per_tick = 10'000'000;
/// The x86-64 ABI lets a leaf function keep this much data below its stack pointer.
constexpr Address red_zone_bytes = 128;

struct RegisterName {
  std::uint64_t Registers::*member;
  int in_context;
  int in_dwarf;
};

constexpr std::array preserved_registers{
    RegisterName{&Registers::r15, REG_R15, 15}, RegisterName{&Registers::r14, REG_R14, 14},
    RegisterName{&Registers::r13, REG_R13, 13}, RegisterName{&Registers::r12, REG_R12, 12},
    RegisterName{&Registers::rbx, REG_RBX, 3},  RegisterName{&Registers::rbp, REG_RBP, 6}};

/// Launches run one at a time, so at most one Trap exists.
Trap* live_trap = nullptr;

/// Puts `registers` into a signal's context, and returns the registers that it had.
Registers exchange_registers(mcontext_t& context, Registers registers) {
  const auto exchange = [&](Address& own, int name) {
    own = static_cast<Address>(std::exchange(context.gregs[name], static_cast<greg_t>(own)));
  };
  for (const RegisterName& name : preserved_registers) {
    exchange(registers.*name.member, name.in_context);
  }
  exchange(registers.resume_at, REG_RIP);
  exchange(registers.stack_pointer, REG_RSP);
  return registers;
}

struct FrameSearch {
  const std::function<bool(CodeAddress)>& is_wanted;
  std::optional<Registers> found;
};

_Unwind_Reason_Code visit_frame(_Unwind_Context* frame, void* data) {
  FrameSearch& search = *static_cast<FrameSearch*>(data);
  if (!search.is_wanted(_Unwind_GetIP(frame))) {
    return _URC_NO_REASON;
  }
  Registers registers{{.resume_at = _Unwind_GetIP(frame)}, _Unwind_GetCFA(frame)};
  for (const RegisterName& name : preserved_registers) {
    registers.*name.member = _Unwind_GetGR(frame, name.in_dwarf);
  }
  search.found = registers;
  return _URC_END_OF_STACK;
}

}  // namespace

std::optional<Registers> find_frame(const std::function<bool(CodeAddress)>& is_wanted) {
  FrameSearch search{is_wanted};
  _Unwind_Backtrace(visit_frame, &search);
  return search.found;
}

Trap::Trap() : handler_(trap_signals, handle), unblocked_(trap_signals) {
  live_trap = this;
}

Trap::~Trap() {
  if (timer_) {
    timer_delete(*timer_);
  }
  live_trap = nullptr;
}

void Trap::stop_in(const Registers& frame) {
  wanted_frame_ = frame;
  pthread_sigqueue(pthread_self(), preparing_signal, {});
}

void Trap::start_ticks(Tick tick) {
  tick_ = std::move(tick);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = preparing_signal;
  event._sigev_un._tid = gettid();
  timer_t timer{};
  if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0) {
    timer_ = timer;
    const itimerspec period{{0, nanoseconds_per_tick}, {0, nanoseconds_per_tick}};
    timer_settime(timer, 0, &period, nullptr);
  }
}

bool Trap::handle(const Signal& signal) {
  if (live_trap == nullptr) {
    return false;
  }
  if (signal.number == preparing_signal) {
    live_trap->prepare_stop(signal);
  } else {
    live_trap->end_stop(signal);
  }
  return true;
}

// The signals raised here are blocked, so they arrive when the handler returns, with the registers
// that it has set. Linux delivers SIGTRAP first.
void Trap::prepare_stop(const Signal& signal) {
  if (signal.info.si_code == SI_TIMER) {
    if (!tick_ || !tick_(static_cast<Address>(signal.registers.gregs[REG_RIP]))) {
      return;
    }
  } else if (const std::optional<Registers> frame = std::exchange(wanted_frame_, {})) {
    DebuggerView& view = warpdiff_debugger_view;
    view.real_registers = exchange_registers(signal.registers, *frame);
    view.shown_stack_pointer = frame->stack_pointer;
    hidden_frames_begin_ = view.real_registers.stack_pointer - red_zone_bytes;
    hidden_frames_.assign(pointer_at(hidden_frames_begin_), pointer_at(frame->stack_pointer));
    pthread_kill(pthread_self(), ending_signal);
  }
  pthread_kill(pthread_self(), SIGTRAP);
}

void Trap::end_stop(const Signal& signal) {
  DebuggerView& view = warpdiff_debugger_view;
  if (static_cast<Address>(signal.registers.gregs[REG_RSP]) != view.shown_stack_pointer) {
    return;
  }
  view.shown_stack_pointer = 0;
  exchange_registers(signal.registers, view.real_registers);
  std::ranges::copy(hidden_frames_, pointer_at(hidden_frames_begin_));
  hidden_frames_.clear();
  thread_index = running_thread->index;
  block_index = running_thread->block->index();
}

}  // namespace warpdiff::detail::emu
