#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include "harness/order/history.hpp"
#include "harness/order/race_report.hpp"

namespace warpdiff::detail::harness {

class Context;
struct Allocation;

/// Finds the races between commands. The host's own accesses are seen by protecting the pages of
/// pinned and managed memory that unfinished commands have touched.
class CommandRaces {
 public:
  explicit CommandRaces(Context& context) : context_(context), report_(context) {}

  /// Checks a command that has just run, and adds it to the history.
  void add(const std::shared_ptr<Issued>& command, std::span<const Touch> touches);
  void add_launch(const std::shared_ptr<Issued>& command, std::shared_ptr<LaunchReplay> replay);
  /// Adds a call to the timeline that findings show.
  void note_call(std::shared_ptr<const Issued> call) { report_.note_call(std::move(call)); }
  /// Records that the host has waited for everything that the clock covers.
  void note_host_wait(const Clock& clock);

  /// A host function that has started may have told the host that its stream has got so far. This
  /// takes that to be so, from now on.
  void note_host_action() { told_ = called_back_; }
  [[nodiscard]] const Clock& told() const { return told_; }

  /// All pages are protected from now until the function's end, since it may use any of them.
  void expect_host_function();
  [[nodiscard]] bool is_host_function(std::thread::id thread) const {
    return host_functions_.contains(thread);
  }
  /// From the start of a host function until its end, the thread's accesses are that command's.
  void start_host_function(std::thread::id thread, const std::shared_ptr<Issued>& command);
  void end_host_function(std::thread::id thread);
  /// Checks an access by host code. `name` says what made it.
  void check_host_access(std::thread::id thread, const Touch& touch, const std::string& name,
                         const CallSite& site);
  /// Whether any further access of the thread to these bytes could race.
  [[nodiscard]] bool may_race(std::thread::id thread, const Touch& bytes) const;

  /// Pages are protected only while something handles the faults.
  void watch_host(bool is_watched);
  /// Protects the chosen pages again, after warpdiff itself has used some.
  void protect_pages();

 private:
  struct Launch {
    std::shared_ptr<Issued> command;
    std::shared_ptr<LaunchReplay> replay;
    bool is_in_history = false;
  };

  /// Adds to the history the launches that were given the memory, and that the clock does not
  /// cover.
  void trace_launches_of(MemoryId memory, const Clock& clock);
  void add_to_history(Launch& launch, const emu::Footprint& footprint);
  void add_to_history(const Touch& touch, const std::shared_ptr<const Issued>& command);
  void check(const Touch& touch, const std::shared_ptr<Issued>& command);
  /// Works out anew which pages to protect.
  void choose_pages();
  void choose_pages_of(const Touch& touch);
  void drop_old_launches();

  Context& context_;
  RaceReport report_;
  History history_;
  /// The latest launches that the host has not waited for, oldest first.
  std::deque<Launch> launches_;
  std::map<std::thread::id, std::shared_ptr<Issued>> host_functions_;
  /// Covers the host functions that have started.
  Clock called_back_;
  Clock told_;
  unsigned expected_functions_ = 0;
  bool is_watched_ = false;
  /// The memories that may have protected pages.
  std::set<MemoryId> guarded_;
};

}  // namespace warpdiff::detail::harness
