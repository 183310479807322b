#pragma once

#include <csignal>

namespace warpdiff::detail::inline core {

/// Puts off the end that Ctrl-C brings until this object is destroyed, so that work can stop early
/// and save what it has. A second Ctrl-C ends the process at once. It does nothing in a program
/// that handles or ignores SIGINT. Another signal may be named in place of that one.
class DeferredInterrupt {
 public:
  explicit DeferredInterrupt(bool is_wanted, int signal = SIGINT);
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt();

 private:
  int signal_;
  bool is_installed_ = false;
};

/// Whether a DeferredInterrupt has put off a Ctrl-C.
bool is_interrupted();
/// The exception is no Error, so that nothing takes it for a failure that has a way round.
void throw_if_interrupted();

}  // namespace warpdiff::detail::inline core
