#include "core/model/demangled_names.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "core/model/names.hpp"

namespace warpdiff::detail::inline core {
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

/// Replaces each list of template arguments that lies inside `depth` others with `<...>`.
std::string with_arguments_elided(std::string_view name, int depth) {
  std::string result;
  for (const char character : name) {
    depth += character == '>' ? 1 : 0;
    if (depth >= 0) {
      result += character;
    }
    if (character == '<' && depth-- == 0) {
      result += "...";
    }
  }
  return result;
}

/// Erases namespaces such as `THRUST_300001_SM_900_NS` and `CUB_300001_SM_900`.
void erase_version_namespaces(std::string& name) {
  for (const std::string_view start : {"::THRUST_", "::CUB_"}) {
    for (std::size_t at = name.find(start); at != none; at = name.find(start, at + 1)) {
      const std::size_t end = name.find("::", at + start.size());
      if (end != none && std::isdigit(static_cast<unsigned char>(name[at + start.size()])) != 0) {
        name.erase(at, end - at);
      }
    }
  }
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
  // The demangler prints a function as a template argument as `&(twice(int))`.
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

std::vector<std::string> parameter_types(std::string_view function) {
  function.remove_prefix(without_last_parentheses(function).size());
  if (function.size() <= 2) {
    return {};
  }
  std::vector<std::string> types(1);
  int depth = 0;
  for (const char character : function.substr(1, function.size() - 2)) {
    depth += character == '<' || character == '(' ? 1 : 0;
    depth -= character == '>' || character == ')' ? 1 : 0;
    if (character == ',' && depth == 0) {
      types.emplace_back();
    } else if (character != ' ' || !types.back().empty()) {
      types.back() += character;
    }
  }
  return types;
}

Kernel named_kernel(const std::string& name) {
  Kernel kernel{.name = name,
                .display_name = readable(without_parameters(name)),
                .is_functor = instantiates(name, "functor_kernel") ||
                              instantiates(name, "bounded_functor_kernel")};
  const std::size_t open = kernel.display_name.find('<');
  if (kernel.is_functor && open != std::string::npos) {
    kernel.display_name.erase(0, open + 1);
    kernel.display_name.pop_back();
  }
  return kernel;
}

bool is_local_static(std::string_view symbol) {
  return symbol.starts_with("_ZZ");
}

std::string variable_name(std::string_view symbol) {
  const std::string name = function_name(symbol);
  return is_local_static(symbol) ? unqualified(name) : readable(name);
}

std::string outline_of_symbol(std::string_view symbol) {
  // After `_Z` or `_ZN` comes each part of the name: its length, and then its letters.
  std::string name;
  std::string_view rest = symbol.substr(std::min(symbol.find_first_not_of("_ZNL"), symbol.size()));
  while (true) {
    rest.remove_prefix(rest.starts_with('L') ? 1 : 0);
    std::size_t length = 0;
    rest = {std::from_chars(rest.begin(), rest.end(), length).ptr, rest.end()};
    if (length == 0 || length > rest.size()) {
      break;
    }
    if (!rest.starts_with("_GLOBAL__N") && !rest.starts_with("_INTERNAL_")) {
      name.append(name.empty() ? "" : "::").append(rest.substr(0, length));
    }
    rest.remove_prefix(length);
    if (!symbol.starts_with("_ZN")) {
      break;
    }
  }
  return name.empty() ? std::string(symbol) : name + (rest.starts_with('I') ? "<...>" : "");
}

std::string cut_to_line(std::string name) {
  constexpr std::size_t longest_name = 100;
  constexpr int deepest_arguments = 4;
  if (name.starts_with("_Z")) {
    name = outline_of_symbol(name);
  }
  erase_version_namespaces(name);
  for (int depth = deepest_arguments; depth >= 0 && name.size() > longest_name; --depth) {
    name = with_arguments_elided(name, depth);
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
  const std::set<std::string_view> wanted_names(wanted.begin(), wanted.end());
  const std::set<std::string_view> candidate_names(candidates.begin(), candidates.end());
  // A name that both sides have is compared whole. Other names are compared without parameters.
  const auto key_of = [&](const std::string& name) {
    const bool is_exact = wanted_names.contains(name) && candidate_names.contains(name);
    return std::pair(is_exact, is_exact ? name : without_parameters(name));
  };
  std::map<std::pair<bool, std::string>, Match> by_key;
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    Match& match = by_key[key_of(candidates[index])];
    const bool is_first = match.outcome == Match::Outcome::missing;
    match = {is_first ? Match::Outcome::found : Match::Outcome::ambiguous, index};
  }
  std::set<const Match*> taken;
  for (const std::string& name : wanted) {
    Match& match = by_key[key_of(name)];
    if (match.outcome == Match::Outcome::found && !taken.insert(&match).second) {
      match.outcome = Match::Outcome::ambiguous;
    }
  }
  std::vector<Match> matches(wanted.size());
  std::ranges::transform(wanted, matches.begin(),
                         [&](const std::string& name) { return by_key[key_of(name)]; });
  return matches;
}

}  // namespace warpdiff::detail::inline core
