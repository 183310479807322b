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

void Edits::insert_before(TokenIndex index, std::string_view text) {
  edits_[index].before.append(text).append(" ");
}

void Edits::insert_after(TokenIndex index, std::string_view text) {
  edits_[index].after.append(" ").append(text);
}

void Edits::replace(TokenIndex index, std::string text) {
  text.append(std::ranges::count(source_[index], '\n'), '\n');
  edits_[index].replacement = std::move(text);
}

void Edits::erase(TokenIndex first, TokenIndex last) {
  for (TokenIndex index = first; index <= last; ++index) {
    edits_.erase(index);
    replace(index, " ");
  }
}

bool Edits::is_replaced(TokenIndex index) const {
  const auto found = edits_.find(index);
  return found != edits_.end() && found->second.replacement.has_value();
}

std::string Edits::apply() const {
  return apply(0, 0, source_.text().size());
}

std::string Edits::apply(TokenIndex first, std::size_t begin, std::size_t end) const {
  std::string result;
  for (auto entry = edits_.lower_bound(first); entry != edits_.end(); ++entry) {
    const auto& [index, edit] = *entry;
    if (index >= source_.size() || source_.offset(index) >= end) {
      break;
    }
    result.append(source_.text(), begin, source_.offset(index) - begin);
    result += edit.before;
    result += edit.replacement ? *edit.replacement : source_[index];
    result += edit.after;
    begin = source_.offset(index) + source_[index].size();
  }
  return result.append(source_.text(), begin, end - begin);
}

int Edits::column(TokenIndex index) const {
  const std::size_t offset = source_.offset(index);
  // On the first line rfind gives npos, and npos + 1 is 0.
  const std::size_t line_start = source_.text().rfind('\n', offset) + 1;
  TokenIndex first = index;
  while (first > 0 && source_.offset(first) > line_start) {
    --first;
  }
  std::string before = apply(first, std::min(line_start, source_.offset(first)), offset);
  if (const auto own = edits_.find(index); own != edits_.end()) {
    before += own->second.before;
  }
  return static_cast<int>(before.size() - (before.rfind('\n') + 1)) + 1;
}

}  // namespace warpdiff::detail
