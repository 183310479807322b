#pragma once

#include <charconv>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A test's failing cases, as docs/exploring.md describes the file. Reading and saving throw Error.

namespace warpdiff::detail {

/// What each of a case's draws gives, as text: "block=32 n=33 in=[0,nan]". Shrinking, saving and
/// replaying all go through this form, so a case that is printed is the case that ran.
class Case {
 public:
  struct Entry {
    std::string name;
    std::string value;
  };

  /// Throws std::invalid_argument, with the cause.
  static Case parse(const std::string& text);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// Null if there is no such draw.
  [[nodiscard]] const std::string* find(std::string_view name) const;
  /// The same, with one draw changed or added.
  [[nodiscard]] Case with(const std::string& name, std::string value) const;

 private:
  std::vector<Entry> entries_;
};

bool is_draw_name(std::string_view name);

/// The number that the whole text spells.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T number{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

/// An empty `folder` means the one beside this program.
std::filesystem::path saved_cases_path(const std::string& folder, const std::string& test_name);

/// The newest first. None if there is no such file.
std::vector<Case> read_saved_cases(const std::filesystem::path& path);
/// Adds a case unless it is there already, and keeps all else in the file.
void save_case(const std::filesystem::path& path, const Case& failing);

}  // namespace warpdiff::detail
