// Float and double: conversions and rounding modes bit for bit, the maths library within its error.
// Then the names that, under a host compiler, could compile and mean something else.

#include <cuComplex.h>
#include <device_launch_parameters.h>
#include <math_constants.h>

#include <cfenv>
#include <climits>
#include <cmath>
#include <ctime>
#include <memory>
#include <vector>

#include <warpdiff/gtest.hpp>

#include "table.hpp"

namespace conformance {

/// With the limits of each integer type among the edges.
template <class Real>
Sample<Real> convertible() {
  return reals<Real>(-4, 66, {0x1p31, 0x1.fffffep30, 0x1p32, 0x1p63, 0x1p64});
}

#define TO_INTEGERS(from)                                                                \
  IN_EACH_MODE(from##2int, a), IN_EACH_MODE(from##2uint, a), IN_EACH_MODE(from##2ll, a), \
      IN_EACH_MODE(from##2ull, a)

CONFORMANCE_TABLE(FromFloat, float, Bits, TO_INTEGERS(__float), __float_as_int(a),
                  __float_as_uint(a), __saturatef(a), lrintf(a), llrintf(a));
CONFORMANCE_TABLE(FromDouble, double, Bits, TO_INTEGERS(__double), IN_EACH_MODE(__double2float, a),
                  __double_as_longlong(a), __double2hiint(a), __double2loint(a), llrint(a));
CONFORMANCE_TABLE(FromInteger, Wide, Bits, IN_EACH_MODE(__int2float, a),
                  IN_EACH_MODE(__uint2float, a), IN_EACH_MODE(__ll2float, a),
                  IN_EACH_MODE(__ull2float, a), IN_EACH_MODE(__ll2double, a),
                  IN_EACH_MODE(__ull2double, a), __int2double_rn(a), __uint2double_rn(a),
                  __int_as_float(a), __uint_as_float(a), __longlong_as_double(a),
                  __hiloint2double(a, b));

TEST(Conversions, FromFloat) {
  const Results<FromFloat> table({{2.5F}, {3e9F}, {NAN}, {-1}}, convertible<float>());
  EXPECT_EQ(table.at<int>("__float2int_rn(a)"), 2);
  EXPECT_EQ(table.at<int>("__float2int_ru(a)"), 3);
  EXPECT_EQ(table.at<int>("__float2int_rz(a)", 1), INT_MAX);
  EXPECT_EQ(table.at<int>("__float2int_rz(a)", 2), 0);
  EXPECT_EQ(table.at<unsigned>("__float2uint_rz(a)", 3), 0U);
}

TEST(Conversions, FromDouble) {
  const Results<FromDouble> table({{1 + 0x1p-40}, {NAN}}, convertible<double>());
  EXPECT_EQ(table.at<float>("__double2float_ru(a)"), 1 + 0x1p-23F);
  EXPECT_EQ(table.at<int>("__double2hiint(a)"), 0x3ff00000);
  EXPECT_EQ(table.at<int>("__double2int_rn(a)", 1), INT_MIN);
}

TEST(Conversions, FromInteger) {
  const Results<FromInteger> table({{0x1000001}}, words<Wide>());
  EXPECT_EQ(table.at<float>("__int2float_rn(a)"), 0x1000000);
  EXPECT_EQ(table.at<float>("__int2float_ru(a)"), 0x1000002);
}

CONFORMANCE_TABLE(RoundedFloats, float, Bits, IN_EACH_MODE(__fadd, a, b),
                  IN_EACH_MODE(__fsub, a, b), IN_EACH_MODE(__fmul, a, b),
                  IN_EACH_MODE(__fdiv, a, b), IN_EACH_MODE(__fmaf, a, b, c),
                  IN_EACH_MODE(__fmaf_ieee, a, b, c), IN_EACH_MODE(__frcp, a),
                  IN_EACH_MODE(__fsqrt, a), __frsqrt_rn(a), fminf(a, b), fmaxf(a, b), min(a, b),
                  max(a, b));
CONFORMANCE_TABLE(RoundedDoubles, double, Bits, IN_EACH_MODE(__dadd, a, b),
                  IN_EACH_MODE(__dsub, a, b), IN_EACH_MODE(__dmul, a, b),
                  IN_EACH_MODE(__ddiv, a, b), IN_EACH_MODE(__fma, a, b, c), IN_EACH_MODE(__drcp, a),
                  IN_EACH_MODE(__dsqrt, a), fmin(a, b), fmax(a, b), min(a, b), max(a, b));

TEST(RoundingModes, Float) {
  const Results<RoundedFloats> table({{1, 0x1p-30F}, {0, -0.0F}, {-0.0F, 0}},
                                     reals<float>(-20, 20));
  EXPECT_EQ(table.at<float>("__fadd_rn(a, b)"), 1);
  EXPECT_EQ(table.at<float>("__fadd_ru(a, b)"), 1 + 0x1p-23F);
  EXPECT_EQ(table.at<float>("__fsub_rz(a, b)"), 1 - 0x1p-24F);
  EXPECT_EQ(table.at<unsigned>("__fdiv_rn(a, b)", 1), 0x7fffffffU);
  for (const int row : {1, 2}) {
    EXPECT_TRUE(std::signbit(table.at<float>("fminf(a, b)", row)));
    EXPECT_FALSE(std::signbit(table.at<float>("fmaxf(a, b)", row)));
  }
}

TEST(RoundingModes, Double) {
  const Results<RoundedDoubles> table({{3}}, reals<double>(-40, 40));
  EXPECT_EQ(table.at<double>("__drcp_rd(a)"), 0x1.5555555555555p-2);
  EXPECT_EQ(table.at<double>("__drcp_ru(a)"), 0x1.5555555555556p-2);
}

#ifdef WARPDIFF_EMULATOR

/// The emulator's intrinsics are plain functions, so the host can call them in another mode.
class WhileRoundingUpward : public testing::Test {
  void SetUp() override { std::fesetround(FE_UPWARD); }
  void TearDown() override { std::fesetround(FE_TONEAREST); }
};

TEST_F(WhileRoundingUpward, ExactIntrinsicsStayPut) {
  EXPECT_EQ(__fadd_rn(1, 0x1p-30F), 1);
  EXPECT_EQ(__int2float_rn(0x1000001), 0x1000000);
  EXPECT_EQ(__float2int_rn(2.25F), 2);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
}

TEST_F(WhileRoundingUpward, FastIntrinsicsMoveByTheirAbsoluteError) {
  EXPECT_NEAR(__sinf(0), 4e-7, 1e-7);
  EXPECT_NEAR(__logf(1), 4e-7, 1e-7);
}

#endif

// The maths library. Each list is run in float, through the C++ overloads, and in double.

template <class Real>
__device__ Real fraction_of(Real x) {
  Real whole;
  return modf(x, &whole);
}

template <class Real>
__device__ Real significand_of(Real x) {
  int exponent;
  return frexp(x, &exponent);
}

template <class Real>
__device__ Real sine_of(void (*both)(Real, Real*, Real*), Real x) {
  Real sine;
  Real cosine;
  both(x, &sine, &cosine);
  return sine;
}

#define EXACT_MATHS                                                                            \
  abs(a), fabs(a), floor(a), ceil(a), trunc(a), round(a), rint(a), std::rint(a), nearbyint(a), \
      sqrt(a), fma(a, b, c), fmod(a, b), remainder(a, b), fdim(a, b), std::fmin(a, b),         \
      copysign(a, b), nextafter(a, b), ldexp(a, 3), scalbn(a, -3), logb(a), fraction_of(a),    \
      significand_of(a), Cell(isnan(a)), Cell(isinf(a)), Cell(isfinite(a)), Cell(signbit(a))

// CUDA documents at most 4 ULP for each of these, and the C library may add its own.
#define ELEMENTARY_MATHS                                                                        \
  exp(a), exp2(a), exp10(a), expm1(a), log(a), log2(a), log10(a), log1p(a), pow(a, b), cbrt(a), \
      rsqrt(a), rcbrt(a), hypot(a, b), sin(a), cos(a), tan(a), sinpi(a), cospi(a), asin(a),     \
      acos(a), atan(a), atan2(a, b), sinh(a), cosh(a), tanh(a), asinh(a), acosh(a), atanh(a),   \
      erf(a)

// And at most 10 for these.
#define SPECIAL_MATHS                                                                              \
  erfc(a), erfcx(a), erfinv(a), erfcinv(a), normcdf(a), normcdfinv(a), tgamma(a), lgamma(fabs(a)), \
      cyl_bessel_i0(a), cyl_bessel_i1(a)

// These have zeros, near which only the absolute error is bounded. The GPU's jn(2, 0) is NaN.
#define BESSEL_MATHS j0(a), j1(a), y0(a), y1(a), jn(2, fabs(a) + 1), yn(2, fabs(a) + 1)

__device__ float length_of(const Row<float>& row) {
  const float coordinates[] = {row.a, row.b, row.c};
  return normf(3, coordinates);
}

__device__ double inverse_length_of(const Row<double>& row) {
  const double coordinates[] = {row.a, row.b, row.c};
  return rnorm(3, coordinates);
}

CONFORMANCE_TABLE(ExactFloats, float, float, EXACT_MATHS);
CONFORMANCE_TABLE(ExactDoubles, double, double, EXACT_MATHS);
CONFORMANCE_TABLE(ElementaryFloats, float, float, ELEMENTARY_MATHS, rhypotf(a, b), norm3df(a, b, c),
                  rnorm3df(a, b, c), norm4df(a, b, c, 1), rnorm4df(a, b, c, 1),
                  length_of(rows[row]), sine_of(sincosf, a), sine_of(sincospif, a));
CONFORMANCE_TABLE(ElementaryDoubles, double, double, ELEMENTARY_MATHS, rhypot(a, b),
                  norm3d(a, b, c), rnorm3d(a, b, c), norm4d(a, b, c, 1), rnorm4d(a, b, c, 1),
                  inverse_length_of(rows[row]), sine_of<double>(sincos, a),
                  sine_of<double>(sincospi, a));
CONFORMANCE_TABLE(SpecialFloats, float, float, SPECIAL_MATHS);
CONFORMANCE_TABLE(SpecialDoubles, double, double, SPECIAL_MATHS);
CONFORMANCE_TABLE(BesselFloats, float, float, BESSEL_MATHS);
CONFORMANCE_TABLE(BesselDoubles, double, double, BESSEL_MATHS);

TEST(Maths, Exact) {
  const Results<ExactFloats> floats({{-0.5F}}, reals<float>(-6, 12));
  EXPECT_EQ(floats.at("abs(a)"), 0.5F);
  EXPECT_EQ(floats.at("round(a)"), -1);
  const Results<ExactDoubles> doubles({{2.5}}, reals<double>(-6, 12));
  EXPECT_EQ(doubles.at("rint(a)"), 2);
}

TEST(Maths, Elementary) {
  const Results<ElementaryFloats> floats({{4, 3, 12}}, reals<float>(-6, 6), {/*ulps=*/5});
  EXPECT_EQ(floats.at("rsqrt(a)"), 0.5F);
  EXPECT_EQ(floats.at("sinpi(a)"), 0);
  EXPECT_FLOAT_EQ(floats.at("norm3df(a, b, c)"), 13);
  const Results<ElementaryDoubles> doubles({{8, 6}}, reals<double>(-6, 6), {/*ulps=*/5});
  EXPECT_DOUBLE_EQ(doubles.at("rcbrt(a)"), 0.5);
  EXPECT_DOUBLE_EQ(doubles.at("rhypot(a, b)"), 0.1);
}

TEST(Maths, Special) {
  const Results<SpecialFloats> floats({{0.5F}}, reals<float>(-6, 6), {/*ulps=*/12});
  EXPECT_NEAR(floats.at("erfinv(a)"), 0.47693628, 1e-6);
  EXPECT_NEAR(floats.at("erfcx(a)"), 0.61569034, 1e-6);
  const Results<SpecialDoubles> doubles({{0.975}, {1}}, reals<double>(-6, 6, {1e-300}),
                                        {/*ulps=*/12});
  EXPECT_NEAR(doubles.at("normcdfinv(a)"), 1.959963984540054, 1e-14);
  EXPECT_NEAR(doubles.at("normcdf(a)", 1), 0.841344746068543, 1e-14);
  EXPECT_NEAR(doubles.at("cyl_bessel_i0(a)", 1), 1.266065877752008, 1e-14);
}

TEST(Maths, Bessel) {
  const Results<BesselFloats> floats({{1}}, reals<float>(-3, 5),
                                     {/*ulps=*/12, /*absolute=*/2.2e-6});
  EXPECT_NEAR(floats.at("j0(a)"), 0.76519769, 1e-6);
  const Results<BesselDoubles> doubles({{1}}, reals<double>(-3, 5),
                                       {/*ulps=*/12, /*absolute=*/5e-12});
  EXPECT_NEAR(doubles.at("y0(a)"), 0.088256964215677, 1e-12);
}

CONFORMANCE_TABLE(Fast, float, float, __sinf(a), __cosf(a), __tanf(a / 4), sine_of(__sincosf, a),
                  __expf(a), __exp10f(a), __logf(a), __log2f(a), __log10f(a), __powf(a, b),
                  __fdividef(a, b), fdividef(a, b), __fdividef(a, 0x1p127F));

TEST(Maths, FastIntrinsics) {
  const Sample<float> small{{0, 1, -1, NAN},
                            [](Random& random) { return draw_real<float>(random, -4, 1); }};
  const Results<Fast> table({{1, 4}, {-1, 2}}, small, {/*ulps=*/16, /*absolute=*/5e-7});
  EXPECT_NEAR(table.at("__expf(a)"), 2.7182818, 1e-6);
  EXPECT_NEAR(table.at("__sinf(a)"), 0.8414710, 1e-6);
  EXPECT_EQ(table.at("__fdividef(a, b)"), 0.25F);
  EXPECT_TRUE(std::isnan(table.at("__powf(a, b)", 1)));
}

struct NearZeros {
  float* out;
  __device__ void operator()() const {
    const float offset = 0x1p-16F * static_cast<float>(threadIdx.x);
    out[threadIdx.x] = __sinf(CUDART_PI_F + offset);
    out[blockDim.x + threadIdx.x] = __logf(1 + offset);
  }
};

TEST(Maths, TheDefaultComparisonAllowsAFastIntrinsicsAbsoluteError) {
  warpdiff::Harness h;
  auto out = h.buffer<float>("out", 128);
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 64}, NearZeros{out.data()})));
  EXPECT_NEAR(out.to_vector()[1], -0x1p-16, 1e-6);
}

// Names that could mean something else.

#if !defined(__CUDACC__) || !defined(__NVCC__) || __CUDACC_VER_MAJOR__ < 12
#error "kernels behind these guards would vanish, and headers would bring their own fminf"
#endif

static_assert(std::is_same_v<decltype(abs(-0.5F)), float>);
static_assert(std::is_same_v<decltype(sqrt(2.0F)), float>);
static_assert(std::is_same_v<decltype(rsqrt(2.0F)), float>);
static_assert(std::is_same_v<decltype(exp10(2.0F)), float>);
static_assert(std::is_same_v<decltype(min(-1, 1U)), unsigned>);
static_assert(std::is_same_v<decltype(max(1.0F, 1.0)), double>);

struct __align__(16) Aligned {
  float value;
};
static_assert(alignof(Aligned) == 16);

__device__ __noinline__ float magnitude(cuFloatComplex z) {
  return cuCabsf(z);
}

__device__ __forceinline__ float least(float x) {
  __builtin_assume(x > 0);
  return fminf(x, CUDART_INF_F);
}

__global__ void __launch_bounds__(32, 1)
    use_keywords(float* __restrict__ out, const __grid_constant__ Aligned in) {
  *out = least(magnitude(make_cuFloatComplex(in.value, 0)));
}

TEST(Names, KeywordsAndToolkitHeadersWork) {
  warpdiff::Harness h;
  auto out = h.buffer<float>("out", 1);
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 1}, use_keywords, out.data(), Aligned{-3})));
  EXPECT_EQ(out.to_vector()[0], 3);
}

struct ReadClocks {
  int* rising;
  __device__ void operator()() const {
    // The C library's clock ticks once a microsecond, so it would often stand still here.
    int count = 0;
    for (int i = 0; i < 100; ++i) {
      const clock_t before = clock();
      const long long before64 = clock64();
      __nanosleep(0);
      count += clock() != before && clock64() > before64;
    }
    *rising = count;
  }
};

TEST(Names, ClockIsTheGpusInAKernelAndTheCLibrarysOnTheHost) {
  warpdiff::Harness h;
  auto rising = h.buffer<int>("rising", 1);
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 1}, ReadClocks{rising.data()})));
  EXPECT_EQ(rising.to_vector()[0], 100);

  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  EXPECT_GE(std::clock(), used.tv_sec * CLOCKS_PER_SEC + used.tv_nsec / 1000);
}

}  // namespace conformance
