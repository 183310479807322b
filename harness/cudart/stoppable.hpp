#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <set>

namespace warpdiff::detail {

/// Runs host code so that a call which it makes can end it. There is one at a time.
class Stoppable {
 public:
  Stoppable();

  /// False if the code was stopped.
  bool run(const std::function<void()>& code);

  /// The calling thread is the code's, and may use the stack of the one that is in run().
  void note_thread();
  /// Throws, to unwind the code. Where C++ lets no exception by, the remaining frames are dropped.
  /// While other threads may be using them it returns instead, but not for ever.
  void stop();

 private:
  /// Whether this is the thread in run(), with no other at work for the code.
  bool is_alone();

  pid_t thread_;
  int exceptions_;
  std::set<pid_t> other_threads_;
  std::uint64_t stops_put_off_ = 0;
};

}  // namespace warpdiff::detail
