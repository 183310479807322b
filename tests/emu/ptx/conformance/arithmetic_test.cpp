// What the recordings from an sm_90 GPU cannot show: newer forms, unknown forms, and the
// processor's rounding mode.

#include "emu/ptx/arithmetic/arithmetic.hpp"

#if __has_include(<cuda_fp4.h>)
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#endif
#include <gtest/gtest.h>

#include <array>
#include <bit>

#include "emu/ptx/arithmetic/rounding.hpp"

namespace warpdiff::detail::emu {
namespace {

std::optional<Computation> computation_of(const std::string& instruction) {
  const std::vector<ptx::Token> tokens = ptx::tokenize(instruction);
  ptx::Tokens rest = tokens;
  return find_computation(ptx::take_statement(rest));
}

/// The result in the first lane.
std::uint64_t compute(const std::string& opcode, const std::vector<std::uint64_t>& sources) {
  alignas(64) std::array<std::array<std::uint64_t, 32>, 4> registers{};
  std::vector<void*> operands{registers[0].data()};
  std::string instruction = opcode + " d";
  for (const std::uint64_t source : sources) {
    registers.at(operands.size())[0] = source;
    operands.push_back(registers[operands.size()].data());
    instruction += ", a";
  }
  const Computation computation = computation_of(instruction + ";").value();
  computation.function({operands.data(), 1, computation.mode, 0});
  return computation.results[0].is_wide() ? registers[0][0] : registers[0][0] & 0xffffffff;
}

std::uint64_t float_bits(float value) {
  return std::bit_cast<std::uint32_t>(value);
}

TEST(Arithmetic, AFormWithAnUnknownPartIsNotGuessed) {
  for (const char* instruction :
       {"add.s32 d, a;", "add.s32 d, a, b, c;", "add.new.s32 d, a, b;", "add d, a, b;",
        "add.s32.s32 d, a, b;", "mul.s32 d, a, b;", "mul.wide.s64 d, a, b;", "mov.b128 d, a;",
        "fma.rn.oob.f16 d, a, b, c;", "cvt.rs.f16x2.f32 d, a, b, c;", "cvt.f32 d, a;",
        "sin.f32 d, a;", "setp.s32 p, a, b;", "vadd.s32.s32.s32 d, a.b0, b;",
        "vshl.u32.u32.u32.sat.clamp d, a, b;", "ld.global.u32 d, [a];", "ret;"}) {
    EXPECT_FALSE(computation_of(instruction)) << instruction;
  }
}

TEST(Arithmetic, OnlyArithmeticToNearestFollowsTheProcessorsRounding) {
  const arithmetic::RoundingScope upward(arithmetic::Rounding::up, false);
  const std::uint64_t one = 0x3f800000;
  const std::uint64_t tiny = 0x30000000;
  EXPECT_EQ(compute("add.f32", {one, tiny}), one + 1);
  EXPECT_EQ(compute("fma.rn.f32", {one, one, tiny}), one + 1);
  EXPECT_EQ(compute("add.f16", {0x3c00, 1}), 0x3c01);
  EXPECT_EQ(compute("add.rz.f32", {one, tiny}), one);
  EXPECT_EQ(compute("cvt.rni.s32.f32", {one + 1}), 1);
  EXPECT_EQ(compute("cvt.rn.f32.s32", {0x1000001}), 0x4b800000);
  EXPECT_EQ(compute("cvt.rn.f16.f32", {one + 1}), 0x3c00);
  EXPECT_EQ(compute("ex2.approx.ftz.f32", {tiny}), one);
  EXPECT_EQ(arithmetic::ambient_rounding(), arithmetic::Rounding::up);
}

TEST(Arithmetic, BlackwellsFormsAreAsPtxDefinesThem) {
  const auto pair = [](float high, float low) { return float_bits(high) << 32 | float_bits(low); };
  EXPECT_EQ(compute("fma.rn.f32x2", {pair(2, 3), pair(4, 5), pair(1, -1)}), pair(9, 14));
  EXPECT_EQ(compute("max.f32", {float_bits(1), float_bits(-5), float_bits(2)}), float_bits(2));
  EXPECT_EQ(compute("max.abs.f32", {float_bits(1), float_bits(-5), float_bits(2)}), float_bits(5));
  EXPECT_EQ(compute("sub.f32.bf16", {0x4040, float_bits(0.25F)}), float_bits(2.75F));
  EXPECT_EQ(compute("fma.rn.f32.f16", {0x4000, 0x4200, float_bits(1)}), float_bits(7));
}

#if __has_include(<cuda_fp4.h>)

/// The toolkit's host code is the reference. The inputs have four bits of fraction, and so
/// include every tie.
TEST(Arithmetic, SmallFormatsAreWrittenAsTheToolkitDoes) {
  for (std::uint32_t upper = 0; upper < 0x10000; upper += 8) {
    const std::uint32_t bits = upper << 16;
    const float2 values{1, std::bit_cast<float>(bits)};
    const std::vector<std::uint64_t> sources{bits, float_bits(1)};
    const std::array<std::pair<const char*, unsigned>, 5> expected{{
        {"cvt.rn.satfinite.e2m1x2.f32",
         __nv_cvt_float2_to_fp4x2(values, __NV_E2M1, cudaRoundNearest)},
        {"cvt.rn.satfinite.e2m3x2.f32",
         __nv_cvt_float2_to_fp6x2(values, __NV_E2M3, cudaRoundNearest)},
        {"cvt.rn.satfinite.e3m2x2.f32",
         __nv_cvt_float2_to_fp6x2(values, __NV_E3M2, cudaRoundNearest)},
        {"cvt.rz.ue8m0x2.f32", __nv_cvt_float2_to_e8m0x2(values, __NV_NOSAT, cudaRoundZero)},
        {"cvt.rp.satfinite.ue8m0x2.f32",
         __nv_cvt_float2_to_e8m0x2(values, __NV_SATFINITE, cudaRoundPosInf)},
    }};
    for (const auto& [opcode, result] : expected) {
      ASSERT_EQ(compute(opcode, sources), result) << opcode << " " << values.y;
    }
  }
}

TEST(Arithmetic, SmallFormatsAreReadAsTheToolkitDoes) {
  const auto word = [](auto pair) { return std::uint64_t{pair.y} << 16 | pair.x; };
  for (std::uint16_t byte = 0; byte < 0x100; ++byte) {
    const std::uint16_t sixes = byte % 64 << 8 | byte / 4;
    const std::uint16_t eights = byte << 8 | 0x7f;
    EXPECT_EQ(compute("cvt.rn.f16x2.e2m1x2", {byte}),
              word(__nv_cvt_fp4x2_to_halfraw2(byte, __NV_E2M1)));
    EXPECT_EQ(compute("cvt.rn.f16x2.e2m3x2", {sixes}),
              word(__nv_cvt_fp6x2_to_halfraw2(sixes, __NV_E2M3)));
    EXPECT_EQ(compute("cvt.rn.f16x2.e3m2x2", {sixes}),
              word(__nv_cvt_fp6x2_to_halfraw2(sixes, __NV_E3M2)));
    EXPECT_EQ(compute("cvt.rn.bf16x2.ue8m0x2", {eights}),
              word(__nv_cvt_e8m0x2_to_bf162raw(eights)));
  }
}

#endif

}  // namespace
}  // namespace warpdiff::detail::emu
