#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <optional>
#include <thread>

#include "harness/context/commands.hpp"
#include "harness/order/history.hpp"
#include "harness/order/streams.hpp"

namespace warpdiff::detail::harness {

class Context;

/// Runs commands. Most run at once, in the order of the calls, which is one of the orders that
/// streams and events allow. Two kinds can stay unfinished: a host function that blocks, and a
/// launch that waits for a flag which nobody has set yet. What is ordered after those is held back.
class Queue {
 public:
  explicit Queue(Context& context) : context_(context) {}

  /// `is_async` is false for the form of a call that takes no stream. The command also waits for
  /// `after`. Returns the status that CUDA would give at once.
  cudaError_t submit(const RuntimeCall& call, const Command& command, Stream& stream, bool is_async,
                     const Clock& after = {});
  /// Adds a command that does no work, and returns its clock.
  Clock mark(const RuntimeCall& call, Stream& stream, const Clock& after = {});
  /// Makes the host wait for the commands that the clock covers.
  void wait(const RuntimeCall& call, Clock awaited);
  /// Returns whether those commands have ended. If so, that counts as a wait.
  bool query(const RuntimeCall& call, const Clock& clock);
  /// Ends every command, at the end of the host code. Gives up on a host function that hangs.
  void drain();

  /// Call this before the host gives a command, or touches memory that commands can use.
  void before_host_acts();
  [[nodiscard]] bool has_unfinished() const { return !unfinished_.empty(); }
  static bool is_in_host_function();

 private:
  struct Unfinished {
    enum class State { held_back, running, stuck };

    std::shared_ptr<Issued> issued;
    Command command;
    State state{};
  };
  /// Whether a launch that waits for ever may be tried again, and if not, whether it is to blame.
  using Patience = LaunchRequest::Patience;

  std::shared_ptr<Issued> issue(const RuntimeCall& call, const Command& command, Stream& stream,
                                const Clock& after);
  cudaError_t run(const RuntimeCall& call, const Command& command,
                  const std::shared_ptr<Issued>& issued, Patience patience);
  void run_host_function(const HostFunctionCommand& function,
                         const std::shared_ptr<Issued>& issued);
  void let_host_function_run();
  void run_again(std::list<Unfinished>::iterator unfinished, Patience patience);
  void run_held_back();
  void retry_stuck();
  void retry_later(const std::shared_ptr<Issued>& issued);
  /// Whether the clock covers an unfinished command, other than `self`.
  [[nodiscard]] bool is_blocked(const Clock& clock, const Issued* self = nullptr) const;
  void finish(const Clock& clock, std::optional<std::chrono::seconds> most = std::nullopt);

  Context& context_;
  /// In the order of the calls.
  std::list<Unfinished> unfinished_;
  /// The latest host function, until something has urged it to start.
  std::shared_ptr<Issued> not_started_;
  std::condition_variable_any has_changed_;
  std::optional<std::thread::id> first_caller_;
  bool has_several_callers_ = false;
};

}  // namespace warpdiff::detail::harness
