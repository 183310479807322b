#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <set>

#include "emu/source/fiber.hpp"

namespace warpdiff::detail::harness {

/// Runs host code so that a runtime call made by that code can stop it. Only one may run at a time.
///
/// stop() throws an exception to unwind the code, but C++ lets no exception out of a noexcept
/// function or a destructor. So the code runs as a coroutine: on the calling thread, with a stack
/// of its own. If the exception cannot get out, the coroutine is suspended for ever. Its objects
/// are not destroyed and its stack is never reused, so a thread that refers to them stays valid.
class Stoppable {
 public:
  /// Returns false if the code was stopped. An exception from the code passes through.
  bool run(const std::function<void()>& code);
  /// Records that the calling thread works for the code, and so may be using the code's locals.
  void note_thread();
  /// Stops the code. Returns instead if another thread is still working for the code, or if the
  /// code is already unwinding. After very many such returns it throws anyway.
  void stop();

 private:
  struct Stopped;

  [[noreturn]] static void enter_coroutine();
  [[noreturn]] static void on_terminate();
  [[noreturn]] void leave_coroutine();
  void end_stop();
  /// Whether the caller is the thread in run(), and no other thread is working for the code.
  bool is_alone();

  const pid_t thread_ = gettid();
  const int exceptions_at_start_ = std::uncaught_exceptions();
  const std::function<void()>* code_ = nullptr;
  emu::FiberContext caller_{};
  /// The caller's stack, which AddressSanitizer needs to be told when the coroutine ends.
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_bytes_ = 0;
  enum class End { returned, unwound, abandoned } end_ = End::returned;
  std::exception_ptr exception_;
  /// Set only while the exception that stop() threw exists.
  std::terminate_handler previous_terminate_ = nullptr;
  std::set<pid_t> other_threads_;
  std::uint64_t postponed_stops_ = 0;
};

}  // namespace warpdiff::detail::harness
