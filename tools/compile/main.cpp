// warpdiff-compile: the compile step that warpdiff_add_test runs for each .cu file.

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <optional>

#include "core/os/files.hpp"
#include "tools/compile/compile.hpp"

namespace warpdiff::detail {
namespace {

constexpr const char* usage =
    "usage: warpdiff-compile whole|part SETTINGS IMAGE_SYMBOL OUTPUT_FOLDER SOURCE\n"
    "       warpdiff-compile link SETTINGS IMAGE_SYMBOL OUTPUT_FOLDER PART_FOLDER...\n";

struct Command {
  std::string step;
  std::filesystem::path settings;
  std::string image_symbol;
  std::filesystem::path folder;
  std::vector<std::filesystem::path> inputs;
};

std::optional<Command> parse_command(const Arguments& arguments) {
  constexpr std::size_t first_input = 4;
  if (arguments.size() <= first_input) {
    return std::nullopt;
  }
  Command command{arguments[0],
                  arguments[1],
                  arguments[2],
                  arguments[3],
                  {arguments.begin() + first_input, arguments.end()}};
  const bool compiles = command.step == "whole" || command.step == "part";
  if (command.step != "link" && !(compiles && command.inputs.size() == 1)) {
    return std::nullopt;
  }
  return command;
}

std::string run_step(Command command) {
  for (std::filesystem::path& input : command.inputs) {
    input = std::filesystem::absolute(input);
  }
  Task task{.settings = parse_settings(read_text(command.settings)),
            .image_symbol = command.image_symbol,
            .folder = std::filesystem::absolute(command.folder)};
  if (command.step == "link") {
    return link_parts(task, command.inputs);
  }
  task.source = command.inputs.front();
  return command.step == "part" ? compile_part(task) : compile(task);
}

}  // namespace
}  // namespace warpdiff::detail

int main(int argc, char** argv) {
  using namespace warpdiff::detail;

  const std::optional<Command> command = parse_command({argv + 1, argv + argc});
  if (!command) {
    std::fputs(usage, stderr);
    return EXIT_FAILURE;
  }
  try {
    fmt::print(stderr, "{}", run_step(*command));
    return EXIT_SUCCESS;
  } catch (const ToolFailure& failure) {
    const std::string subject =
        command->step == "link" ? "linking device code" : command->inputs.front().string();
    fmt::print(stderr, "{}warpdiff-compile: error: {}: {}\n", failure.output(), subject,
               failure.what());
  } catch (const std::exception& error) {
    fmt::print(stderr, "warpdiff-compile: error: {}\n", error.what());
  }
  return EXIT_FAILURE;
}
