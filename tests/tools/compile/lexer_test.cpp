#include "tools/compile/rewrite/source.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

namespace warpdiff::detail::tools {
namespace {

using Texts = std::vector<std::string_view>;

Texts texts_of(std::string_view text) {
  Texts texts;
  for (const Token& token : lex(text).tokens) {
    texts.push_back(token.text);
  }
  return texts;
}

TEST(Lexer, SplitsTextIntoTokens) {
  struct Case {
    std::string_view text;
    Texts tokens;
  };
  const std::vector<Case> cases = {
      {"a+=b->c::d", {"a", "+=", "b", "->", "c", "::", "d"}},
      {"k<<<1,v<int>>>>()",
       {"k", "<<", "<", "1", ",", "v", "<", "int", ">", ">", ">", ">", "(", ")"}},
      {R"("a\"<<<" "\\" b)", {R"("a\"<<<")", R"("\\")", "b"}},
      {R"('"' '\'' u8'{' L"}"_s)", {R"('"')", R"('\'')", "u8'{'", R"(L"}"_s)"}},
      {"R\"x(a)\" \\\n)x\" u8R\"()\" b", {"R\"x(a)\" \\\n)x\"", "u8R\"()\"", "b"}},
      {"BAR\"(\"", {"BAR", "\"(\""}},
      {"1'000'000 0xf'f 'a'", {"1'000'000", "0xf'f", "'a'"}},
      {"1e-3f-.5 0x1p+4", {"1e-3f", "-", ".5", "0x1p+4"}},
      {"a /* \" */ b // '\nc /*/ */", {"a", "b", "c"}},
      {"a\r\n#pragma unroll (\r\nb", {"a", "b"}},
      {"\xEF\xBB\xBF# 1 \"a.cu\"\nx", {"x"}},
      {"gr\xC3\xB6\xC3\x9F\x65 \\U000000f6$", {"gr\xC3\xB6\xC3\x9F\x65", "\\U000000f6$"}},
      {"\"open\nnext", {"\"open", "next"}},
      {"", {}},
  };
  for (const Case& one : cases) {
    EXPECT_EQ(texts_of(one.text), one.tokens) << one.text;
  }
}

TEST(Lexer, PlacesTokensByLineMarkers) {
  const Lexed lexed =
      lex("# 7 \"/my 3 \\\"files\\\"/a.cu\"\r\n"
          "a R\"(\n)\" b\n"
          "# 1 \"/usr/include/x.h\" 1 3 4\n"
          "/*\n*/ c\n"
          "# 9 \"/my 3 \\\"files\\\"/a.cu\" 3 4\n"
          "d");
  std::vector<std::string> places;
  for (const Token& token : lexed.tokens) {
    const NamedFile& file = lexed.files[token.file];
    places.push_back(file.path + ":" + std::to_string(token.line) +
                     (file.origin == Origin::system ? " system" : ""));
  }
  EXPECT_EQ(places, (std::vector<std::string>{"/my 3 \"files\"/a.cu:7", "/my 3 \"files\"/a.cu:7",
                                              "/my 3 \"files\"/a.cu:8", "/usr/include/x.h:2 system",
                                              "/my 3 \"files\"/a.cu:9"}));
}

TEST(Lexer, GivesOrderedTokensOnTheirOwnLinesForAnyText) {
  const std::string_view alphabet("\"\"''\\\\R()/*\n\r u8L1e+.<>\xEF\0", 25);
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text(random() % 24, ' ');
    std::ranges::generate(text, [&] { return alphabet[random() % alphabet.size()]; });
    std::size_t end = 0;
    for (const Token& token : lex(text).tokens) {
      const std::size_t begin = token.text.data() - text.data();
      ASSERT_TRUE(begin >= end && !token.text.empty()) << text;
      ASSERT_EQ(token.line, 1 + std::ranges::count(text.substr(0, begin), '\n')) << text;
      end = begin + token.text.size();
    }
    ASSERT_LE(end, text.size()) << text;
  }
}

}  // namespace
}  // namespace warpdiff::detail::tools
