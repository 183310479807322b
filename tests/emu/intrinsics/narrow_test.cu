// half and bfloat16. Operands are the types' bits, and every list is run for both.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cfenv>
#include <cstdint>
#include <vector>

#include <warpdiff/gtest.hpp>

#include "table.hpp"

// A user's own helpers must not be mistaken for those of warpdiff's CUDA headers.
template <class To, class From>
To bit_cast(From) = delete;
void to_bits(__half) = delete;
void widen(__half) = delete;

namespace conformance {

using Raw = std::uint16_t;

constexpr Raw half_one = 0x3c00;
constexpr Raw bfloat16_one = 0x3f80;

/// Any bits at all, or a number within a few binades of one.
Sample<Raw> narrow_floats(Raw one, Raw infinity) {
  Sample<Raw> sample;
  for (const int edge : {0, 1, int{one}, one + 1, infinity - 1, int{infinity}, 0x7fff}) {
    sample.edges.insert(sample.edges.end(),
                        {static_cast<Raw>(edge), static_cast<Raw>(edge | 0x8000)});
  }
  sample.draw = [one](Random& random) {
    const auto bits = static_cast<Raw>(random());
    return random() % 2 == 0 ? bits : static_cast<Raw>((bits & 0x87ff) + one - 0x400);
  };
  return sample;
}

Sample<Raw> halves() {
  return narrow_floats(half_one, 0x7c00);
}

Sample<Raw> bfloat16s() {
  return narrow_floats(bfloat16_one, 0x7f80);
}

__device__ __half h(Raw bits) {
  return __ushort_as_half(bits);
}

__device__ __nv_bfloat16 bf(Raw bits) {
  return __ushort_as_bfloat16(bits);
}

__device__ __half2 h2(Raw low, Raw high) {
  return {h(low), h(high)};
}

__device__ __nv_bfloat162 bf2(Raw low, Raw high) {
  return {bf(low), bf(high)};
}

template <class Pair>
__device__ Wide packed(const Pair& pair) {
  return Bits(pair.y).value << 16 | Bits(pair.x).value;
}

/// A double that no float holds. It is never NaN, of whose payload the GPU would keep a part.
__device__ double lengthened(float x) {
  return fmin(__dmul_rn(x, 1.000001), 1e300);
}

#define TO_OTHERS(from, x)                                                                    \
  IN_EACH_MODE(from##2short, x), IN_EACH_MODE(from##2ushort, x), IN_EACH_MODE(from##2int, x), \
      IN_EACH_MODE(from##2uint, x), IN_EACH_MODE(from##2ll, x), IN_EACH_MODE(from##2ull, x),  \
      from##2float(x)
#define FROM_INTEGERS(to)                                                                     \
  IN_EACH_MODE(__short2##to, a), IN_EACH_MODE(__ushort2##to, a), IN_EACH_MODE(__int2##to, a), \
      IN_EACH_MODE(__uint2##to, a), IN_EACH_MODE(__ll2##to, a), IN_EACH_MODE(__ull2##to, a)

CONFORMANCE_TABLE(FromHalf, Raw, Bits, TO_OTHERS(__half, h(a)));
CONFORMANCE_TABLE(FromBfloat16, Raw, Bits, TO_OTHERS(__bfloat16, bf(a)));
CONFORMANCE_TABLE(FromIntegers, Wide, Bits, FROM_INTEGERS(half), FROM_INTEGERS(bfloat16));
CONFORMANCE_TABLE(FromFloats, float, Bits, IN_EACH_MODE(__float2half, a),
                  IN_EACH_MODE(__float2bfloat16, a), __double2half(lengthened(a)),
                  __double2bfloat16(lengthened(a)), __nv_fp8_e4m3(a), __nv_fp8_e5m2(a));

TEST(NarrowFloats, ConvertToOtherTypes) {
  const Results<FromHalf> from_half({{0x4100}}, halves());
  EXPECT_EQ(from_half.at<float>("__half2float(h(a))"), 2.5F);
  EXPECT_EQ(from_half.at<int>("__half2int_rn(h(a))"), 2);
  const Results<FromBfloat16> from_bfloat16({{0x4020}}, bfloat16s());
  EXPECT_EQ(from_bfloat16.at<int>("__bfloat162int_ru(bf(a))"), 3);
}

TEST(NarrowFloats, ConvertFromOtherTypes) {
  const Results<FromIntegers> integers({{257}}, words<Wide>());
  EXPECT_EQ(integers.at<Raw>("__int2bfloat16_rz(a)"), 0x4380);
  EXPECT_EQ(integers.at<Raw>("__int2bfloat16_ru(a)"), 0x4381);
  const Results<FromFloats> floats({{1.0001F}}, reals<float>(-26, 17, {65504, 65520}));
  EXPECT_EQ(floats.at<Raw>("__float2half_rn(a)"), half_one);
  EXPECT_EQ(floats.at<Raw>("__float2half_ru(a)"), half_one + 1);
}

template <class T>
__device__ T stepped(T x) {
  x++;
  x += x;
  return --x;
}

template <class T>
__device__ T summed_atomically(Raw* word, T x, T y) {
  T* const sum = reinterpret_cast<T*>(word);
  __stwb(sum, x);
  atomicAdd(sum, y);
  return __ldcg(sum);
}

template <class Pair>
__device__ Wide summed_in_shared(Pair x, Pair y) {
  __shared__ Pair sums[block_size];
  sums[threadIdx.x] = x;
  atomicAdd(&sums[threadIdx.x], y);
  return packed(sums[threadIdx.x]);
}

#define ON_ONE(x, y, z)                                                                           \
  x + y, x - y, x *y, -x, stepped(x), __hadd_sat(x, y), __hmul_rn(x, y), __hfma(x, y, z),         \
      __hfma_sat(x, y, z), __hfma_relu(x, y, z), __habs(x), __hmin(x, y), __hmax_nan(x, y),       \
      x == y, x != y, x < y, x >= y, __hgtu(x, y), __hisnan(x), __hisinf(x), htrunc(x), hceil(x), \
      hfloor(x), hrint(x), summed_atomically(word, x, y), __shfl_xor_sync(all, x, 1)
#define ON_PAIRS(x, y, z)                                                                   \
  packed(x + y), packed(x - y), packed(x* y), packed(stepped(x)), packed(__hfma2(x, y, z)), \
      packed(__hfma2_relu(x, y, z)), packed(__hcmadd(x, y, z)), packed(h2floor(x)), x == y, \
      x != y, x <= y, x > y, __hlt2_mask(x, y), summed_in_shared(x, y),                     \
      packed(__shfl_down_sync(all, x, 3, 8))

CONFORMANCE_TABLE(HalfArithmetic, Raw, Bits, ON_ONE(h(a), h(b), h(c)),
                  ON_PAIRS(h2(a, b), h2(b, c), h2(c, a)));
CONFORMANCE_TABLE(Bfloat16Arithmetic, Raw, Bits, ON_ONE(bf(a), bf(b), bf(c)),
                  ON_PAIRS(bf2(a, b), bf2(b, c), bf2(c, a)));

TEST(NarrowFloats, HalfArithmetic) {
  const Results<HalfArithmetic> table({{half_one, half_one, half_one}}, halves());
  EXPECT_EQ(table.at<Raw>("h(a) + h(b)"), 0x4000);
  EXPECT_EQ(table.at<Raw>("stepped(h(a))"), 0x4200);
  EXPECT_EQ(table.at<Raw>("summed_atomically(word, h(a), h(b))"), 0x4000);
}

TEST(NarrowFloats, Bfloat16ArithmeticRoundsOnce) {
  // 1.0625 * 1.0625 lies halfway between two values, so the tiniest addend decides.
  const Results<Bfloat16Arithmetic> table({{0x3f88, 0x3f88, 1}}, bfloat16s());
  EXPECT_EQ(table.at<Raw>("bf(a) * bf(b)"), 0x3f90);
  EXPECT_EQ(table.at<Raw>("__hfma(bf(a), bf(b), bf(c))"), 0x3f91);
}

#if CUDART_VERSION >= 12080
#define TANGENTS(x) , htanh(x), htanh_approx(x)
#else
#define TANGENTS(x)
#endif
#define MATHS(x, y)                                                                                \
  x / y, hsqrt(x), hrsqrt(x), hrcp(x), hlog(x), hlog2(x), hlog10(x), hexp(x), hexp2(x), hexp10(x), \
      hsin(x), hcos(x) TANGENTS(x)

CONFORMANCE_TABLE(HalfMaths, Raw, float, MATHS(h(a), h(b)), h2exp(h2(a, b)).y,
                  (h2(a, b) / h2(b, c)).y);
CONFORMANCE_TABLE(Bfloat16Maths, Raw, float, MATHS(bf(a), bf(b)), h2exp(bf2(a, b)).y,
                  (bf2(a, b) / bf2(b, c)).y);

TEST(NarrowFloats, Maths) {
  const Results<HalfMaths> half({{0x4400}}, halves(),
                                {/*ulps=*/1, /*absolute=*/0x1p-24, /*digits=*/11});
  EXPECT_EQ(half.at("hrsqrt(h(a))"), 0.5F);
  const Results<Bfloat16Maths> bfloat16({{0x4080}}, bfloat16s(),
                                        {/*ulps=*/1, /*absolute=*/0, /*digits=*/8});
  EXPECT_EQ(bfloat16.at("hexp2(bf(a))"), 16);
}

/// nvcc fuses each product with its sum, and the emulator rounds both.
struct Polynomial {
  __half* out;
  __device__ void operator()() const {
    const __half x = __float2half(static_cast<float>(threadIdx.x) / 67);
    __half sum = 1;
    for (int i = 0; i < 8; ++i) {
      sum = sum * x + __half(0.3F);
    }
    out[threadIdx.x] = sum;
  }
};

TEST(NarrowFloats, TheDefaultComparisonAllowsFusedOperators) {
  warpdiff::Harness harness;
  auto out = harness.buffer<__half>("out", 64);
  EXPECT_TRUE(warpdiff::is_clean(harness.run({1, 64}, Polynomial{out.data()})));
  EXPECT_NEAR(__half2float(out.to_vector()[0]), 0.3, 1e-3);
}

#ifdef WARPDIFF_EMULATOR

TEST(NarrowFloats, OnlyOperationsThatMayBeFusedFollowTheAmbientMode) {
  const __half one = 1;
  const __half tiny = 0x1p-14F;
  std::fesetround(FE_UPWARD);
  const Raw may_be_fused = __half_as_ushort(one + tiny);
  const Raw never_fused = __half_as_ushort(__hadd_rn(one, tiny));
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(may_be_fused, half_one + 1);
  EXPECT_EQ(never_fused, half_one);
}

#endif

}  // namespace conformance
