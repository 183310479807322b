#pragma once

namespace warpdiff::detail::inline core {

/// Puts off the end that Ctrl-C brings until this object is destroyed, so that work can stop early
/// and save what it has. A second Ctrl-C ends the process at once. It does nothing in a program
/// that handles or ignores SIGINT.
class DeferredInterrupt {
 public:
  explicit DeferredInterrupt(bool is_wanted);
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt();

 private:
  bool is_installed_ = false;
};

/// Whether a DeferredInterrupt has put off a Ctrl-C.
bool is_interrupted();

}  // namespace warpdiff::detail::inline core
