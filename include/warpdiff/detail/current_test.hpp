#pragma once

#include <string>

#include <warpdiff/report.hpp>

// How <warpdiff/gtest.hpp> tells the library, which does not link GoogleTest, what test is running.

namespace warpdiff::detail {

void begin_test(const std::string& name, const std::string& file, int line);
void end_test(bool failed);

/// The report's text, ending in the command that repeats the running test. It is in colour if the
/// standard output is a terminal and `only_printed` says that the text goes to no XML file.
std::string failure_text(const Report& report, bool only_printed);

}  // namespace warpdiff::detail
