#include "harness/cudart/stoppable.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <utility>

// These are null in a program without OpenMP, or without AddressSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" {
[[gnu::weak]] int omp_get_level();
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* stack, size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** stack, size_t* bytes);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)

namespace warpdiff::detail::harness {
namespace {

/// Code that goes on for this long will never end. Aborting the process at least prints the report.
constexpr std::uint64_t most_postponed_stops = 100000;

/// The C++ runtime's record of a thread's exceptions: __cxa_eh_globals in the Itanium C++ ABI. The
/// record is kept for each thread, so a coroutine that is suspended in mid-throw leaves it changed.
struct ExceptionState {
  void* caught;
  unsigned uncaught;
};

Stoppable* running_stoppable = nullptr;
/// Empty before the first run, and after a coroutine has been abandoned on it.
AddressRange coroutine_stack;

/// Replaces the coroutine's stack unless it is already as large as the calling thread's stack.
void prepare_coroutine_stack() {
  constexpr std::size_t megabyte = std::size_t{1} << 20;
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  std::size_t bytes = limit.rlim_cur;
  if (pthread_attr_t own; gettid() != getpid() && pthread_getattr_np(pthread_self(), &own) == 0) {
    pthread_attr_getstacksize(&own, &bytes);
    pthread_attr_destroy(&own);
  }
  bytes = std::clamp<std::size_t>(bytes / megabyte, 8, 4096) * megabyte;
  if (coroutine_stack.size < bytes) {
    // The lowest megabyte stays inaccessible, as a guard.
    const AddressRange stack{emu::reserve_addresses(megabyte + bytes).begin + megabyte, bytes};
    emu::make_accessible(stack);
    coroutine_stack = stack;
  }
}

}  // namespace

/// This is not a std::exception, so that the host code's own handlers do not catch it.
struct Stoppable::Stopped {
  ~Stopped() {
    if (running_stoppable != nullptr) {
      running_stoppable->end_stop();
    }
  }
};

bool Stoppable::run(const std::function<void()>& code) {
  prepare_coroutine_stack();
  auto& exceptions = *reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals());
  const ExceptionState exceptions_before = exceptions;
  code_ = &code;
  running_stoppable = this;

  void* sanitizer_state = nullptr;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(&sanitizer_state, pointer_at(coroutine_stack.begin),
                                   coroutine_stack.size);
  }
  emu::switch_context(&caller_, emu::make_context(coroutine_stack, enter_coroutine), 0);
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(sanitizer_state, nullptr, nullptr);
  }

  end_stop();
  running_stoppable = nullptr;
  if (end_ == End::abandoned) {
    coroutine_stack = {};
    exceptions = exceptions_before;
  }
  if (exception_) {
    std::rethrow_exception(exception_);
  }
  return end_ == End::returned;
}

void Stoppable::enter_coroutine() {
  Stoppable& self = *running_stoppable;
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(nullptr, &self.caller_stack_, &self.caller_stack_bytes_);
  }
  try {
    (*self.code_)();
  } catch (const Stopped&) {
    self.end_ = End::unwound;
  } catch (...) {
    self.exception_ = std::current_exception();
  }
  self.leave_coroutine();
}

void Stoppable::leave_coroutine() {
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(nullptr, caller_stack_, caller_stack_bytes_);
  }
  emu::FiberContext never_resumed{};
  emu::switch_context(&never_resumed, caller_, 0);
  std::abort();
}

void Stoppable::on_terminate() {
  Stoppable& self = *running_stoppable;
  if (gettid() == self.thread_) {
    self.end_ = End::abandoned;
    self.leave_coroutine();
  }
  self.previous_terminate_();
  std::abort();
}

void Stoppable::end_stop() {
  if (gettid() == thread_ && previous_terminate_ != nullptr) {
    std::set_terminate(previous_terminate_);
    previous_terminate_ = nullptr;
  }
}

void Stoppable::note_thread() {
  if (const pid_t thread = gettid(); thread != thread_) {
    other_threads_.insert(thread);
  }
}

bool Stoppable::is_alone() {
  note_thread();
  std::erase_if(other_threads_, [](pid_t thread) { return tgkill(getpid(), thread, 0) != 0; });
  return other_threads_.empty() && (omp_get_level == nullptr || omp_get_level() == 0);
}

void Stoppable::stop() {
  if (is_alone() && std::uncaught_exceptions() == exceptions_at_start_ &&
      previous_terminate_ == nullptr) {
    previous_terminate_ = std::set_terminate(on_terminate);
    throw Stopped{};
  }
  if (++postponed_stops_ % most_postponed_stops == 0) {
    throw Stopped{};
  }
}

}  // namespace warpdiff::detail::harness
