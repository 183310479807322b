#pragma once

#include <csignal>
#include <ctime>
#include <functional>
#include <optional>

#include "core/os/signals.hpp"
#include "emu/debugger/view.hpp"

namespace warpdiff::detail {

/// The running thread's innermost frame whose return address is wanted, as it will be on return.
std::optional<Registers> find_frame(const std::function<bool(CodeAddress)>& is_wanted);

/// While it lives, the system thread that made it can stop in the debugger, with SIGTRAP. A second
/// signal, which gdb passes on in silence, undoes what was shown however the user goes on.
class Trap {
 public:
  /// Is given the instruction that was interrupted, and says whether to stop there.
  using Tick = std::function<bool(Address)>;

  Trap();
  Trap(const Trap&) = delete;
  Trap& operator=(const Trap&) = delete;
  ~Trap();

  /// Stops as if in one of the callers, so that its locals are in view at once.
  void stop_in(const Registers& frame);
  /// Calls `tick` in a signal handler, many times for each second that the thread runs.
  void start_ticks(Tick tick);

 private:
  static bool handle(const Signal& signal);
  void prepare_stop(const Signal& signal);
  void end_stop(const Signal& signal);

  SignalHandler handler_;
  sigset_t replaced_mask_{};
  std::optional<Registers> wanted_frame_;
  /// The frames below the one that is shown, which a call from the debugger would overwrite.
  Bytes hidden_frames_;
  Address hidden_frames_begin_ = 0;
  Tick tick_;
  std::optional<timer_t> timer_;
};

}  // namespace warpdiff::detail
