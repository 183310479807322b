#include "core/ptx/source_lines.hpp"

#include <algorithm>

namespace warpdiff::detail::inline core::ptx {
namespace {

/// A function that is inlined into itself would make the chain grow without bound.
constexpr std::size_t deepest_inlining = 64;

/// The file number, line and column that follow `.loc` or `inlined_at`.
std::array<std::size_t, 3> position_after(Tokens tokens) {
  if (tokens.size() < 4) {
    throw_syntax_error(tokens.front().line, "a place needs a file, a line and a column");
  }
  return {integer_value(tokens[1]), integer_value(tokens[2]), integer_value(tokens[3])};
}

}  // namespace

std::string unescaped_path(std::string_view text) {
  constexpr std::size_t octal_digits = 3;
  std::string path;
  while (!text.empty()) {
    const bool is_escape = text.size() > 1 && text.front() == '\\';
    text.remove_prefix(is_escape ? 1 : 0);
    const std::string digits(text.substr(0, octal_digits));
    const bool is_octal = is_escape && digits.size() == octal_digits &&
                          digits.find_first_not_of("01234567") == std::string::npos;
    path += is_octal ? static_cast<char>(std::stoi(digits, nullptr, 8)) : text.front();
    text.remove_prefix(is_octal ? octal_digits : 1);
  }
  return path;
}

void LineTracker::read(Tokens directive) {
  const SourceLocation* caller = nullptr;
  const auto keyword = std::ranges::find(directive, "inlined_at", &Token::text);
  if (keyword != directive.end()) {
    const Position call = position_after({keyword, directive.end()});
    const auto known = latest_.find(call);
    caller = known != latest_.end() ? known->second : add(call, {}, nullptr);
  }
  const auto name = std::ranges::find(directive, "function_name", &Token::text);
  const Position position = position_after(directive);
  location_ =
      add(position, directive.end() - name > 1 ? module_.debug_string(name[1].text) : "", caller);
  latest_[position] = location_;
}

const SourceLocation* LineTracker::add(const Position& position, std::string_view function,
                                       const SourceLocation* caller) {
  const auto [file, line, column] = position;
  const auto path = module_.files().find(file);
  // Line 0 marks an instruction that the optimiser made from several lines.
  if (path == module_.files().end() || line == 0) {
    return caller;
  }
  return &*locations_
               .insert({path->second, static_cast<int>(line), static_cast<int>(column), function,
                        caller})
               .first;
}

std::vector<SourceLine> LineTracker::lines() const {
  std::vector<SourceLine> lines;
  for (const SourceLocation* location : call_chain(location_)) {
    lines.push_back({unescaped_path(location->file), location->line});
  }
  return lines;
}

std::vector<const SourceLocation*> call_chain(const SourceLocation* innermost) {
  std::vector<const SourceLocation*> chain;
  for (; innermost != nullptr && chain.size() < deepest_inlining; innermost = innermost->caller) {
    chain.push_back(innermost);
  }
  return chain;
}

}  // namespace warpdiff::detail::inline core::ptx
