#include "tools/debug_info/demangled_names.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

namespace warpdiff::detail {
namespace {

constexpr std::size_t none = std::string_view::npos;

struct Respelling {
  std::string_view from;
  std::string_view to;
};

/// The respellings are applied in this order, and only to whole words.
constexpr auto respellings = std::to_array<Respelling>({
    {"(anonymous namespace)::", ""},
    {"__cxx11::", ""},
    {"long long unsigned int", "unsigned long long"},
    {"long unsigned int", "unsigned long"},
    {"short unsigned int", "unsigned short"},
    {"__int128 unsigned", "unsigned __int128"},
    {"long int", "long"},
    {"short int", "short"},
    {" >", ">"},
});

bool is_identifier_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

bool splits_word(std::string_view text, std::size_t position) {
  return position > 0 && position < text.size() && is_identifier_character(text[position - 1]) &&
         is_identifier_character(text[position]);
}

void respell(std::string& name, const Respelling& respelling) {
  std::size_t start = name.find(respelling.from);
  while (start != none) {
    if (splits_word(name, start) || splits_word(name, start + respelling.from.size())) {
      ++start;
    } else {
      name.replace(start, respelling.from.size(), respelling.to);
      start += respelling.to.size();
    }
    start = name.find(respelling.from, start);
  }
}

void erase_abi_tags(std::string& name) {
  for (std::size_t start = name.find("[abi:"); start != none; start = name.find("[abi:", start)) {
    name.erase(start, name.find(']', start) - start + 1);
  }
}

/// The position of the `)` that closes the `(` at `open`.
std::size_t closing_parenthesis(std::string_view text, std::size_t open) {
  int depth = 0;
  for (std::size_t index = open; index < text.size(); ++index) {
    depth += text[index] == '(' ? 1 : 0;
    if (text[index] == ')' && --depth == 0) {
      return index;
    }
  }
  return none;
}

std::string_view without_last_parentheses(std::string_view text) {
  std::size_t open = text.find('(');
  while (open != none) {
    const std::size_t close = closing_parenthesis(text, open);
    if (close == text.size() - 1) {
      return text.substr(0, open);
    }
    open = text.find('(', close);
  }
  return text;
}

/// The indices of the wanted functions and of the candidates that share one name.
struct NameGroup {
  std::vector<std::size_t> wanted;
  std::vector<std::size_t> candidates;

  [[nodiscard]] bool on_both_sides() const { return !wanted.empty() && !candidates.empty(); }
};

void match_group(const NameGroup& group, std::vector<Match>& matches) {
  const bool unique = group.wanted.size() == 1 && group.candidates.size() == 1;
  for (const std::size_t index : group.wanted) {
    matches[index] = {unique ? Match::Outcome::found : Match::Outcome::ambiguous,
                      group.candidates.front()};
  }
}

void append_indices(std::vector<std::size_t>& indices, const std::vector<std::size_t>& more) {
  indices.insert(indices.end(), more.begin(), more.end());
}

}  // namespace

std::string readable(std::string name) {
  erase_abi_tags(name);
  for (const Respelling& respelling : respellings) {
    respell(name, respelling);
  }
  return name;
}

std::string unqualified(std::string_view variable) {
  const std::string name = readable(std::string(variable));
  return name.substr(name.rfind(':') + 1);
}

std::string without_parameters(std::string_view function) {
  std::string name(without_last_parentheses(function));
  // The address of a function is printed as `&(twice(int))`.
  for (std::size_t start = name.find("&("); start != none; start = name.find("&(", start + 1)) {
    const std::size_t open = start + 1;
    const std::size_t close = closing_parenthesis(name, open);
    if (close != none && name[close - 1] == ')') {
      const std::string inner = without_parameters(name.substr(open + 1, close - open - 1));
      name.replace(open, close + 1 - open, inner);
    }
  }
  return name;
}

bool instantiates(std::string_view function, std::string_view own_template) {
  const std::string name(own_template);
  // A name that is too long to demangle stays mangled, so both forms are tested.
  return function.starts_with("warpdiff::detail::" + name + "<") ||
         function.starts_with("_ZN8warpdiff6detail" + std::to_string(name.size()) + name + "I");
}

bool has_numbered_type(std::string_view function) {
  constexpr std::array<std::string_view, 3> markers{"{lambda", "{unnamed type#", "._anon_"};
  return std::ranges::any_of(
      markers, [&](std::string_view marker) { return function.find(marker) != none; });
}

std::vector<Match> match_functions(const std::vector<std::string>& wanted,
                                   const std::vector<std::string>& candidates) {
  std::map<std::string, NameGroup> by_name;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    by_name[wanted[index]].wanted.push_back(index);
  }
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    by_name[candidates[index]].candidates.push_back(index);
  }

  std::vector<Match> matches(wanted.size());
  std::map<std::string, NameGroup> left_over;
  for (const auto& [name, group] : by_name) {
    if (group.on_both_sides()) {
      match_group(group, matches);
    } else {
      NameGroup& overloads = left_over[without_parameters(name)];
      append_indices(overloads.wanted, group.wanted);
      append_indices(overloads.candidates, group.candidates);
    }
  }
  for (const auto& [name, overloads] : left_over) {
    if (overloads.on_both_sides()) {
      match_group(overloads, matches);
    }
  }
  return matches;
}

}  // namespace warpdiff::detail
