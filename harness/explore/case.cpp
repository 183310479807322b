#include "harness/explore/case.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "harness/report/escaping.hpp"

namespace warpdiff::detail {

Case Case::parse(const std::string& text) {
  const auto is_visible_ascii = [](char character) { return character > ' ' && character <= '~'; };
  Case result;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    std::string name = word.substr(0, equals);
    if (equals >= word.size() - 1 || !is_draw_name(name) ||
        !std::ranges::all_of(word, is_visible_ascii)) {
      throw std::invalid_argument(
          fmt::format("\"{}\" is not NAME=VALUE in plain ASCII, such as n=33", printable(word)));
    }
    if (result.find(name) != nullptr) {
      throw std::invalid_argument(fmt::format("`{}` is given twice", name));
    }
    result.entries_.push_back({std::move(name), word.substr(equals + 1)});
  }
  return result;
}

std::string Case::text() const {
  std::string text;
  for (const Entry& entry : entries_) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", entry.name, entry.value);
  }
  return text;
}

const std::string* Case::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found != entries_.end() ? &found->value : nullptr;
}

Case Case::with(const std::string& name, std::string value) const {
  Case result = *this;
  const auto found = std::ranges::find(result.entries_, name, &Entry::name);
  if (found != result.entries_.end()) {
    found->value = std::move(value);
  } else {
    result.entries_.push_back({name, std::move(value)});
  }
  return result;
}

bool is_draw_name(std::string_view name) {
  constexpr std::string_view allowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
  return !name.empty() && name.find_first_not_of(allowed) == std::string_view::npos;
}

}  // namespace warpdiff::detail
