// The docs' C++ is compiled because it is quoted: each block's lines must stand, in a row, in a
// source under examples/ or tests/. Indentation and blank lines do not count, and `// ...` skips.
// Each relative link must lead to a file, and its anchor to a heading there.

#include <gmock/gmock.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/os/files.hpp"

namespace warpdiff::detail {
namespace {

namespace fs = std::filesystem;

const fs::path root = WARPDIFF_ROOT;

std::string trimmed(const std::string& line) {
  const std::size_t first = line.find_first_not_of(' ');
  return first == std::string::npos ? ""
                                    : line.substr(first, line.find_last_not_of(' ') + 1 - first);
}

/// With a line break before each line, so that a search matches whole lines only.
void append_line(std::string& code, const std::string& line) {
  if (!line.empty()) {
    code += '\n' + line;
  }
}

struct Snippet {
  int line = 0;
  /// The runs of lines between skips.
  std::vector<std::string> pieces{""};
};

std::vector<Snippet> snippets_in(const std::string& page) {
  const std::set<std::string> openings{"```cpp", "```c++", "```c", "```cu", "```cuda"};
  std::vector<Snippet> snippets;
  bool is_inside = false;
  int number = 0;
  for (const std::string& whole_line : split_lines(page)) {
    const std::string line = trimmed(whole_line);
    ++number;
    if (line.starts_with("```")) {
      is_inside = openings.contains(line);
      if (is_inside) {
        snippets.push_back({number});
      }
    } else if (is_inside && line == "// ...") {
      snippets.back().pieces.emplace_back();
    } else if (is_inside) {
      append_line(snippets.back().pieces.back(), line);
    }
  }
  return snippets;
}

std::string code_of(const std::string& source) {
  std::string code;
  for (const std::string& line : split_lines(source)) {
    append_line(code, trimmed(line));
  }
  return code + '\n';
}

bool is_quoted_from(const Snippet& snippet, const std::string& code) {
  std::size_t at = 0;
  return std::ranges::all_of(snippet.pieces, [&](const std::string& piece) {
    const std::size_t found = code.find(piece + '\n', at);
    at = found + piece.size();
    return found != std::string::npos;
  });
}

std::vector<std::string> compiled_code() {
  const std::set<fs::path> extensions{".cu", ".cuh", ".cpp", ".hpp"};
  std::vector<std::string> code;
  for (const char* folder : {"examples", "tests"}) {
    for (const fs::path& path : fs::recursive_directory_iterator(root / folder)) {
      // What is in a folder of that name must not compile.
      if (extensions.contains(path.extension()) && path.parent_path().filename() != "rejected") {
        code.push_back(code_of(read_text(path)));
      }
    }
  }
  return code;
}

std::vector<std::string> kind_names() {
  std::vector<std::string> names;
  try {
    while (true) {
      names.push_back(to_string(static_cast<Kind>(names.size())));
    }
  } catch (const std::out_of_range&) {
    return names;
  }
}

std::vector<fs::path> all_pages() {
  std::vector<fs::path> pages{root / "README.md", root / "CHANGELOG.md"};
  for (const fs::path& path : fs::recursive_directory_iterator(root / "docs")) {
    if (path.extension() == ".md") {
      pages.push_back(path);
    }
  }
  return pages;
}

/// The lines of a page that are outside its code blocks.
std::vector<std::string> prose_of(const std::string& page) {
  std::vector<std::string> prose;
  bool is_code = false;
  for (const std::string& line : split_lines(page)) {
    if (trimmed(line).starts_with("```")) {
      is_code = !is_code;
    } else if (!is_code) {
      prose.push_back(line);
    }
  }
  return prose;
}

/// The anchor that GitHub gives a heading.
std::string anchor_of(const std::string& heading) {
  std::string anchor;
  for (const char letter : trimmed(heading)) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || letter == '_' || letter == '-') {
      anchor += static_cast<char>(std::tolower(byte));
    } else if (letter == ' ') {
      anchor += '-';
    }
  }
  return anchor;
}

bool has_anchor(const fs::path& page, const std::string& anchor) {
  return std::ranges::any_of(prose_of(read_text(page)), [&](const std::string& line) {
    return line.starts_with('#') && anchor_of(line.substr(line.find(' ') + 1)) == anchor;
  });
}

/// The targets of a page's relative links and images.
std::vector<std::string> links_in(const std::string& page) {
  std::vector<std::string> links;
  for (const std::string& line : prose_of(page)) {
    bool is_code = false;
    for (std::size_t at = 0; at < line.size(); ++at) {
      if (line[at] == '`') {
        is_code = !is_code;
      } else if (!is_code && line.compare(at, 2, "](") == 0) {
        links.push_back(line.substr(at + 2, line.find(')', at) - at - 2));
      }
    }
  }
  std::erase_if(links, [](const std::string& link) { return link.find(':') != std::string::npos; });
  return links;
}

bool resolves(const fs::path& page, const std::string& link) {
  const std::size_t hash = link.find('#');
  const fs::path file = hash == 0 ? page : page.parent_path() / link.substr(0, hash);
  return fs::exists(file) && (hash == std::string::npos || has_anchor(file, link.substr(hash + 1)));
}

TEST(Docs, QuoteOnlyCodeThatIsCompiled) {
  const std::vector<std::string> sources = compiled_code();
  int checked = 0;
  for (const fs::path& page : all_pages()) {
    for (const Snippet& snippet : snippets_in(read_text(page))) {
      ++checked;
      EXPECT_TRUE(std::ranges::any_of(
          sources, [&](const std::string& code) { return is_quoted_from(snippet, code); }))
          << page.string() << ":" << snippet.line
          << ": no source has this code; quote a test or an example, or add it to "
             "tests/docs/snippets.cu";
    }
  }
  EXPECT_GT(checked, 0);
}

TEST(Docs, AQuoteMustBeWholeLinesInOrder) {
  const std::string code = code_of("a;\n  b;\n\nc;\n");
  const auto is_quoted = [&](const std::string& lines) {
    return is_quoted_from(snippets_in("```cpp\n" + lines + "```\n").at(0), code);
  };
  EXPECT_TRUE(is_quoted("b;\nc;\n"));
  EXPECT_TRUE(is_quoted("a;\n// ...\nc;\n"));
  EXPECT_FALSE(is_quoted("a;\nc;\n"));
  EXPECT_FALSE(is_quoted("c;\n// ...\na;\n"));
  EXPECT_FALSE(is_quoted("b\n"));
}

TEST(Docs, LinkOnlyToFilesAndHeadingsThatExist) {
  for (const fs::path& page : all_pages()) {
    for (const std::string& link : links_in(read_text(page))) {
      EXPECT_TRUE(resolves(page, link)) << page.string() << " has a broken link to " << link;
    }
  }
}

TEST(Docs, ABrokenLinkIsNoticed) {
  EXPECT_THAT(links_in("[a](b.md#c) `[&](int)` [d](https://example.com)\n```\n[e](f)\n```\n"),
              testing::ElementsAre("b.md#c"));
  const fs::path readme = root / "README.md";
  EXPECT_TRUE(resolves(readme, "docs/reference/findings.md#not-checked"));
  EXPECT_FALSE(resolves(readme, "docs/reference/findings.md#absent"));
  EXPECT_FALSE(resolves(readme, "docs/absent.md"));
}

TEST(Docs, ExplainEveryKindOfFinding) {
  const std::string page = read_text(root / "docs/reference/findings.md");
  ASSERT_THAT(kind_names(), testing::Contains("not_checked"));
  for (const std::string& kind : kind_names()) {
    const std::string heading = "\n### " + kind + "\n";
    const std::size_t start = page.find(heading);
    ASSERT_NE(start, std::string::npos) << heading;
    EXPECT_THAT(page.substr(start, page.find("\n#", start + 1) - start),
                testing::HasSubstr("\nFix: "));
  }
}

}  // namespace
}  // namespace warpdiff::detail
