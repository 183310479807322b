#include "harness/explore/case.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <sstream>
#include <stdexcept>
#include <utility>
#include <warpdiff/error.hpp>
#include "core/os/files.hpp"
#include "harness/report/escaping.hpp"

namespace warpdiff::detail::harness {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format_key = "warpdiff_cases";
constexpr int cases_format = 1;

void check_format(const Case& first_line) {
  const std::string* format = first_line.find(format_key);
  if (format == nullptr || first_line.entries().size() != 1) {
    throw std::invalid_argument(
        fmt::format("a file of cases starts with the line {}={}", format_key, cases_format));
  }
  if (parse_number<int>(*format) != cases_format) {
    throw std::invalid_argument(
        fmt::format("its format is {}, and this warpdiff reads format {}; update warpdiff", *format,
                    cases_format));
  }
}

/// Parses each line that holds more than a comment. The first such line gives the file's format.
std::vector<Case> parse_lines(const std::string& text, const fs::path& path) {
  std::vector<Case> lines;
  int number = 0;
  for (const std::string& line : split_lines(text)) {
    ++number;
    try {
      const Case parsed = Case::parse(line.substr(0, line.find('#')));
      if (parsed.entries().empty()) {
        continue;
      }
      if (lines.empty()) {
        check_format(parsed);
      }
      lines.push_back(parsed);
    } catch (const std::invalid_argument& problem) {
      throw Error(fmt::format("warpdiff: {}:{}: {}", path.string(), number, problem.what()));
    }
  }
  return lines;
}

std::string text_if_any(const fs::path& path) {
  std::error_code unknown;
  return fs::exists(path, unknown) ? read_text(path) : "";
}

}  // namespace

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

fs::path saved_cases_path(const std::string& folder, const std::string& test_name) {
  const fs::path place =
      folder.empty() ? fs::read_symlink("/proc/self/exe").concat(".cases") : fs::path(folder);
  return place / (file_name_for(test_name) + ".txt");
}

std::vector<Case> read_saved_cases(const fs::path& path) {
  const std::vector<Case> lines = parse_lines(text_if_any(path), path);
  return lines.empty() ? lines : std::vector(lines.rbegin(), lines.rend() - 1);
}

void save_case(const fs::path& path, const Case& failing) {
  std::string text = text_if_any(path);
  const std::vector<Case> lines = parse_lines(text, path);
  if (std::ranges::count(lines, failing.text(), &Case::text) != 0) {
    return;
  }
  if (!text.empty() && !text.ends_with('\n')) {
    text += '\n';
  }
  if (lines.empty()) {
    text += fmt::format("{}={}\n", format_key, cases_format);
  }
  text += failing.text() + '\n';
  try {
    fs::create_directories(path.parent_path());
    replace_file(path, Bytes(text.begin(), text.end()));
  } catch (const std::runtime_error& problem) {
    throw Error(fmt::format("cannot write {}: {}", path.string(), problem.what()));
  }
}

}  // namespace warpdiff::detail::harness
