#include "tools/compile/rewrite/ptx_translation.hpp"

#include <gmock/gmock.h>

#include <random>
#include <string>
#include <vector>

// What the translations do is tested by running them, in tests/emu/intrinsics/libraries.

namespace warpdiff::detail::tools {
namespace {

const PtxTranslator& translator() {
  static const Source instructions(
      "# 1 \"/own/ptx.hpp\" 3\n"
      "void ptx_atom_add(R& d, R address, R b); void ptx_mov(R& d, R a);\n"
      "void ptx_mov_unpack(R& low, R& high, R a); void ptx_cvt_u64(R& d, R a);\n"
      "R ptx_register_laneid();\n"
      "# 1 \"k.cu\"\n"
      "void ptx_exit();",
      {"/own"});
  static const PtxTranslator result(instructions);
  return result;
}

TEST(PtxTranslation, SortsModifiersIntoANameAndAForm) {
  EXPECT_THAT(translator().translate("atom.add.acq_rel.cta.s32 %0,[%1],0x10; // sum", 2),
              testing::Optional(testing::ContainsRegex(
                  R"(ptx_atom_add<.*Form<int, .*acquire_release, .*block, true>>)"
                  R"(\(\w*_0, \w*_1, 0x10\))")));
  EXPECT_THAT(translator().translate("cvt.u64.s32 %0, %%laneid;", 1),
              testing::Optional(testing::ContainsRegex(
                  R"(ptx_cvt_u64<.*Form<int, .*false>>\(.*ptx_register_laneid\(\)\))")));
  EXPECT_THAT(translator().translate("{ .reg .pred %%p; @!%%p mov.b64 {_, %0}, %1; }", 2),
              testing::Optional(testing::ContainsRegex(R"(if \(\w*_p == 0\) .*ptx_mov_unpack)")));
}

TEST(PtxTranslation, RefusesWhatItDoesNotKnow) {
  for (const char* text :
       {"exit;", "mov.b32 %0;", "mov.b32 %0, %2;", "mov.b32 %0, %%smid;", "mov.b32 %0, -1;",
        "mov.f32 %0, 0f3F800000;", "atom.add.u32 %0, [%1+4], 1;",
        "atom.add.cluster.u32 %0, [%1], 1;", "atom.shared.add.u32 %0, [%1], 1;", "mov.b128 %0, %1;",
        "again: mov.b32 %0, %1;", ".reg .b32 a, b;", ".reg .b32 a; .reg .b32 a;",
        "@p mov.b32 %0, %1;"}) {
    EXPECT_EQ(translator().translate(text, 2), std::nullopt) << text;
  }
}

TEST(PtxTranslation, GivesOneLineOrNothingForAnyText) {
  const std::vector<std::string> words = {"mov", ".", "b32", "reg", "%", "0", ",",  ";",  "{",
                                          "}",   "[", "::",  "@",   "!", " ", "\n", "\"", "p"};
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (std::size_t length = random() % 12; length > 0; --length) {
      text += words[random() % words.size()];
    }
    EXPECT_EQ(translator().translate(text, 1).value_or("").find('\n'), std::string::npos) << text;
  }
}

}  // namespace
}  // namespace warpdiff::detail::tools
