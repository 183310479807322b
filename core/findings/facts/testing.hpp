#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/findings/fact.hpp"

// Facts about a test as a whole: its exploration, and the record that merges its reports.

namespace warpdiff::detail::inline core::fact {

/// A GoogleTest expectation failed in the body of an exploration.
struct ExpectationFailed {
  /// What GoogleTest printed.
  std::string text;

  [[nodiscard]] Words words() const;
};

struct TestThrew {
  std::string what;

  [[nodiscard]] Words words() const;
};

/// A given case has a draw or a value that the test does not offer.
struct UnusableDraw {
  std::string name;
  std::string value;
  /// The file of saved cases. Empty where the case came from WARPDIFF_CASE.
  std::string file;
  /// For a saved case: the case that ran in its place.
  std::string replacement;

  [[nodiscard]] Words words() const;
};

/// An exploration checked less than it was asked to: `done` cases of `wanted`.
struct CasesLeftOut {
  enum class Reason { only_case_is_idle, mostly_idle, out_of_time, no_recording };

  Reason reason{};
  std::uint64_t done = 0;
  std::uint64_t wanted = 0;
  /// The time budget.
  double seconds = 0;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(reason)); }
};

/// What became of the case in which a finding showed.
struct CaseHistory {
  enum class Event {
    first_seen_in,
    shrunk_from,
    shrinking_ran_out_of_time,
    shrinking_needs_gpu,
    did_not_fail_again,
    saved_in,
    not_saved,
  };

  Event event{};
  /// The case, the file or the error that the event is about.
  std::string text;

  [[nodiscard]] Words words() const;
};

/// A test failed or died although its launches were clean.
struct TestDidNotPass {
  bool has_ended = false;

  [[nodiscard]] Words words() const;
};

/// Which of a report's launches a finding is from, for a record that keeps only some of them.
struct LaunchNumber {
  std::size_t launch = 0;
  std::size_t launches = 0;

  [[nodiscard]] Words words() const;
};

/// The command that repeats a finding, where it differs from the command of the whole record.
struct ReplayedBy {
  std::string command;

  [[nodiscard]] Words words() const;
};

/// The GoogleTest test that was running.
struct InTest {
  std::string name;

  [[nodiscard]] Words words() const;
};

/// The processes that had a finding, among those that `warpdiff exec` observed.
struct InProcesses {
  /// Their command lines. The finding is the first one's.
  std::vector<std::string> commands;

  [[nodiscard]] Words words() const;
};

/// The program that the warpdiff command started exited with an error, or was killed.
struct ProgramFailed {
  /// The text from describe_ending().
  std::string ending;

  [[nodiscard]] Words words() const;
};

}  // namespace warpdiff::detail::inline core::fact
