// Harness::observe: runs host code under a sink of its own, and can stop that code.

#include <cxxabi.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <set>

#include <warpdiff/error.hpp>
#include <warpdiff/harness.hpp>

#include "harness/cudart/exit_guard.hpp"
#include "harness/cudart/host_watch.hpp"
#include "harness/report/journal.hpp"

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

/// Code that could not be stopped this many times will never end. Throwing anyway may abort the
/// process, which at least prints the report.
constexpr std::uint64_t most_postponed_stops = 100000;

/// The C++ runtime's record of a thread's exceptions: __cxa_eh_globals in the Itanium C++ ABI. The
/// record is kept for each thread, so a coroutine that is suspended in mid-throw leaves it changed.
struct ExceptionState {
  void* caught;
  unsigned uncaught;
};

/// Each run reuses this stack. Empty before the first run, and after a coroutine is abandoned.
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
    // The lowest megabyte stays inaccessible, as a guard. The page above the stack can be read,
    // since missing_calls.cpp looks there for a call's arguments.
    const std::size_t readable = bytes + emu::page_bytes;
    const Address begin = emu::reserve_addresses(megabyte + readable).begin + megabyte;
    emu::make_accessible({begin, readable});
    coroutine_stack = {begin, bytes};
  }
}

/// Runs host code so that a runtime call made by that code can stop it. Only one may run at a time.
///
/// stop() throws an exception to unwind the code, but C++ lets no exception out of a noexcept
/// function or a destructor. So the code runs as a coroutine: on the calling thread, with a stack
/// of its own. If the exception cannot get out, the coroutine is suspended for ever. Its objects
/// are not destroyed and its stack is never reused, so a thread that refers to them stays valid.
class Stoppable {
 public:
  /// Returns false if the code was stopped. An exception from the code passes through.
  bool run(const std::function<void()>& code) {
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

  /// Records that the calling thread works for the code, and so may be using the code's locals.
  void note_thread() {
    if (const pid_t thread = gettid(); thread != thread_) {
      other_threads_.insert(thread);
    }
  }

  /// Stops the code. Returns instead if another thread is still working for the code, or if the
  /// code is already unwinding. After very many such returns, this throws anyway.
  void stop() {
    if (is_alone() && std::uncaught_exceptions() == exceptions_at_start_ &&
        previous_terminate_ == nullptr) {
      previous_terminate_ = std::set_terminate(on_terminate);
      throw Stopped{};
    }
    if (++postponed_stops_ % most_postponed_stops == 0) {
      throw Stopped{};
    }
  }

 private:
  /// What stop() throws. It is not a std::exception, so that most host code does not catch it.
  struct Stopped {
    ~Stopped() {
      if (running_stoppable != nullptr) {
        running_stoppable->end_stop();
      }
    }
  };

  [[noreturn]] static void enter_coroutine() {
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

  [[noreturn]] void leave_coroutine() {
    if (__sanitizer_start_switch_fiber != nullptr) {
      __sanitizer_start_switch_fiber(nullptr, caller_stack_, caller_stack_bytes_);
    }
    emu::FiberContext never_resumed{};
    emu::switch_context(&never_resumed, caller_, 0);
    std::abort();
  }

  /// The C++ runtime calls this when a Stopped exception meets a noexcept function.
  [[noreturn]] static void on_terminate() {
    Stoppable& self = *running_stoppable;
    if (gettid() == self.thread_) {
      self.end_ = End::abandoned;
      self.leave_coroutine();
    }
    self.previous_terminate_();
    std::abort();
  }

  void end_stop() {
    if (gettid() == thread_ && previous_terminate_ != nullptr) {
      std::set_terminate(previous_terminate_);
      previous_terminate_ = nullptr;
    }
  }

  /// Whether the caller is the thread in run(), and no other thread is working for the code.
  bool is_alone() {
    note_thread();
    std::erase_if(other_threads_, [](pid_t thread) { return tgkill(getpid(), thread, 0) != 0; });
    return other_threads_.empty() && (omp_get_level == nullptr || omp_get_level() == 0);
  }

  static inline Stoppable* running_stoppable = nullptr;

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

/// The sink of one call of Harness::observe. It is the Context's current sink while it lives.
class ObserveSink final : public ReportSink {
 public:
  ObserveSink(const ContextLock& lock, HarnessState& state)
      : ReportSink(lock.context, state, Scope::callable),
        watch_(std::in_place, lock.context),
        exit_guard_(std::in_place, *this, "the code in Harness::observe") {
    // What the test did before the observation cannot race with what it observes.
    lock.context.queue.drain();
    lock.context.observe_sink = this;
  }

  ~ObserveSink() override {
    const ContextLock lock;
    lock.context.queue.drain();
    exit_guard_.reset();
    watch_.reset();
    lock.context.observe_sink = nullptr;
  }

  /// Whether the calling thread is inside Harness::observe.
  static bool is_caller_observing() {
    const ContextLock lock;
    const auto* running = static_cast<const ObserveSink*>(lock.context.observe_sink);
    return running != nullptr && running->thread_ == std::this_thread::get_id();
  }

  ReportData run(const std::function<void()>& host_code) {
    bool was_cut_short = true;
    try {
      was_cut_short = !stoppable_.run(host_code);
    } catch (...) {
      const ContextLock lock;
      const bool has_bug = verdict_of(report().findings) == Verdict::bug;
      // Host code often throws when a CUDA call fails. If the report has a bug that can explain the
      // failure, the report is returned and the exception is dropped.
      if (!has_bug || !errors.has_delivered()) {
        if (has_bug) {
          exit_guard_->print("threw an exception");
        }
        throw;
      }
    }
    const ContextLock lock;
    finish(was_cut_short);
    return report();
  }

 private:
  void on_launch() override { stoppable_.note_thread(); }
  void stop_host_code() override { stoppable_.stop(); }

  const std::thread::id thread_ = std::this_thread::get_id();
  Stoppable stoppable_;
  /// These two are optional so that the destructor can end them while it holds the lock.
  std::optional<HostWatch> watch_;
  std::optional<ExitGuard> exit_guard_;
};

}  // namespace
}  // namespace warpdiff::detail::harness

namespace warpdiff {

Report Harness::observe_call(const std::function<void()>& host_code) {
  if (detail::harness::ObserveSink::is_caller_observing()) {
    throw Error("warpdiff: Harness::observe was called from inside Harness::observe");
  }
  // Observations run one at a time, because warpdiff cannot tell which one a thread works for.
  static std::mutex one_at_a_time;
  const std::scoped_lock turn(one_at_a_time);
  Report report([&] {
    detail::harness::ObserveSink sink(detail::harness::ContextLock(), state());
    return sink.run(host_code);
  }());
  detail::harness::publish(report);
  return report;
}

}  // namespace warpdiff
