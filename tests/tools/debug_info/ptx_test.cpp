#include <gmock/gmock.h>

#include <array>
#include <random>

#include <warpdiff/error.hpp>

#include "core/model/demangled_names.hpp"
#include "core/model/names.hpp"
#include "core/ptx/describe.hpp"
#include "tests/tools/debug_info/fixture_files.hpp"
#include "tools/debug_info/outputs.hpp"

namespace warpdiff::detail::tools {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view awkward_ptx = R"(
.version 8.0 // .entry in_a_comment() {
.target sm_80, debug
/* } .entry in_another() {
*/
.file 1 "a \" ; } // path.cu"
.extern .func (.param .b32 result) vprintf (.param .b64 a, .param .b64 b);
.func helper();
.func other_name();
.global .attribute(.managed) .align 8 .v2 .f32 grid[2][0x3] = {{0f00000000}, {1.5}};
.const .u64 links[] = {generic(grid)+8, helper};
.global .u64 unreached, second;
.visible .entry kernel(.param .align 8 .b8 bytes[24], .param .u64 .ptr .align 1 pointer)
.reqntid 4, 8
.pragma "nounroll";
{
  .reg .pred %p<2>;
  { .reg .b32 unreached; { mov.b32 {unreached, _}, %r1; } }
again: @!%p1 ld.shared::cta.v2.u32 {%r1, %r2}, [links+4];
  .loc 1 2 3, function_name $L__info, inlined_at 1 1 1
  call other_name, ();
}
.func helper() { ret; }
.alias other_name, helper;
.section .debug_str { $L__info: .b8 95,90 }
)";

TEST(PtxModule, ReadsDeclarations) {
  const ptx::Module module(awkward_ptx);
  EXPECT_THAT(module.functions(), ElementsAre(testing::Key("helper"), testing::Key("kernel"),
                                              testing::Key("other_name"), testing::Key("vprintf")));
  EXPECT_TRUE(module.find_function("other_name")->is_defined);
  EXPECT_FALSE(module.find_function("vprintf")->is_defined);

  const ptx::Function& kernel = *module.find_function("kernel");
  EXPECT_TRUE(kernel.is_entry);
  EXPECT_EQ(kernel.max_threads, 32U);
  EXPECT_EQ(kernel.parameters.at(0).size, 24U);
  EXPECT_EQ(kernel.parameters.at(1).size, 8U);

  EXPECT_EQ(module.find_variable("grid")->size, 48U);
  EXPECT_EQ(module.find_variable("second")->size, 8U);
  EXPECT_FALSE(module.find_variable("grid")->holds_addresses);
  EXPECT_TRUE(module.find_variable("links")->holds_addresses);
  EXPECT_EQ(module.find_variable("links")->space, ".const");
}

TEST(PtxModule, ReadsInstructions) {
  const ptx::Module module(awkward_ptx);
  std::vector<std::string> instructions;
  for (const ptx::Statement& statement : module.find_function("kernel")->body) {
    if (statement.kind == ptx::StatementKind::instruction) {
      instructions.push_back(std::string(statement.opcode->text) + "/" +
                             std::to_string(statement.operands.size()));
    }
  }
  EXPECT_THAT(instructions, ElementsAre("mov/2", "ld/2", "call/2"));
}

TEST(PtxReach, FollowsInitialisersAndAliasesButNotShadowedNames) {
  const ptx::Module module(awkward_ptx);
  const ptx::Reach reach = ptx::reach_of(module, *module.find_function("kernel"));
  EXPECT_THAT(reach.functions,
              ElementsAre(module.find_function("kernel"), module.find_function("helper")));
  EXPECT_THAT(reach.variables,
              ElementsAre(module.find_variable("links"), module.find_variable("grid")));
}

TEST(PtxModule, NamesTheLineOfAnError) {
  for (const std::string bad : {"/* open", ".file 1 \"open", ".entry k() { ret;", ".global .u32;",
                                ".global .u32 a[x];", "stray", ".entry k() { mov.u32 a,,b; }"}) {
    const std::string source = ".version 8.0\n" + bad;
    EXPECT_THAT([&] { const ptx::Module module(source); },
                ThrowsMessage<Error>(HasSubstr("line 2")))
        << bad;
  }
}

/// Of each entry, by the name of its function.
std::map<std::string, std::string> hashes_of(const std::string& source,
                                             std::string_view ptxas_options = {}) {
  const ptx::Module module(source);
  std::map<std::string, std::string> hashes;
  for (const auto& [symbol, function] : module.functions()) {
    if (function.is_entry) {
      hashes[readable(without_parameters(function_name(symbol)))] =
          ptx::code_hash(ptx::reach_of(module, function), ptxas_options);
    }
  }
  return hashes;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

constexpr std::size_t hashed_kernels = 11;

TEST(CodeHash, SurvivesPathsLinesNamespacesAndNeighbours) {
  for (const std::string suffix : {".ptx", "_debug.ptx"}) {
    const auto original = hashes_of(fixture_text("hashed" + suffix));
    const auto moved = hashes_of(fixture_text("moved" + suffix));
    ASSERT_EQ(original.size(), hashed_kernels);
    for (const auto& [kernel, hash] : original) {
      EXPECT_EQ(moved.at(kernel), hash) << kernel << suffix;
    }
  }
}

TEST(CodeHash, ChangesWithAnythingThatTheKernelReaches) {
  const std::string source = fixture_text("hashed.ptx");
  const auto original = hashes_of(source);
  ASSERT_EQ(original.size(), hashed_kernels);
  for (const auto& changed : {hashes_of(fixture_text("changed.ptx")), hashes_of(source, "-O0"),
                              hashes_of(replaced(source, ".target sm_75", ".target sm_80"))}) {
    for (const auto& [kernel, hash] : original) {
      EXPECT_NE(changed.at(kernel), hash) << kernel;
    }
  }
}

TEST(CodeHash, CountsAnAssertsLineOnlyIfOtherCodeUsesTheValue) {
  const std::string only_reported = R"(.entry k() {
    mov.u32 %r1, 12;
    selp.b32 %r2, %r1, 13, %p1;
    st.param.b32 [line], %r2;
    call __assertfail, (text, file, line, function, size);
    ret;
  })";
  const std::string also_stored = replaced(only_reported, "ret;", "st.global.u32 [%rd1], %r1;");
  EXPECT_EQ(hashes_of(only_reported), hashes_of(replaced(only_reported, "12", "99")));
  EXPECT_EQ(hashes_of(also_stored), hashes_of(replaced(also_stored, "13", "99")));
  EXPECT_NE(hashes_of(also_stored), hashes_of(replaced(also_stored, "12", "99")));
}

std::string mutated(std::string text, std::mt19937& random) {
  constexpr std::array insertions{"{",  "}",    "(",        ")",         "[",     "]",
                                  ";",  ",",    ":",        "@",         "\"",    "/*",
                                  "\n", "\xff", " .entry ", " .shared ", " .loc "};
  for (unsigned edits = 1 + random() % 3; edits > 0; --edits) {
    const std::size_t position = random() % (text.size() + 1);
    if (random() % 2 == 0) {
      text.erase(position, random() % 40);
    } else {
      text.insert(position, insertions.at(random() % insertions.size()));
    }
  }
  return text;
}

TEST(PtxModule, ReadsOrRefusesAnyDamagedText) {
  struct Seed {
    std::string text;
    int rounds;
  };
  std::mt19937 random(1);
  for (const Seed& seed :
       {Seed{std::string(awkward_ptx), 2000}, {fixture_text("hashed.ptx"), 100}}) {
    int refused = 0;
    for (int round = 0; round < seed.rounds; ++round) {
      try {
        hashes_of(mutated(seed.text, random));
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 0);
    EXPECT_LT(refused, seed.rounds);
  }
}

}  // namespace
}  // namespace warpdiff::detail::tools
