// warpdiff-compile: the program through which warpdiff_add_test runs the compile step.

#include <fmt/format.h>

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
    "       warpdiff-compile link SETTINGS IMAGE_SYMBOL OUTPUT_FOLDER PART...\n"
    "Each PART is the WORKING_FOLDER, SETTINGS, OUTPUT_FOLDER and SOURCE that it was compiled "
    "with.\n";
constexpr std::size_t first_input = 4;
constexpr std::size_t words_per_part = 4;

CompileTask task_for(const std::string& settings, const std::string& image_symbol,
                     const std::string& folder, const std::string& source) {
  return {.settings = parse_settings(read_text(settings)),
          .source = source.empty() ? "" : fs::absolute(source),
          .image_symbol = image_symbol,
          .folder = fs::absolute(folder)};
}

/// Runs the step that a valid command line asks for, and returns the warnings.
std::string run_step(const Arguments& words) {
  const bool links = words[0] == "link";
  CompileTask task = task_for(words[1], words[2], words[3], links ? "" : words[first_input]);
  if (!links) {
    task.is_part = words[0] == "part";
    return compile(task);
  }
  std::vector<CompileTask> parts;
  for (std::size_t index = first_input; index < words.size(); index += words_per_part) {
    fs::current_path(words[index]);
    parts.push_back(task_for(words[index + 1], words[2], words[index + 2], words[index + 3]));
  }
  return link_parts(task, parts);
}

}  // namespace
}  // namespace warpdiff::detail::tools

int main(int argc, char** argv) {
  using namespace warpdiff::detail;
  using namespace tools;

  const Arguments words(argv + 1, argv + argc);
  const bool links = words.size() > first_input && words[0] == "link" &&
                     (words.size() - first_input) % words_per_part == 0;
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
