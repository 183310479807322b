#include "harness/report/suppressions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/os/files.hpp"
#include "harness/report/escaping.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The exception for a malformed rule. Callers turn it into an Error that says where the rule is.
using BadRule = std::invalid_argument;

constexpr std::string_view rule_form = "a rule is KIND [memory=NAME] [at=FILE[:LINE]]";

/// The UTF-8 characters that editors and web pages put in place of plain ASCII.
constexpr auto plain_forms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"\ufeff", ""},    // Byte order mark.
    {"\u200b", ""},    // Zero-width space.
    {"\u00a0", " "},   // No-break space.
    {"\u2018", "'"},   // Curly quotes.
    {"\u2019", "'"},   //
    {"\u201c", "\""},  //
    {"\u201d", "\""},  //
});

std::vector<std::string> read_lines(const std::filesystem::path& path) try {
  std::string text = read_text(path);
  if (text.find('\0') != std::string::npos) {
    throw Error(path.string() + " holds NUL bytes, as UTF-16 does; save it as UTF-8");
  }
  for (const auto& [from, to] : plain_forms) {
    text = replaced(text, from, to);
  }
  return split_lines(text);
} catch (const Error& error) {
  throw Error(fmt::format("warpdiff: the suppressions file: {}", error.what()));
}

/// Splits at blanks that are outside quotes, and stops at a word that starts with #.
std::vector<std::string> words_of(std::string_view line) {
  constexpr std::string_view blanks = " \t\f\v";
  std::vector<std::string> words;
  std::size_t at = line.find_first_not_of(blanks);
  while (at < line.size() && line[at] != '#') {
    std::string& word = words.emplace_back();
    for (; at < line.size() && blanks.find(line[at]) == std::string_view::npos; ++at) {
      if (line[at] != '"' && line[at] != '\'') {
        word += line[at];
        continue;
      }
      const std::size_t closing = line.find(line[at], at + 1);
      if (closing == std::string_view::npos) {
        throw BadRule(fmt::format("a quote ({}) is not closed", line[at]));
      }
      word += line.substr(at + 1, closing - at - 1);
      at = closing;
    }
    at = line.find_first_not_of(blanks, at);
  }
  return words;
}

std::string why_not_suppressible(Kind kind) {
  return fmt::format(
      "{} cannot be suppressed: it means that something was not checked, and that is never clean",
      to_string(kind));
}

std::optional<Kind> parse_kind(const std::string& word) {
  if (word == "*") {
    return std::nullopt;
  }
  const std::optional<Kind> kind = kind_named(word);
  if (!kind) {
    throw BadRule(fmt::format("\"{}\" is not a kind of finding, such as data-race, nor *; {}", word,
                              rule_form));
  }
  if (is_inconclusive(*kind)) {
    throw BadRule(why_not_suppressible(*kind));
  }
  return kind;
}

void set_place(Suppression& suppression, const std::string& place) {
  // A folder's name may hold a colon.
  const std::size_t last_slash = place.rfind('/');
  const std::size_t colon = place.find(':', last_slash == std::string::npos ? 0 : last_slash);
  suppression.file = place.substr(0, colon);
  bool is_valid = !suppression.file.empty() && !suppression.file.ends_with('/');
  if (colon != std::string::npos) {
    const char* end = place.data() + place.size();
    const auto parsed = std::from_chars(place.data() + colon + 1, end, suppression.line);
    is_valid = is_valid && parsed.ec == std::errc{} && parsed.ptr == end && suppression.line >= 1;
  }
  if (!is_valid) {
    throw BadRule(fmt::format(
        "\"{}\" is not a place: write FILE or FILE:LINE, with lines counted from 1", place));
  }
}

void add_condition(Suppression& suppression, const std::string& word) {
  const std::size_t equals = word.find('=');
  const std::string key = word.substr(0, equals);
  if (equals == std::string::npos || (key != "memory" && key != "at")) {
    throw BadRule(fmt::format("unexpected \"{}\"; {}", word, rule_form));
  }
  const std::string value = word.substr(equals + 1);
  if (value.empty()) {
    throw BadRule(fmt::format("{}= has no value", key));
  }
  if (!(key == "memory" ? suppression.memory : suppression.file).empty()) {
    throw BadRule(fmt::format("{}= is given twice; write one rule for each", key));
  }
  if (key == "memory") {
    suppression.memory = value;
  } else {
    set_place(suppression, value);
  }
}

Suppression parse_rule(const std::vector<std::string>& words) {
  Suppression suppression{.kind = parse_kind(words.front())};
  for (std::size_t index = 1; index < words.size(); ++index) {
    add_condition(suppression, words[index]);
  }
  if (suppression == Suppression{}) {
    throw BadRule("* alone would suppress every finding; add memory= or at=");
  }
  return suppression;
}

bool is_at(const Suppression& suppression, const SourcePlace& place) {
  if (suppression.line != 0 && suppression.line != place.line) {
    return false;
  }
  const std::string tail = std::filesystem::path(suppression.file).lexically_normal();
  const std::string path = std::filesystem::path(place.file).lexically_normal();
  return path == tail || path.ends_with('/' + tail);
}

}  // namespace

void require_suppressible(Kind kind) {
  if (is_inconclusive(kind)) {
    throw Error("warpdiff: " + why_not_suppressible(kind));
  }
}

Suppression suppression_at(Kind kind, const std::string& place) {
  require_suppressible(kind);
  Suppression suppression{.kind = kind};
  try {
    set_place(suppression, place);
  } catch (const BadRule& problem) {
    throw Error(fmt::format("warpdiff: Harness::allow: {}", problem.what()));
  }
  return suppression;
}

std::vector<Suppression> read_suppressions(const std::filesystem::path& path) {
  std::vector<Suppression> suppressions;
  int number = 0;
  for (const std::string& line : read_lines(path)) {
    ++number;
    try {
      const std::vector<std::string> words = words_of(line);
      if (!words.empty()) {
        suppressions.push_back(parse_rule(words));
      }
    } catch (const BadRule& problem) {
      throw Error(fmt::format("warpdiff: {}:{}: {}", path.string(), number, problem.what()));
    }
  }
  return suppressions;
}

void add_rules_by_name(std::vector<Suppression>& rules, const std::string& line,
                       const std::string& name) {
  for (std::size_t index = rules.size(); index-- > 0;) {
    if (!line.empty() && line != name && rules[index].memory == line) {
      rules.push_back(Suppression(rules[index]));
      rules.back().memory = name;
    }
  }
}

bool matches(const Suppression& suppression, const Diagnostic& finding) {
  if (is_inconclusive(finding.kind) || (suppression.kind && suppression.kind != finding.kind)) {
    return false;
  }
  const auto in_memory = [&](const Access& access) { return access.memory == suppression.memory; };
  const auto is_the_place = [&](const SourcePlace& place) { return is_at(suppression, place); };
  const auto at_place = [&](const Access& access) {
    return is_the_place(access.place) || std::ranges::any_of(access.callers, is_the_place);
  };
  return (suppression.memory.empty() || suppression.memory == finding.memory ||
          std::ranges::any_of(finding.accesses, in_memory)) &&
         (suppression.file.empty() || std::ranges::any_of(finding.accesses, at_place));
}

}  // namespace warpdiff::detail::harness
