#pragma once

#include <charconv>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The file of a test's failing cases, whose format is in docs/guide/exploring.md. Reading and
// saving throw Error.

namespace warpdiff::detail::harness {

/// The value of each draw in one case of an exploration, as text: "block=32 n=33 in=[0,nan]".
/// Shrinking, saving and replaying all use this form, so the case that is printed is the case that
/// ran.
class Case {
 public:
  struct Entry {
    std::string name;
    std::string value;
  };

  /// Throws std::invalid_argument that says what is wrong with the text.
  static Case parse(const std::string& text);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// Null if there is no such draw.
  [[nodiscard]] const std::string* find(std::string_view name) const;
  /// A copy of this case with one draw changed or added.
  [[nodiscard]] Case with(const std::string& name, std::string value) const;

 private:
  std::vector<Entry> entries_;
};

bool is_draw_name(std::string_view name);

/// Nothing unless the whole text is one number.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T number{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

/// If `folder` is empty, the file is in a folder beside the test program.
std::filesystem::path saved_cases_path(const std::string& folder, const std::string& test_name);

/// The saved cases, newest first. Empty if the file does not exist.
std::vector<Case> read_saved_cases(const std::filesystem::path& path);
/// Appends a case unless the file has it already. The file's other lines are kept as they are.
void save_case(const std::filesystem::path& path, const Case& failing);

}  // namespace warpdiff::detail::harness
