#pragma once

#include <cstdint>

#include "core/findings/diagnostic.hpp"

#include "core/findings/report_data.hpp"
#include "harness/context/call_site.hpp"
#include "harness/context/device_turn.hpp"
#include "harness/context/harness_state.hpp"
#include "harness/cudart/errors.hpp"
#include "harness/cudart/launch_log.hpp"
#include "harness/cudart/partial_outputs.hpp"
#include "harness/pipeline/launch_memo.hpp"

namespace warpdiff::detail {

/// The launches and runtime calls that make one report. As it is, it stands for host code that
/// nobody observes; Harness::observe and whole programs each derive their own. Hold device_turn().
class Observation {
 public:
  explicit Observation(HarnessState& state);
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;
  virtual ~Observation();

  [[nodiscard]] HarnessState& state() const { return state_; }
  Errors& errors() { return errors_; }
  LaunchMemo& memo() { return memo_; }
  PartialOutputs& partial_outputs() { return partial_outputs_; }
  /// Whether anyone will read its findings.
  [[nodiscard]] virtual bool is_reported() const { return false; }

  /// Adds a finding about host code, unless it is allowed.
  void add(Diagnostic finding);
  /// Adds the report of one launch, and gives the launch's index.
  std::size_t add(ReportData launch);

  /// Something was not run, so memory may lack what it would have written.
  void leave_gap() { has_gaps_ = true; }
  [[nodiscard]] bool has_gaps() const { return has_gaps_; }

  /// Whether a launch may still be checked. Past Options::max_launches, it says so in the report
  /// and calls reach_cap().
  bool admit_launch(const CallSite& site);
  /// For a launch that came after a fault, and was not run. After many, it calls give_up().
  void refuse_launch();
  /// The same for any other call, of which it takes far more.
  void refuse_call();

  /// The host code has ended. `was_cut_short` is by an exception or by exit.
  void finish(bool was_cut_short);
  /// What was found so far.
  [[nodiscard]] ReportData report() const;

 protected:
  /// May leave the host code. If it returns, further launches run unchecked.
  virtual void reach_cap() {}
  /// Leaves the host code, if that can be done.
  virtual void give_up() {}
  /// Whether the code that should have looked at an error has all been seen.
  [[nodiscard]] virtual bool was_to_be_checked(const Failure& /*failure*/) const { return true; }
  /// For memory that the host code leaves allocated.
  [[nodiscard]] virtual Severity leak_severity() const { return Severity::warning; }
  /// Called around each launch and after each finding. News is the first launch, or a new finding.
  virtual void on_change(bool /*is_news*/) {}

 private:
  void add_to(LaunchLog& log, Diagnostic finding) const;

  HarnessState& state_;
  Errors errors_;
  LaunchLog log_;
  LaunchMemo memo_;
  PartialOutputs partial_outputs_;
  std::uint64_t admitted_ = 0;
  std::uint64_t refused_ = 0;
  std::uint64_t refused_calls_ = 0;
  bool has_gaps_ = false;
};

/// That of Harness::observe while it runs, else the process's own.
Observation& current_observation();
/// Null gives the process's own back.
void set_current_observation(Observation* observation);

/// A finding's place in host code.
Access call_at(const CallSite& site);

}  // namespace warpdiff::detail
