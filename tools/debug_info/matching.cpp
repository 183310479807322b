#include "tools/debug_info/matching.hpp"

#include <map>

#include "tools/debug_info/spelling.hpp"

namespace warpdiff::detail {
namespace {

/// The functions of both sides that go by one name, as indices.
struct Namesakes {
  std::vector<std::size_t> wanted;
  std::vector<std::size_t> candidates;

  [[nodiscard]] bool on_both_sides() const { return !wanted.empty() && !candidates.empty(); }
};

void settle(const Namesakes& namesakes, std::vector<Match>& matches) {
  const bool unique = namesakes.wanted.size() == 1 && namesakes.candidates.size() == 1;
  for (const std::size_t index : namesakes.wanted) {
    matches[index] = {unique ? Match::Outcome::found : Match::Outcome::ambiguous,
                      namesakes.candidates.front()};
  }
}

void append(std::vector<std::size_t>& indices, const std::vector<std::size_t>& more) {
  indices.insert(indices.end(), more.begin(), more.end());
}

}  // namespace

std::vector<Match> match_functions(const std::vector<std::string>& wanted,
                                   const std::vector<std::string>& candidates) {
  std::map<std::string, Namesakes> by_name;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    by_name[wanted[index]].wanted.push_back(index);
  }
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    by_name[candidates[index]].candidates.push_back(index);
  }

  std::vector<Match> matches(wanted.size());
  std::map<std::string, Namesakes> left_over;
  for (const auto& [name, namesakes] : by_name) {
    if (namesakes.on_both_sides()) {
      settle(namesakes, matches);
    } else {
      Namesakes& overloads = left_over[without_parameters(name)];
      append(overloads.wanted, namesakes.wanted);
      append(overloads.candidates, namesakes.candidates);
    }
  }
  for (const auto& [name, overloads] : left_over) {
    if (overloads.on_both_sides()) {
      settle(overloads, matches);
    }
  }
  return matches;
}

}  // namespace warpdiff::detail
