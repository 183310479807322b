#include "harness/context/memory/pointer_names.hpp"

#include <algorithm>
#include <regex>

namespace warpdiff::detail::harness {
namespace {

constexpr std::size_t most_wrappers = 4;
/// Longer lines are generated code, and would be slow to search.
constexpr std::size_t longest_line = 400;
/// A function is a wrapper if it returns the pointer within so many lines.
constexpr std::size_t lines_to_return = 8;

constexpr const char* lvalue = R"(([A-Za-z_]\w*(?:(?:\.|->)\w+|\[[\w +*-]*\])*))";
constexpr const char* casts = R"((?:\([\w :*]+\*\s*\)\s*|\w+_cast\s*<[^>]*>\s*\(\s*|\(\s*)*)";
constexpr const char* template_arguments = R"((?:<[^=;()]*>)?)";

/// What the pattern's one group matches, for each match in the line.
std::vector<std::string> find_all(const std::string& line, const std::string& pattern) {
  std::vector<std::string> names;
  const std::regex search(pattern);
  const std::string code = line.substr(0, std::min(line.find("//"), longest_line));
  for (std::sregex_iterator match(code.begin(), code.end(), search), end; match != end; ++match) {
    names.push_back((*match)[1]);
  }
  return names;
}

/// A function's name without its template arguments. Empty for an operator.
std::string bare_name(const std::string& function) {
  const std::vector<std::string> names = find_all(function, R"(^(?!operator\b)(\w+))");
  return names.empty() ? "" : names.front();
}

bool constructs(const std::string& line, const std::string& type) {
  return !find_all(line, R"(\b)" + type + template_arguments + R"(\s+(\w+)\s*[({])").empty();
}

/// The variables that a line gives to the functions that match `callee`, or gets from them.
std::vector<std::string> names_in(const std::string& line, const std::string& callee) {
  const std::string call = R"(\b)" + callee + template_arguments + R"(\s*\(\s*)";
  std::vector<std::string> names = find_all(line, call + casts + R"(&\s*\(?)" + lvalue);
  if (names.empty()) {
    names = find_all(line, lvalue + std::string(R"(\s*=\s*)") + casts + R"([\w:.>-]*)" + call);
  }
  return names;
}

/// The objects that a line constructs, as `thrust::device_vector<int> a(n), b = h;` does.
std::vector<std::string> objects_in(const std::string& line) {
  if (find_all(line, R"(^\s*(?!return|else)([\w:]+(?:<.*>)?)\s+\w+\s*[({=])").empty() ||
      std::ranges::count(line, ';') > 1) {
    return {};
  }
  return find_all(line, R"((?:^\s*[\w:]+(?:<.*?>)?\s+|(?:[)}]|=\s*\w+)\s*,\s*)(\w+)\s*[({=])");
}

bool is_returned(const CallSite::Line& call, const std::string& name) {
  const std::string pattern = std::string(R"(\breturn\s*)") + casts + R"((\w+)[\s)]*;)";
  for (const std::string& line :
       call.from_here.first(std::min(call.from_here.size(), lines_to_return))) {
    if (std::ranges::count(find_all(line, pattern), name) != 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

const std::string& PointerNames::of(const CallSite& site) {
  const std::vector<CallSite::Line> calls = site.lines(most_wrappers + 1);
  std::vector<Address> addresses(calls.size());
  std::ranges::transform(calls, addresses.begin(), &CallSite::Line::return_address);
  const auto [entry, is_new] = names_.try_emplace(addresses);
  if (is_new) {
    entry->second = look_up(calls);
  }
  return entry->second;
}

std::string PointerNames::look_up(const std::vector<CallSite::Line>& calls) {
  std::string callee = R"(cuda(?:Malloc\w*|HostAlloc|StreamCreate\w*))";
  // The user's innermost line may call a library, as in constructing a Thrust vector.
  bool is_constructed =
      !calls.empty() && calls.front().place.text.find("cuda") == std::string::npos;
  for (auto call = calls.begin(); call != calls.end() && !callee.empty(); ++call) {
    std::vector<std::string> names = names_in(call->place.text, callee);
    if (names.empty() && is_constructed) {
      names = objects_in(call->place.text);
    }
    std::string name = choose(*call, names);
    callee = bare_name(call->place.function);
    is_constructed =
        call + 1 != calls.end() && !callee.empty() && constructs(call[1].place.text, callee);
    if (!name.empty() && !is_returned(*call, name) && !is_constructed) {
      return name;
    }
  }
  return {};
}

std::string PointerNames::choose(const CallSite::Line& call,
                                 const std::vector<std::string>& names) {
  std::vector<Address>& seen = calls_by_line_[{call.place.file, call.place.line}];
  const auto index = std::ranges::find(seen, call.return_address) - seen.begin();
  if (index == std::ssize(seen)) {
    seen.push_back(call.return_address);
  }
  const bool may_skip_one =
      names.size() > 1 && !find_all(call.place.text, R"((\bif\b|\?|\(0\)))").empty();
  return names.empty() || may_skip_one ? "" : names[index % names.size()];
}

}  // namespace warpdiff::detail::harness
