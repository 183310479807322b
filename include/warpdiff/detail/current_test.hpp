#pragma once

#include <string>

// How gtest_listener.hpp tells the library, which does not link GoogleTest, what test is running.

namespace warpdiff {
class Report;
}  // namespace warpdiff

namespace warpdiff::detail {

void begin_test(const std::string& name, const std::string& file, int line);
void end_test(bool failed);

/// From now on, a launch outside a Harness is checked, and does not throw.
void check_test_launches();
/// Ends the checks of those launches that were made since the last call. Returns the failure_text()
/// of their report, or an empty string if they are clean or there were none.
std::string judge_test_launches(bool only_printed);

/// The report's text, ending in the command that repeats the running test. It is in colour if the
/// standard output is a terminal and `only_printed` says that the text goes to no XML file.
std::string failure_text(const Report& report, bool only_printed);

}  // namespace warpdiff::detail
