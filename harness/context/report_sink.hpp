#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/findings/report_data.hpp"
#include "harness/context/budget.hpp"
#include "harness/context/errors.hpp"
#include "harness/context/memory/snapshot.hpp"
#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail::harness {

/// Merges the findings of many launches and calls into one report. A finding that recurs is kept
/// once and counted, so the report stays small however long the program runs.
class LaunchLog {
 public:
  explicit LaunchLog(ReportData blank) : report_(std::move(blank)) {}

  /// Adds the report of one launch. Gives its index, or Finding::no_launch if it is not listed.
  std::size_t add(ReportData launch);
  /// Adds a finding about host code.
  void add(Diagnostic finding);
  void count_library_call() { ++report_.library_calls; }
  void count_suppressed() { ++report_.suppressed; }

  [[nodiscard]] std::size_t launch_count() const { return report_.launch_count(); }
  [[nodiscard]] std::size_t finding_count() const { return report_.findings.size(); }
  [[nodiscard]] ReportData report() const;

 private:
  /// A finding's key, and how many earlier findings of the same launch had that key.
  using GroupKey = std::pair<FindingKey, int>;

  struct Group {
    /// An index into the report's findings.
    std::size_t index = 0;
    /// The two launches are counted among all, listed or not.
    std::size_t first_launch = 0;
    std::uint64_t repeats = 0;
    std::size_t last_launch = 0;
  };

  void add_to_group(const GroupKey& key, Diagnostic finding, std::size_t launch);

  ReportData report_;
  /// For each launch that is listed past most_listed_launches, its number among all.
  std::vector<std::size_t> late_numbers_;
  std::map<GroupKey, Group> groups_;
  std::uint64_t launches_without_gpu_ = 0;
  /// Why the first launch without a GPU had none.
  std::string absence_;
};

/// Tracks the buffers that a launch left partly unwritten. Host code may fill an output with
/// several launches, so the warning about such a buffer is withdrawn if the rest is written later.
class PartialOutputs {
 public:
  /// Call this after every launch.
  void track(const AppliedLaunch& launch);
  /// Removes the warnings about buffers that have been filled since.
  void withdraw_filled(std::vector<Diagnostic>& findings, const AllocationTable& allocations) const;

 private:
  struct Output {
    std::string name;
    Address address = 0;
    Layout element;
    /// The buffer's `defined` flags after its last launch, for use once the buffer is freed.
    Contents defined;
  };

  /// The key is Allocation::serial.
  std::map<std::uint64_t, Output> outputs_;
};

class Context;
struct HarnessState;

/// Collects the launches and findings of host code into one report. Harness::observe, a
/// GoogleTest test and a whole program each derive a sink, and the time during which such a sink is
/// current is an observation. The base class serves host code outside any observation, and nobody
/// reads its report.
class ReportSink {
 public:
  /// The host code that is observed. After a `callable`, its caller may still free memory and check
  /// errors. A `program` has no such caller.
  enum class Scope { none, callable, program };

  ReportSink(Context& context, HarnessState& state, Scope scope = Scope::none);
  ReportSink(const ReportSink&) = delete;
  ReportSink& operator=(const ReportSink&) = delete;
  virtual ~ReportSink() = default;

  /// Whether anyone will read the report.
  [[nodiscard]] bool is_reported() const { return scope_ != Scope::none; }

  [[nodiscard]] bool is_of_program() const { return scope_ == Scope::program; }

  /// Whether a launch would be checked. A sink may start its observation here.
  virtual bool accepts_launches() { return is_reported(); }

  /// Adds a finding about host code, and returns true, unless a suppression allows it.
  bool add(Diagnostic finding);
  /// Adds the report of one launch, and returns what LaunchLog::add does.
  std::size_t add(ReportData launch);

  void count_library_call() { log_.count_library_call(); }

  /// Records that a launch or a call was not run, so memory may lack what it would have written.
  void note_skipped_work() { has_skipped_work_ = true; }
  [[nodiscard]] bool has_skipped_work() const { return has_skipped_work_; }

  /// Called at the start of each call of the runtime API.
  virtual void on_call() {}
  /// Called before each launch, on the launching thread.
  virtual void on_launch() {}
  /// Counts a launch, and returns whether to check it. Past Options::max_launches, this adds a
  /// warning and tries to stop a callable. A whole program goes on unchecked.
  bool admit_launch(const CallSite& site);
  /// These two count the launches and the other calls that fail because of a kernel's earlier
  /// fault. After very many such failures, they stop the host code.
  void refuse_launch();
  void refuse_call();

  /// Makes the checks that are due when the host code ends. `was_cut_short` means that the code was
  /// stopped, threw an exception or called exit.
  void finish(bool was_cut_short);
  /// The report of all that has happened so far.
  [[nodiscard]] ReportData report() const;

  /// Heap records this with each allocation, so that a sink reports only its own leaks.
  const std::uint64_t id;
  HarnessState& harness;
  /// Each observation starts with no CUDA error, and leaves none to the code around it.
  ErrorState errors;
  LaunchMemo memo;
  /// Only a whole program may have one.
  std::optional<Budget> budget;
  PartialOutputs partial_outputs;
  /// The races between commands so far, for RaceReport.
  std::map<std::pair<std::string, bool>, Diagnostic> command_races;
  /// Host code has been given values that a library call which was left out should have computed.
  bool has_unknown_host_values = false;
  /// The libraries of which a call has been left out.
  std::set<std::string> skipped_libraries;

 protected:
  void start_observing(Scope scope) { scope_ = scope; }
  /// Called for each finding before it is added.
  virtual void annotate(Diagnostic& /*finding*/) const {}
  /// Stops the host code, or returns if that is not possible now.
  virtual void stop_host_code() {}
  /// Called before and after a checked launch, and after each finding. `is_news` is true for the
  /// first launch, and for a finding that the report did not have yet.
  virtual void on_change(bool /*is_news*/) {}

 private:
  bool add_to(LaunchLog& log, Diagnostic finding) const;

  Context& context_;
  Scope scope_;
  LaunchLog log_;
  std::uint64_t admitted_launches_ = 0;
  std::uint64_t refused_launches_ = 0;
  std::uint64_t refused_calls_ = 0;
  bool has_skipped_work_ = false;
};

/// The access that places a finding at a line of host code.
Access call_at(const CallSite& site);
/// An access by host code to the element of a buffer that holds `address`.
Access call_at(const CallSite& site, const Allocation& buffer, Address address);

/// A finding that says which part of the host code's work was not checked.
Diagnostic not_checked(Severity severity, const fact::NotChecked& what);

}  // namespace warpdiff::detail::harness
