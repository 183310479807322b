// The types that are inferred for a kernel of which only the PTX is known.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <random>

#include <warpdiff/error.hpp>

#include "core/model/demangled_names.hpp"
#include "core/model/library_files.hpp"
#include "core/ptx/describe.hpp"

namespace warpdiff::detail {
namespace {

std::string kernel_text(const std::string& body,
                        const std::string& header = "k(.param .b8 p[32])") {
  return fmt::format(".version 9.0\n.global .b8 table[64];\n.entry {} {{\n{}\n}}", header, body);
}

Build described(const std::string& text) {
  Build build{.ptx = text};
  ptx::describe_build(build);
  return build;
}

/// Such as "16: f4@0 *(4: i4@0)@8": the size, and each field's kind, size and offset. A pointer to
/// const is a `&`.
std::string sketch(const Build& build, const Layout& layout) {
  constexpr std::array letters{"i", "u", "f", "b", "f", "f", "*", "?"};
  std::string text = fmt::format("{}:", layout.size);
  for (const Field& field : layout.fields) {
    std::string detail = std::to_string(field.size * field.count);
    if (field.scalar == Scalar::pointer) {
      const auto pointee =
          std::ranges::find(build.elements, pointee_name(layout, field), &ElementDescription::name);
      detail = pointee == build.elements.end() ? "" : "(" + sketch(build, pointee->layout) + ")";
    }
    text += fmt::format(" {}{}@{}", field.to_const ? "&" : letters.at(int(field.scalar)), detail,
                        field.offset);
  }
  return text;
}

std::string first_parameter(const std::string& text) {
  const Build build = described(text);
  return sketch(build, build.kernels.at(0).parameters.at(0).layout);
}

// An array of {float, pointer to double}, in the untyped style of nvcc's newer back end.
const std::string rows_kernel = kernel_text(R"(
  ld.param.b64 %rows, [p+8]; cvta.to.global.u64 %base, %rows;
  mov.u32 %i, %tid.x; mul.wide.u32 %bytes, %i, 16; add.s64 %row, %base, %bytes;
  ld.global.b32 %weight, [%row]; ld.global.b64 %out, [%row+8];
  cvt.f64.f32 %wide, %weight; mov.b64 %copy, %wide; st.b64 [%out], %copy;
  ld.const.v2.f32 {%x, %y}, [table+8]; add.f32 %z, %x, %y;)");

TEST(InferredTypes, FollowPointersThroughClosuresAndStructs) {
  EXPECT_EQ(first_parameter(rows_kernel), "32: &(16: f4@0 ?4@4 *(8: f8@0)@8)@8");
  const Build build = described(rows_kernel);
  EXPECT_EQ(sketch(build, build.variables.at(0).element), "4: f4@0");
  EXPECT_THAT(build.kernels.at(0).variables, testing::ElementsAre(0));
}

TEST(InferredTypes, TakeWhatTheSymbolSpells) {
  EXPECT_EQ(first_parameter(kernel_text("", "_Z1kPK6float2(.param .u64 p)")),
            "8: &(8: f4@0 f4@4)@0");
  EXPECT_EQ(first_parameter(kernel_text("ld.param.u64 %a, [p]; st.f32 [%a+4], 0f3F800000;",
                                        "_Z1kPv(.param .u64 p)")),
            "8: *(4: f4@0)@0");
}

TEST(InferredTypes, CoverBothOfTwoBuffersThatAKernelChoosesFrom) {
  EXPECT_EQ(first_parameter(kernel_text(R"(
    ld.param.v2.u64 {%ping, %pong}, [p]; selp.b64 %next, %ping, %pong, %odd;
    loop: add.u32 %value, %laneid, 1; st.u32 [%next], %value; add.s64 %next, %next, 128; bra loop;)")),
            "32: *(4: u4@0)@0 *(4: u4@0)@8");
}

TEST(InferredTypes, DoNotTakeAnOffsetForAPointer) {
  EXPECT_EQ(first_parameter(kernel_text(R"(
    ld.param.u64 %a, [p]; ld.param.u64 %n, [p+8]; cvta.to.global.u64 %g, %a;
    add.s64 %at, %g, %n; st.u16 [%at], 1;)")),
            "32: *(2: ?2@0)@0 i8@8");
}

TEST(InferredTypes, LeaveAsPaddingOnlyWhatIsCertainlyUnread) {
  EXPECT_EQ(first_parameter(kernel_text(
                "mov.b64 %p, p; ld.param.v2.u8 {%unused, %n}, [%p+2]; nanosleep.u32 %n;")),
            "32: u1@3");
  for (const char* use :
       {"add.s64 %at, %p, %clock64; ld.param.u8 %n, [%at]; st.u8 [0], %n;",
        "cvta.param.u64 %g, %p; st.param.b64 [argument], %g;",
        "or.b64 %at, %p, 4; ld.param.u8 %n, [%at]; st.u8 [0], %n;", "prefetch.tensormap [%p];"}) {
    const Build build = described(kernel_text(std::string("mov.b64 %p, p;") + use));
    EXPECT_EQ(value_mask(build.kernels.at(0).parameters.at(0).layout), Bytes(32, 0xff)) << use;
  }
}

TEST(DescribedPtx, OfANewerVersionIsRefused) {
  EXPECT_THAT([] { described(".version 10.0\n"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("has version 10.0")));
}

TEST(DescribedPtx, SurvivesAnyDamage) {
  std::mt19937 random(1);
  int refused = 0;
  constexpr int rounds = 3000;
  for (int round = 0; round < rounds; ++round) {
    // Moving pieces about keeps more of the text parsable than random bytes would.
    std::string text = rows_kernel;
    text.replace(random() % text.size(), random() % 8,
                 rows_kernel.substr(random() % rows_kernel.size(), random() % 8));
    try {
      for (const Kernel& kernel : described(text).kernels) {
        for (const Parameter& parameter : kernel.parameters) {
          EXPECT_EQ(value_mask(parameter.layout).size(), parameter.layout.size);
        }
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(0), testing::Lt(rounds)));
}

TEST(KernelNames, AreCutToALine) {
  const std::string policy(100, 'P');
  EXPECT_EQ(cut_to_line("cub::CUB_300001_SM_800::sort<Agent<" + policy + ">, int>"),
            "cub::sort<Agent<...>, int>");
  EXPECT_EQ(cut_to_line("_ZN3libL5entryI" + policy), "lib::entry<...>");
  EXPECT_EQ(cut_to_line("reduce<Sum<float>>"), "reduce<Sum<float>>");
}

TEST(LibraryFiles, DoNotIncludeALibrarysExamples) {
  EXPECT_TRUE(is_library_file("/opt/cuda/bin/../include/cccl/cub/util_type.cuh"));
  EXPECT_TRUE(is_library_file("kokkos/core/src/Cuda/Kokkos_Cuda_Parallel_Range.hpp"));
  EXPECT_FALSE(is_library_file("/home/me/cccl/thrust/examples/sort.cu"));
  EXPECT_FALSE(is_library_file("/home/me/RAJA/examples/memoryManager.hpp"));
}

}  // namespace
}  // namespace warpdiff::detail
