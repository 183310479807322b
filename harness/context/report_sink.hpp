#pragma once

#include <cstdint>

#include "harness/context/errors.hpp"
#include "harness/context/harness_state.hpp"
#include "harness/context/launch_log.hpp"
#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail::harness {

class Context;

/// Collects the launches and findings of host code into one report. Harness::observe and `warpdiff
/// run` each derive a sink, and the time during which such a sink is current is an observation.
/// The base class serves host code outside any observation, and nobody reads its report.
class ReportSink {
 public:
  ReportSink(Context& context, HarnessState& state);
  ReportSink(const ReportSink&) = delete;
  ReportSink& operator=(const ReportSink&) = delete;
  virtual ~ReportSink() = default;

  /// Whether anyone will read the report.
  [[nodiscard]] virtual bool is_reported() const { return false; }

  /// Adds a finding about host code, unless a suppression allows it.
  void add(Diagnostic finding);
  /// Adds the report of one launch, and returns the launch's index.
  std::size_t add(ReportData launch);

  /// Records that a launch or a call was not run, so memory may lack what it would have written.
  void note_skipped_work() { has_skipped_work_ = true; }
  [[nodiscard]] bool has_skipped_work() const { return has_skipped_work_; }

  /// Called by each thread that is about to run a launch.
  virtual void on_launch() {}
  /// Counts a launch, and returns whether to check it. Past Options::max_launches, this adds a
  /// warning and calls on_launch_cap().
  bool admit_launch(const CallSite& site);
  /// These count the launches and the other calls that fail because of an earlier fault. When there
  /// have been very many, they call stop_host_code().
  void refuse_launch();
  void refuse_call();

  /// Makes the checks that are due when the host code ends. `was_cut_short` means that the code was
  /// stopped, threw an exception or called exit.
  void finish(bool was_cut_short);
  /// The report of all that has happened so far.
  [[nodiscard]] ReportData report() const;

  /// Tells the allocations that were made under this sink from those made under others.
  const std::uint64_t id;
  HarnessState& harness;
  /// Each observation starts with no CUDA error, and leaves none to the code around it.
  ErrorState errors;
  LaunchMemo memo;
  PartialOutputs partial_outputs;

 protected:
  /// May stop the host code. If it returns, further launches run unchecked.
  virtual void on_launch_cap() {}
  /// Stops the host code, or returns if that is not possible now.
  virtual void stop_host_code() {}
  /// Called before and after each launch, and after each finding. `is_news` is true for the first
  /// launch, and for a finding that the report did not have yet.
  virtual void on_change(bool /*is_news*/) {}
  /// False if code that runs after the observation may still free memory and check errors.
  [[nodiscard]] virtual bool sees_whole_program() const { return true; }

 private:
  void add_to(LaunchLog& log, Diagnostic finding) const;
  [[nodiscard]] bool is_left_to_caller(const RaisedError& error) const;

  Context& context_;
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
