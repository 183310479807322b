// warpdiff-compile: the program through which warpdiff_add_test runs the compile step.

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "core/os/files.hpp"
#include "tools/compile/compile.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

constexpr const char* usage =
    "usage: warpdiff-compile whole|part SETTINGS IMAGE_SYMBOL OUTPUT_FOLDER SOURCE\n"
    "       warpdiff-compile link SETTINGS IMAGE_SYMBOL OUTPUT_FOLDER PART_FOLDER...\n";
constexpr std::size_t first_input = 4;

/// Runs the step that a valid command line asks for, and returns the warnings.
std::string run_step(const Arguments& words) {
  std::vector<fs::path> inputs(words.begin() + first_input, words.end());
  for (fs::path& input : inputs) {
    input = fs::absolute(input);
  }
  CompileTask task{.settings = parse_settings(read_text(words[1])),
                   .is_part = words[0] == "part",
                   .image_symbol = words[2],
                   .folder = fs::absolute(words[3])};
  if (words[0] == "link") {
    return link_parts(task, inputs);
  }
  task.source = inputs.front();
  return compile(task);
}

}  // namespace
}  // namespace warpdiff::detail::tools

int main(int argc, char** argv) {
  using namespace warpdiff::detail;
  using namespace tools;

  const Arguments words(argv + 1, argv + argc);
  const bool links = words.size() > first_input && words[0] == "link";
  const bool compiles =
      words.size() == first_input + 1 && (words[0] == "whole" || words[0] == "part");
  if (!links && !compiles) {
    std::fputs(usage, stderr);
    return EXIT_FAILURE;
  }
  try {
    fmt::print(stderr, "{}", run_step(words));
    return EXIT_SUCCESS;
  } catch (const ToolFailure& failure) {
    fmt::print(stderr, "{}warpdiff-compile: error: {}: {}\n", failure.output(),
               links ? "linking device code" : words[first_input], failure.what());
  } catch (const std::exception& error) {
    fmt::print(stderr, "warpdiff-compile: error: {}\n", error.what());
  }
  return EXIT_FAILURE;
}
