#include "emu/debugger/trap.hpp"

#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <utility>

#include "emu/engine/block.hpp"

warpdiff::detail::DebuggerView warpdiff_debugger_view;

namespace warpdiff::detail {
namespace {

/// gdb passes these on in silence.
constexpr int preparing_signal = SIGVTALRM;
constexpr int ending_signal = SIGPROF;
constexpr long nanoseconds_per_tick = 10'000'000;
/// A function that calls no other may keep this much below its stack pointer.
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

/// Launches run one at a time, so there is one at most.
Trap* live_trap = nullptr;

Address value_of(const void* context, int name) {
  return static_cast<Address>(static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[name]);
}

/// Gives those that the context had.
Registers exchange_registers(void* context, Registers registers) {
  greg_t* const values = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto exchange = [&](Address& own, int name) {
    own = static_cast<Address>(std::exchange(values[name], static_cast<greg_t>(own)));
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

Trap::Trap() {
  live_trap = this;
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  const std::array signals{preparing_signal, SIGTRAP, ending_signal};
  for (const int signal : signals) {
    sigaddset(&action.sa_mask, signal);
  }
  // SIGTRAP comes here only if the debugger has gone.
  for (const int signal : signals) {
    action.sa_sigaction = signal == preparing_signal ? prepare_stop : end_stop;
    sigaction(signal, &action, &replaced_handlers_[signal]);
  }
  pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, &replaced_mask_);
}

Trap::~Trap() {
  if (timer_) {
    timer_delete(*timer_);
  }
  pthread_sigmask(SIG_SETMASK, &replaced_mask_, nullptr);
  for (const auto& [signal, handler] : replaced_handlers_) {
    sigaction(signal, &handler, nullptr);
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

// The signals raised here are blocked, and so arrive on return, with the registers that are left.
// Linux hands over SIGTRAP first.
void Trap::prepare_stop(int /*signal*/, siginfo_t* info, void* context) {
  Trap& trap = *live_trap;
  if (info->si_code == SI_TIMER) {
    if (!trap.tick_ || !trap.tick_(value_of(context, REG_RIP))) {
      return;
    }
  } else if (const std::optional<Registers> frame = std::exchange(trap.wanted_frame_, {})) {
    DebuggerView& view = warpdiff_debugger_view;
    view.real_registers = exchange_registers(context, *frame);
    view.shown_stack_pointer = frame->stack_pointer;
    trap.hidden_frames_begin_ = view.real_registers.stack_pointer - red_zone_bytes;
    trap.hidden_frames_.assign(pointer_at(trap.hidden_frames_begin_),
                               pointer_at(frame->stack_pointer));
    pthread_kill(pthread_self(), ending_signal);
  }
  pthread_kill(pthread_self(), SIGTRAP);
}

void Trap::end_stop(int /*signal*/, siginfo_t* /*info*/, void* context) {
  DebuggerView& view = warpdiff_debugger_view;
  if (value_of(context, REG_RSP) != view.shown_stack_pointer) {
    return;
  }
  view.shown_stack_pointer = 0;
  exchange_registers(context, view.real_registers);
  std::ranges::copy(live_trap->hidden_frames_, pointer_at(live_trap->hidden_frames_begin_));
  live_trap->hidden_frames_.clear();
  thread_index = running_thread->index;
  block_index = running_thread->block->index();
}

}  // namespace warpdiff::detail
