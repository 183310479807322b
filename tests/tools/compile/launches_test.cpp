#include "tools/compile/rewrite/steps.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include <warpdiff/error.hpp>

#include "tools/compile/rewrite/rewrite.hpp"

// What the rewritten code does is tested by running it, in tests/harness/observe.

namespace warpdiff::detail::tools {
namespace {

using Pieces = std::vector<std::string>;

/// Each token with its line.
Pieces placed_tokens(const std::string& text) {
  Pieces tokens;
  for (const Token& token : lex(text).tokens) {
    tokens.push_back(fmt::format("{}:{}", token.line, token.text));
  }
  return tokens;
}

std::string without_blanks(std::string text) {
  std::erase(text, ' ');
  return text;
}

std::string host_text(const std::string& text) {
  return rewrite_for_host(TranslationUnit(text, {}), {"image"});
}

/// Draws a source, and beside it what the rewriter must make of it.
class LaunchWriter {
 public:
  std::string cuda;
  std::string cpp;

  void write_source() {
    cuda = cpp = "";
    both(pick({"", "\xEF\xBB\xBF"}) + "# 1 \"/my files/k.cu\"" + pick({"\n", "\r\n"}));
    both(pick({"", "friend S& operator<<<T>(S&, T);", "template <> S operator<<<>(S, int);"}));
    both("void f() {");
    for (std::size_t count = 1 + random_() % 3; count > 0; --count) {
      both(pick({"", "if (a > b) ", "if (a) {} else ", "for (;;) ", "return ", "(void)", "case 1: ",
                 "a ? g() : ", "g(), ", "{} ", "do ", "[[likely]] ", "if constexpr (a) "}));
      write_launch(2);
      both(";" + pick({"", R"(g("k<<<1, 2>>>(); ", '<', 1'000);)", "g(R\"x(<<<\n)\")x\");"}));
    }
    both("}");
  }

 private:
  std::string pick(const Pieces& pieces) { return pieces[random_() % pieces.size()]; }

  void both(const std::string& text) {
    cuda += text;
    cpp += text;
  }

  void write_gap() { both(pick({"", "", " ", "\n", "\r\n", "/* >>>( \" */", "// <<< '\n"})); }

  void write_operands(int depth) {
    for (std::size_t count = 1 + random_() % 3; count > 0; --count) {
      write_gap();
      if (depth > 0 && random_() % 4 == 0) {
        both("(");
        write_launch(depth - 1);
        both(", 1)");
      } else {
        both(pick({"1'024", "dim3(1, 2)", "{1, 2}", "n >> 1", "size<int>", "v<w<int>>", "::n",
                   "a < b ? 1 : 2", "sizeof(\">>>(\")", "n << 2", "'>'"}));
      }
      both(count > 1 ? "," : "");
    }
  }

  void write_launch(int depth) {
    const std::string kernel =
        pick({"k", "::k", "a::b::k", "k<>", "k<int, 3>", "k<v<w<int>>>", "k<(n >> 1)>", "(*p)",
              "(k<1>)", "table[i][j]", "s.k", "p->table[0]", "pick(1)(2)", "T::template k<U>",
              "a<int>::k", "static_cast<void (*)(int)>(k)", "decltype(a)::k", "get<0>(t)"});
    cuda += " " + kernel + pick({"<<<", " <<< ", " << <"});
    cpp += "(::warpdiff::detail::LaunchConfiguration(";
    write_operands(depth);
    cuda += pick({">>>", " >>> ", ">> >"});
    cpp += "), " + kernel;
    write_gap();
    both("(");
    write_operands(depth);
    both(")");
    cpp += ")";
  }

  std::mt19937 random_{1};
};

TEST(Launches, AnySpellingBecomesAConfigurationAndACallOnTheSameLines) {
  LaunchWriter writer;
  for (int round = 0; round < 500; ++round) {
    writer.write_source();
    ASSERT_EQ(placed_tokens(host_text(writer.cuda)), placed_tokens(writer.cpp)) << writer.cuda;
  }
}

TEST(Launches, ADamagedSourceIsRewrittenOrRefused) {
  LaunchWriter writer;
  std::mt19937 random(2);
  int rewritten = 0;
  for (int round = 0; round < 2000; ++round) {
    writer.write_source();
    std::string text =
        "__warpdiff_global__ void k(const A<B, 2>::C* (&p)[2], int = 1) {}\n" + writer.cuda;
    for (std::size_t count = 1 + random() % 3; count > 0; --count) {
      const std::string stretch = text.substr(random() % text.size(), random() % 4);
      text.replace(random() % text.size(), random() % 4, stretch);
    }
    try {
      const auto lines = std::ranges::count(text, '\n');
      ASSERT_EQ(std::ranges::count(host_text(text), '\n'), lines) << text;
      ASSERT_EQ(std::ranges::count(rewrite_for_emulator(TranslationUnit(text, {}), {}).text, '\n'),
                lines)
          << text;
      ++rewritten;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::ContainsRegex(":[0-9]+: ")) << text;
    }
  }
  EXPECT_GT(rewritten, 300);
}

TEST(Launches, TheProbeGetsEveryParameterByItsName) {
  struct Case {
    /// `@` marks where a name has to be put.
    std::string parameters;
    Pieces names;
  };
  const std::vector<Case> cases = {
      {"", {}},
      {"void", {}},
      {"void* p, unsigned long long n = f(1, 2)", {"p", "n"}},
      {"const T* const __restrict__ a, ::n::V<int, 2> v, struct S s", {"a", "v", "s"}},
      {"int (*f)(int x, int), float (&rows)[4], int m[][2], int S::*member",
       {"f", "rows", "m", "member"}},
      {"[[maybe_unused]] typename T::type t, decltype(a + b) c, std::integral auto i",
       {"t", "c", "i"}},
      {"unsigned@, const T@ = {}, V<W<int>>@, int (*@)(int), float@[4], T*@", Pieces(6, "@")},
  };
  for (const Case& one : cases) {
    std::string parameters = one.parameters;
    std::erase(parameters, '@');
    std::string text =
        without_blanks(host_text("__warpdiff_global__ void k(" + parameters + ") {}"));
    const std::string_view unnamed = "warpdiff_unnamed_";
    for (std::size_t at = 0; (at = text.find(unnamed)) != std::string::npos;) {
      text.replace(at, text.find_first_not_of("0123456789", at + unnamed.size()) - at, "@");
    }
    std::string arguments;
    for (const std::string& name : one.names) {
      arguments += fmt::format(",::warpdiff::detail::carried<decltype({0})>({0})", name);
    }
    EXPECT_THAT(text, testing::HasSubstr("k(" + without_blanks(one.parameters) + "){"));
    EXPECT_THAT(text, testing::HasSubstr("::image" + arguments + "))return;"));
  }
}

TEST(Launches, OnlyARuntimeCallThatIsAWholeStatementDropsItsResult) {
  const auto drops = [](const std::string& code) {
    return host_text("# 1 \"cuda.h\" 1 3\nint cudaFree(int);\n# 1 \"k.cu\"\nint f() { " + code +
                     " }")
               .find("Dropped") != std::string::npos;
  };
  for (const char* code : {"cudaFree(p);", "g(); ::cudaFree(p);", "if (p) cudaFree(p);",
                           "if (p) {} else cudaFree(p);", "g([&] { cudaFree(p); });"}) {
    EXPECT_TRUE(drops(code)) << code;
  }
  for (const char* code : {"return cudaFree(p);", "e = cudaFree(p);", "check(cudaFree(p));",
                           "(void)cudaFree(p);", "cudaCheck(p);", "e = ({ cudaFree(p); });",
                           "for (; cudaFree(p);) {}", "e = p ? 0 : cudaFree(p);"}) {
    EXPECT_FALSE(drops(code)) << code;
  }
}

}  // namespace
}  // namespace warpdiff::detail::tools
