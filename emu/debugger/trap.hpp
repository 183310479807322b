#pragma once

#include <csignal>
#include <ctime>
#include <functional>
#include <optional>

#include "core/model/contents.hpp"
#include "core/os/signals.hpp"
#include "emu/debugger/view.hpp"
#include "emu/source/interrupts.hpp"

namespace warpdiff::detail::emu {

/// Finds the innermost frame whose return address satisfies `is_wanted`, and gives its registers.
std::optional<Registers> find_frame(const std::function<bool(CodeAddress)>& is_wanted);

/// Lets the system thread that creates it stop in the debugger, with SIGTRAP. A stop may show the
/// debugger another frame's registers. A second signal, which gdb passes on silently, restores the
/// real registers when the user continues or steps.
class Trap {
 public:
  /// Takes the address of the interrupted instruction, and returns whether to stop there.
  using Tick = std::function<bool(Address)>;

  Trap();
  Trap(const Trap&) = delete;
  Trap& operator=(const Trap&) = delete;
  ~Trap();

  /// Stops with the registers of a calling frame, so that the user sees that frame's locals.
  void stop_in(const Registers& frame);
  /// Calls `tick` in a signal handler, many times for each second that the thread runs.
  void start_ticks(Tick tick);

 private:
  static bool handle(const Signal& signal);
  void prepare_stop(const Signal& signal);
  void end_stop(const Signal& signal);

  SignalHandler handler_;
  UnblockedSignals unblocked_;
  std::optional<Registers> wanted_frame_;
  /// A copy of the stack below the shown frame, which a function call from gdb would overwrite.
  Bytes hidden_frames_;
  Address hidden_frames_begin_ = 0;
  Tick tick_;
  std::optional<timer_t> timer_;
};

}  // namespace warpdiff::detail::emu
