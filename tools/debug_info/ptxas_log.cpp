#include "tools/debug_info/ptxas_log.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>
#include <string_view>

namespace warpdiff::detail {
namespace {

/// The symbol that follows `phrase` in the line.
std::optional<std::string> symbol_after(std::string_view line, std::string_view phrase) {
  const std::size_t start = line.find(phrase);
  if (start == std::string_view::npos) {
    return std::nullopt;
  }
  line.remove_prefix(start + phrase.size());
  return std::string(line.substr(0, line.find_first_of("' \r")));
}

/// The number that comes right before `unit` in the line.
std::optional<std::size_t> number_before(std::string_view line, std::string_view unit) {
  const std::size_t end = line.find(unit);
  if (end == std::string_view::npos) {
    return std::nullopt;
  }
  line = line.substr(0, end);
  line.remove_prefix(line.find_last_not_of("0123456789") + 1);
  std::size_t number = 0;
  const bool parsed = std::from_chars(line.begin(), line.end(), number).ec == std::errc{};
  return parsed ? std::optional(number) : std::nullopt;
}

}  // namespace

ResourceTable parse_ptxas_log(const std::string& log) {
  ResourceTable table;
  // Each points to the symbol whose figures are yet to come, if there is one.
  Resources* entry = nullptr;
  Resources* function = nullptr;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const auto frame = number_before(line, " bytes stack frame");
    const auto registers = number_before(line, " registers");
    if (const auto entry_name = symbol_after(line, "Compiling entry function '")) {
      entry = &table[*entry_name];
    } else if (const auto function_name = symbol_after(line, "Function properties for ")) {
      function = &table[*function_name];
    } else if (frame && function != nullptr) {
      // A function is assembled anew for each entry that calls it.
      function->frame_bytes = std::max(function->frame_bytes, *frame);
      function = nullptr;
    } else if (registers && entry != nullptr && line.find(": Used ") != std::string::npos) {
      entry->registers = static_cast<int>(*registers);
      entry->static_shared_bytes = number_before(line, " bytes smem").value_or(0);
      entry = nullptr;
    }
  }
  return table;
}

}  // namespace warpdiff::detail
