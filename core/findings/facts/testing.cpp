#include "core/findings/facts/testing.hpp"

#include <fmt/format.h>

#include "core/os/files.hpp"

namespace warpdiff::detail::inline core::fact {

Words ExpectationFailed::words() const {
  return {"an expectation in the test failed", split_lines(text)};
}

Words TestThrew::words() const {
  return {"the test threw an exception: " + what};
}

Words UnusableDraw::words() const {
  const std::string problem = fmt::format("has {}={}, which this test cannot draw", name, value);
  if (file.empty()) {
    return {
        "WARPDIFF_CASE " + problem, {}, "copy the whole replay line, which also picks the test"};
  }
  return {.message = fmt::format("a case in {} {}; it ran as \"{}\"", file, problem, replacement),
          .help = "mend the line, or delete it"};
}

Words CasesLeftOut::words() const {
  switch (reason) {
    case Reason::only_case_is_idle:
      return {"the case launched no kernel"};
    case Reason::mostly_idle:
      return {.message = fmt::format("only {} of {} cases launched a kernel", done, wanted),
              .help = "narrow the ranges, so that fewer cases return early"};
    case Reason::out_of_time:
      return {.message = fmt::format("the budget of {} s was spent after {} of {} cases", seconds,
                                     done, wanted),
              .help = "raise WARPDIFF_EXPLORE_SECONDS"};
    case Reason::no_recording:
      break;
  }
  return {.message = fmt::format("{} of {} cases have no recording, and ran on the emulator alone",
                                 wanted - done, wanted),
          .help = "run with a GPU to compare them all"};
}

Words CaseHistory::words() const {
  switch (event) {
    case Event::first_seen_in:
      return {"first in the case " + text};
    case Event::shrunk_from:
      return {"shrunk from " + text};
    case Event::shrinking_ran_out_of_time:
      return {"time ran out while the case was shrunk, so a smaller one may fail too"};
    case Event::shrinking_needs_gpu:
      return {"the case fails only against its recording; shrinking it takes a GPU"};
    case Event::did_not_fail_again:
      return {"the case did not fail when it was run once more"};
    case Event::saved_in:
      return {fmt::format("the case is saved in {}, and is tried first from now on", text)};
    case Event::not_saved:
      break;
  }
  return {"the case was not saved: " + text};
}

Words TestDidNotPass::words() const {
  return {.message = has_ended ? "the test failed, though not for a finding of warpdiff's"
                               : "the test did not end: its process died, or is still running",
          .help = "see the test's own output"};
}

Words LaunchNumber::words() const {
  return {fmt::format("in launch {} of {}", launch + 1, launches)};
}

Words ReplayedBy::words() const {
  return {"replay: " + command};
}

Words InTest::words() const {
  return {"in the test " + name};
}

Words InProcesses::words() const {
  constexpr std::size_t most_named = 4;
  Words words{fmt::format("in the process `{}`", commands.front())};
  for (std::size_t index = 1; index < std::min(commands.size(), most_named); ++index) {
    words.details.push_back(fmt::format("also in `{}`", commands[index]));
  }
  if (commands.size() > most_named) {
    words.details.push_back(fmt::format("and in {} more", commands.size() - most_named));
  }
  return words;
}

Words ProgramFailed::words() const {
  return {"the program " + ending};
}

}  // namespace warpdiff::detail::inline core::fact
