#include "tools/compile/rewrite/rewrite.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include <warpdiff/error.hpp>

#include "tools/compile/rewrite/steps.hpp"

// What the rewritten code does is tested by running it, in cuda_syntax_test.cu.

namespace warpdiff::detail::tools {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

/// As the prelude would leave it.
TranslationUnit unit_of(std::string text) {
  for (const char* word : {"global", "device", "host", "shared", "constant"}) {
    const std::string keyword = fmt::format("__{}__", word);
    for (std::size_t at = text.find(keyword); at != std::string::npos; at = text.find(keyword)) {
      text.replace(at, keyword.size(), fmt::format("__warpdiff_{}__", word));
    }
  }
  return {"# 1 \"k.cu\"\n" + text, {}};
}

std::string spaced(std::string_view text) {
  std::string result;
  for (const Token& token : lex(text).tokens) {
    result.append(token.text).append(" ");
  }
  return result;
}

EmulatorSource image_of(const std::string& text) {
  const TranslationUnit unit = unit_of(text);
  return rewrite_for_emulator(unit, asm_places(unit));
}

TEST(Rewrite, MakesCppOfCuda) {
  struct Case {
    std::string cuda;
    std::string cpp;
  };
  const std::vector<Case> cases = {
      {"static void __global__ k();", "static void __attribute__((used, retain, flatten)) k();"},
      {R"(__global__ extern "C" void k();)",
       R"(extern "C" __attribute__((used, retain, flatten)) void k();)"},
      {"template <> struct ::a::B<int> : C {};", "template <> struct a::B<int> : C {};"},
      {"struct ::a::B b;", "struct ::a::B b;"},
      {"__device__ __constant__ int a;", "int a;"},
      {"__noinline__ __host__ void f();", "void f();"},
      {"__attribute__((cold, __noinline__)) [[__gnu__::__noinline__]] void f();",
       "__attribute__((cold, __noinline__)) [[__gnu__::__noinline__]] void f();"},
      {"friend S& operator<<<T>(S&, T);", "friend S& operator<<<T>(S&, T);"},
      {R"(auto s = "<<< asm(x) __noinline__";)", R"(auto s = "<<< asm(x) __noinline__";)"},
      {"void f() { __builtin_memcpy(a, b, 4); }", "void f() { ::memcpy(a, b, 4); }"},
      {R"(__device__ void f() { if (x) asm volatile("exit;" :: "l"(p)); })",
       R"(void f() { if (x) ::warpdiff::detail::reach_unsupported("inline PTX"); })"},
      {R"(__device__ void f() { asm("" : "+f"(x)); })",
       R"(void f() { __asm__ __volatile__("" ::: "memory"); })"},
      {R"(void f() { asm("pause"); } int g() asm("h");)",
       R"(void f() { asm("pause"); } int g() asm("h");)"},
  };
  for (const Case& one : cases) {
    EXPECT_EQ(spaced(image_of(one.cuda).text), spaced(one.cpp));
  }
}

TEST(Rewrite, PutsTheProbeAtTheTopOfEveryShapeOfKernel) {
  const std::string probe = spaced(
      "{ struct WarpdiffSelf {}; "
      "if (::warpdiff::detail::kernel_probe(typeid(WarpdiffSelf), ::image");
  for (const char* head : {
           "__global__ void k()",
           "void __global__ k(S s = {1}, int (*f)(int) = [](int) { return 1; })",
           "struct A : B<f(1)> { A() : a{1}, b(2) {} void operator=(A) {} }; __global__ void k()",
           "template <int N = 3, bool = N < 2> __global__ void k()",
           "template <class T> __global__ enable_if_t<is_ok<T>{} && (sizeof(T) > 1)> k(T)",
           "template <> __global__ void k<V<int>>(V<int>)",
           "template <class T> requires requires(T t) { t.x; } __global__ void k(T)",
           "template <class T> __global__ void k(T t) requires requires { t.x; }",
           "template <class T> __global__ auto k(T) noexcept -> void requires(N > 1)",
           "int a[] = {1, 2}, b{3}; enum class E : int { e = 1 }; __global__ void k()",
       }) {
    const TranslationUnit unit =
        unit_of(fmt::format(R"(namespace n {{ extern "C++" {{ {} {{ first; }} }} }})", head));
    EXPECT_THAT(spaced(rewrite_for_host(unit, {"image"})), HasSubstr(probe)) << head;
  }
}

TEST(Rewrite, KeepsAsmThatOnlyTheHostBranchHas) {
  const TranslationUnit device = unit_of("__host__ __device__ void f() {\n asm(\"exit;\");\n\n }");
  const TranslationUnit host =
      unit_of("__host__ __device__ void f() {\n asm(\"exit;\");\n asm(\"pause\");\n }");
  const std::string text = rewrite_for_host(host, {"image", asm_places(device)});
  EXPECT_THAT(text, HasSubstr("pause"));
  EXPECT_THAT(text, Not(HasSubstr("exit")));
}

TEST(Rewrite, TellsASharedVariableFromOthersOfItsName) {
  struct Case {
    std::string code;
    int uses;
  };
  const std::vector<Case> cases = {
      {"__device__ int f() { return s[0] + ::s[1] + a * s[2] + g(a & s[3]); }", 4},
      {"__device__ void f() { g(*s); x = c ? a : b * s[0]; int v[] = {a * s[0], 1}; }", 3},
      {"__device__ int f(T* s) { return s[0]; }", 0},
      {"void f(int* s); __device__ int g(P p) { return p.s + q->s + std::s; }", 0},
      {"__device__ void f() { { V<int, 2> a{1}, *s = p; s[0] = 1; } s[0] = 1; }", 1},
      {"__device__ void f() { for (int s = 0; s < 2; ++s) { g(s); } g(s); }", 1},
      {"__device__ void f() { auto [a, s] = p; g(s); }", 0},
      {"__device__ void f() { int (*s)[2] = p; g(s); }", 0},
      {"__device__ void f() { [s = 1] { g(s); }; [](int s) { g(s); }; [] { g(s); }; }", 1},
      {"struct A { __device__ int f() { return *s; } private: int* s; };", 0},
      {"struct A { int* s; }; __device__ int A::f() { return *s; }", 0},
      {"namespace n { __device__ int s; __device__ int f() { return s + n::s + *::s; } }", 1},
      {"constexpr int bytes = sizeof(s);", 1},
  };
  for (const Case& one : cases) {
    const std::string text = image_of("__shared__ int s[4]; " + one.code).text;
    int uses = 0;
    for (const Token& token : lex(text).tokens) {
      uses += token.text == "get" ? 1 : 0;
    }
    EXPECT_EQ(uses, one.uses) << one.code;
  }
}

TEST(Rewrite, NamesThePlaceOfWhatItCannotRewrite) {
  EXPECT_THAT([] { image_of("\ntemplate <class T> __shared__ T s[4];"); },
              ThrowsMessage<Error>(HasSubstr("k.cu:2: this form of __shared__")));
  EXPECT_THAT([] { image_of("__device__ void f() { if (__shared__ int s; s) {} }"); },
              ThrowsMessage<Error>(HasSubstr("k.cu:1: this form of __shared__")));
  EXPECT_THAT([] { image_of("void f() { k<<<1, 2(x); }"); },
              ThrowsMessage<Error>(HasSubstr("k.cu:1: this `<<<`")));
  EXPECT_THAT([] { image_of("void f() {\n(]"); },
              ThrowsMessage<Error>(HasSubstr("k.cu:2: this `]` closes nothing")));
}

TEST(Rewrite, PlacesSubscriptsInTheRewrittenText) {
  const EmulatorSource image = image_of(
      "void host() { a[0]; } __device__ void f() { __shared__ int t[2][2]; t[y][p->bins[i]]; }");
  const std::string line = image.text.substr(image.text.find('\n') + 1);
  std::vector<std::string> found;
  for (const Subscript& subscript : image.subscripts) {
    EXPECT_EQ(subscript.file + ":" + std::to_string(subscript.line), "k.cu:1");
    found.push_back(fmt::format("{} {} {} {}", line.substr(subscript.column - 2, 2),
                                subscript.array, subscript.dimension, subscript.shared));
  }
  EXPECT_THAT(found, testing::IsSupersetOf({"y] t 0 true", "i] bins 0 false", "]] t 1 true"}));
  EXPECT_THAT(found, Not(testing::Contains(HasSubstr(" a "))));
}

TEST(HostBranches, DifferOnlyInCodeThatTheHostMayRun) {
  struct Case {
    /// `{}` stands for what depends on __CUDA_ARCH__.
    std::string code;
    bool in_common_code;
    std::size_t device_only_functions;
  };
  const std::vector<Case> cases = {
      {"struct F {{ __host__ __device__ int operator()() const {{ return {}; }} }};", true, 0},
      {"struct F {{ __host__ __device__ int operator()(); }}; int F::operator()() {{ return {}; }}",
       true, 0},
      {"struct F {{ __device__ int f(); int g(); }}; int F::g() {{ return {}; }}", false, 0},
      {"constexpr int width = {};", true, 0},
      {"constexpr int f() {{ return {}; }}", true, 0},
      {"void f() {{ auto g = [] __host__ __device__ {{ return {}; }}; }}", true, 0},
      {"__device__ int f() {{ return {}; }} __device__ int g() {{ return 1; }}", false, 1},
      {"__global__ void k() {{ f({}); }}", false, 1},
      {"int main() {{ return {}; }}", false, 0},
      {"\n# 1 \"/usr/include/x.h\" 1 3\n__host__ __device__ int f() {{ return {}; }}", false, 0},
  };
  for (const Case& one : cases) {
    const BranchDifferences differences =
        compare_branches(unit_of(fmt::format(fmt::runtime(one.code), 1)),
                         unit_of(fmt::format(fmt::runtime(one.code), 2)));
    EXPECT_EQ(differences.in_common_code, one.in_common_code) << one.code;
    EXPECT_EQ(differences.device_only_bodies.size(), one.device_only_functions) << one.code;
  }
}

/// Nonsense, but with matched brackets, so that it gets past the first check.
std::string random_code(std::mt19937& random, int depth) {
  static const std::vector<std::string> words = {"__shared__",
                                                 "__global__",
                                                 "__device__",
                                                 "s",
                                                 "s",
                                                 "int",
                                                 "struct",
                                                 "union",
                                                 "namespace",
                                                 "operator",
                                                 "asm",
                                                 "using",
                                                 "decltype",
                                                 "case",
                                                 "for",
                                                 "auto",
                                                 "extern",
                                                 "\"C\"",
                                                 "R\"(\n)\"",
                                                 "\n",
                                                 ";",
                                                 ";",
                                                 ",",
                                                 ":",
                                                 "::",
                                                 "=",
                                                 "*",
                                                 "&",
                                                 "<",
                                                 ">",
                                                 "<<<",
                                                 ">>>",
                                                 "__shared__ int s;",
                                                 "k<<<1, 2>>>(s)",
                                                 "__global__ void k",
                                                 "cudaFree(s)",
                                                 "template",
                                                 "...",
                                                 ".",
                                                 "->",
                                                 "if",
                                                 "\r\n",
                                                 "1'0",
                                                 "/*<<<*/",
                                                 "\"<<<\""};
  std::string code;
  for (std::size_t count = random() % 9; count > 0; --count) {
    if (depth > 0 && random() % 3 == 0) {
      const std::size_t kind = random() % 3;
      code += "([{"[kind] + random_code(random, depth - 1) + ")]}"[kind];
    } else {
      code += words[random() % words.size()] + " ";
    }
  }
  return code;
}

TEST(Rewrite, KeepsEveryLineOrThrowsForAnyCode) {
  std::mt19937 random(1);
  int rewritten = 0;
  for (int round = 0; round < 3000; ++round) {
    const TranslationUnit unit = unit_of(random_code(random, 3));
    const auto lines = std::ranges::count(unit.source.text(), '\n');
    try {
      ASSERT_EQ(std::ranges::count(rewrite_for_emulator(unit, {}).text, '\n'), lines);
      ASSERT_EQ(std::ranges::count(rewrite_for_host(unit, {"image"}), '\n'), lines);
      ++rewritten;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::StartsWith("k.cu:"));
    }
  }
  EXPECT_GT(rewritten, 500);
}

}  // namespace
}  // namespace warpdiff::detail::tools
