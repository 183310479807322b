#include "tools/compile/rewrite/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include <warpdiff/error.hpp>

namespace warpdiff::detail {
namespace {

constexpr std::string_view opening_brackets = "([{";
constexpr std::string_view closing_brackets = ")]}";

Origin origin_of(const NamedFile& file, const std::vector<std::filesystem::path>& own_folders) {
  // GCC resolves the links in some headers' paths, so only resolved paths can be compared.
  std::error_code ignored;
  const std::string path = std::filesystem::weakly_canonical(file.path, ignored);
  for (const std::filesystem::path& folder : own_folders) {
    if (path.starts_with(std::filesystem::weakly_canonical(folder, ignored).string() + '/')) {
      return Origin::warpdiff;
    }
  }
  return file.is_system_header ? Origin::system : Origin::user;
}

}  // namespace

Source::Source(std::string text, const std::vector<std::filesystem::path>& own_folders)
    : text_(std::move(text)), lexed_(lex(text_)) {
  for (const NamedFile& file : lexed_.files) {
    origins_.push_back(origin_of(file, own_folders));
  }
  match_brackets();
}

void Source::match_brackets() {
  partners_.resize(size());
  std::iota(partners_.begin(), partners_.end(), TokenIndex{0});
  parents_.resize(size());
  TokenIndex open = no_token;
  for (TokenIndex index = 0; index < size(); ++index) {
    const char first = (*this)[index].front();
    if (const std::size_t kind = closing_brackets.find(first); kind != std::string_view::npos) {
      if (open == no_token || (*this)[open].front() != opening_brackets[kind]) {
        throw Error(fmt::format("{}: this `{}` closes nothing", place(index), first));
      }
      partners_[open] = index;
      partners_[index] = open;
      open = parents_[open];
    }
    parents_[index] = open;
    if (opening_brackets.find(first) != std::string_view::npos) {
      open = index;
    }
  }
  if (open != no_token) {
    throw Error(fmt::format("{}: this `{}` is never closed", place(open), (*this)[open]));
  }
}

bool Source::is(TokenIndex index, TokenKind kind) const {
  return index < size() && lexed_.tokens[index].kind == kind;
}

bool Source::is_any(TokenIndex index, std::initializer_list<std::string_view> texts) const {
  return std::ranges::find(texts, (*this)[index]) != texts.end();
}

bool Source::is_marker(TokenIndex index) const {
  return is_any(index,
                {marker::global, marker::device, marker::host, marker::shared, marker::constant});
}

TokenIndex Source::partner(TokenIndex index) const {
  return index < size() ? partners_[index] : index;
}

TokenIndex Source::after(TokenIndex index) const {
  return std::max(index, partner(index)) + 1;
}

TokenIndex Source::parent(TokenIndex index) const {
  return index < size() ? parents_[index] : no_token;
}

TokenIndex Source::closing_angle(TokenIndex open) const {
  int depth = 1;
  for (TokenIndex index = open + 1; index < size(); index = after(index)) {
    const std::string_view text = (*this)[index];
    const bool is_body = text == "{" && !is_any(after(index), {">", ",", "&&", "||", ".", "("});
    if (is_body || text == ";" || partner(index) < index) {
      break;
    }
    if (text == "<" && is(index - 1, TokenKind::identifier)) {
      ++depth;
    } else if (text == ">" && --depth == 0) {
      return index;
    }
  }
  return no_token;
}

std::size_t Source::offset(TokenIndex index) const {
  return lexed_.tokens[index].text.data() - text_.data();
}

const std::string& Source::file(TokenIndex index) const {
  return lexed_.files[lexed_.tokens[index].file].path;
}

Origin Source::origin(TokenIndex index) const {
  return origins_[lexed_.tokens[index].file];
}

std::string Source::place(TokenIndex index) const {
  return fmt::format("{}:{}", file(index), line(index));
}

bool Source::is_library_file(const std::filesystem::path& path) const {
  std::error_code ignored;
  for (std::size_t index = 0; index < origins_.size(); ++index) {
    if (origins_[index] != Origin::user &&
        std::filesystem::equivalent(path, lexed_.files[index].path, ignored)) {
      return true;
    }
  }
  return false;
}

}  // namespace warpdiff::detail
