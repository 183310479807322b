#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <ostream>
#include <string>

#include "core/os/files.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail::tools {

/// Where a file of the build tree is now. The bundle has it at the same place relative to this
/// program.
inline std::filesystem::path built(const std::filesystem::path& path) {
  const std::filesystem::path here = std::filesystem::canonical("/proc/self/exe").parent_path();
  return (here / path.lexically_relative(OWN_FOLDER)).lexically_normal();
}

/// How a command ended, and what it printed on both its streams.
struct Ended {
  int status = 0;
  std::string output;
};

inline void PrintTo(const Ended& ended, std::ostream* stream) {
  *stream << "exit status " << ended.status << " after:\n" << ended.output;
}

/// Matches a command that ended so, and printed all of the texts.
template <class... Texts>
testing::Matcher<Ended> ends_with(int status, const Texts&... texts) {
  return testing::AllOf(testing::Field(&Ended::status, status),
                        testing::Field(&Ended::output, testing::HasSubstr(texts))...);
}

/// The words may start with NAME=VALUE, as in a shell.
inline Ended execute(const Arguments& words, const std::filesystem::path& folder) {
  const std::string output = run_tool(
      join({{"sh", "-c", R"(env "$@" </dev/null; printf '\n%d' $?)", "sh"}, words}), folder);
  const std::size_t last_line = output.rfind('\n');
  return {std::stoi(output.substr(last_line + 1)), output.substr(0, last_line)};
}

}  // namespace warpdiff::detail::tools
