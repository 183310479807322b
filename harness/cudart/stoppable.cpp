#include "harness/cudart/stoppable.hpp"

#include <cxxabi.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <exception>

/// Null in a program without OpenMP.
extern "C" __attribute__((weak)) int omp_get_level();

namespace warpdiff::detail {
namespace {

/// Code that goes on for this long will never end. To end the process at least prints its report.
constexpr std::uint64_t most_stops_put_off = 100000;

/// A thread's exceptions in flight, as the Itanium C++ ABI lays out __cxa_eh_globals.
struct ExceptionState {
  void* caught;
  unsigned uncaught;
};

ExceptionState& exception_state() {
  return *reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals());
}

std::jmp_buf start_of_run;
std::terminate_handler replaced_terminate = nullptr;
thread_local bool is_being_stopped = false;

void end_stop() {
  if (is_being_stopped) {
    is_being_stopped = false;
    std::set_terminate(replaced_terminate);
  }
}

/// The stop has met a noexcept function, such as a destructor.
[[noreturn]] void drop_frames() {
  if (is_being_stopped) {
    end_stop();
    std::longjmp(start_of_run, 1);  // NOLINT(cert-err52-cpp)
  }
  replaced_terminate();
  std::abort();
}

/// It is no std::exception, so that the code's own handlers let it by.
struct StopObserving {
  ~StopObserving() { end_stop(); }
};

}  // namespace

Stoppable::Stoppable() : thread_(gettid()), exceptions_(std::uncaught_exceptions()) {}

bool Stoppable::run(const std::function<void()>& code) {
  const ExceptionState before = exception_state();
  if (setjmp(start_of_run) != 0) {  // NOLINT(cert-err52-cpp)
    exception_state() = before;
    return false;
  }
  try {
    code();
  } catch (const StopObserving&) {
    return false;
  }
  return true;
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
  const bool is_unwinding = gettid() == thread_ && std::uncaught_exceptions() != exceptions_;
  if (!is_unwinding && !is_being_stopped && is_alone()) {
    is_being_stopped = true;
    replaced_terminate = std::set_terminate(drop_frames);
    throw StopObserving{};
  }
  if (++stops_put_off_ % most_stops_put_off == 0) {
    throw StopObserving{};
  }
}

}  // namespace warpdiff::detail
