// Integer intrinsics, warp functions, barriers and atomics: all bit for bit the GPU's.

#include <cstdint>
#include <vector>

#include <warpdiff/gtest.hpp>

#include "table.hpp"

namespace conformance {

using SignedWide = long long;

__device__ char4 bytes_of(unsigned word) {
  return make_char4(word, word >> 8, word >> 16, word >> 24);
}

__device__ ushort2 shorts_of(unsigned word) {
  return make_ushort2(word, word >> 16);
}

CONFORMANCE_TABLE(Words, unsigned, Bits, __popc(a), __clz(a), __ffs(a), __brev(a),
                  __fns(a, b % 32, int(c % 17) - 8), __byte_perm(a, b, c), __funnelshift_l(a, b, c),
                  __funnelshift_lc(a, b, c), __funnelshift_r(a, b, c), __funnelshift_rc(a, b, c),
                  __mul24(a, b), __umul24(a, b), __mulhi(a, b), __umulhi(a, b),
                  __hadd(int(a), int(b)), __rhadd(a, b), __uhadd(a, b), __urhadd(a, b),
                  __sad(a, b, c), __usad(a, b, c), __dp4a(a, b, c), __dp4a(int(a), int(b), int(c)),
                  __dp4a(bytes_of(a), bytes_of(b), int(c)), __dp2a_lo(a, b, c),
                  __dp2a_lo(int(a), int(b), int(c)), __dp2a_hi(a, b, c),
                  __dp2a_hi(int(a), int(b), int(c)),
                  __dp2a_hi(shorts_of(a), make_uchar4(1, 2, 3, 255), c), min(a, b),
                  max(int(a), int(b)), min(int(a), b), max(a, int(b)), umin(a, b), umax(a, b),
                  abs(int(a | 1)));

TEST(Integers, Words) {
  const Results<Words> table({{0xf0, 4, 10}, {0x33221100, 0x77665544, 0x7531}, {all, all, 1}},
                             words<unsigned>());
  EXPECT_EQ(table.at<int>("__popc(a)"), 4);
  EXPECT_EQ(table.at<int>("__clz(a)"), 24);
  EXPECT_EQ(table.at<unsigned>("__brev(a)"), 0x0f000000U);
  EXPECT_EQ(table.at<unsigned>("__fns(a, b % 32, int(c % 17) - 8)"), 5U);
  EXPECT_EQ(table.at<unsigned>("__byte_perm(a, b, c)", 1), 0x77553311U);
  EXPECT_EQ(table.at<unsigned>("__umulhi(a, b)", 2), 0xfffffffeU);
  EXPECT_EQ(table.at<int>("__dp4a(int(a), int(b), int(c))", 2), 5);
}

CONFORMANCE_TABLE(WideWords, Wide, Bits, __popcll(a), __clzll(a), __ffsll(a), __brevll(a),
                  __mul64hi(a, b), __umul64hi(a, b), llmin(a, b), llmax(a, b), ullmin(a, b),
                  ullmax(a, b), min(SignedWide(a), b), max(long(a), long(b)),
                  llabs(SignedWide(a | 1)));

TEST(Integers, WideWords) {
  const Results<WideWords> table({{Wide{1} << 63, 6}}, words<Wide>());
  EXPECT_EQ(table.at<int>("__ffsll(a)"), 64);
  EXPECT_EQ(table.at<SignedWide>("__mul64hi(a, b)"), -3);
  EXPECT_EQ(table.at<Wide>("min(SignedWide(a), b)"), 6U);
}

#define PACKED(name, ...) name##2(__VA_ARGS__), name##4(__VA_ARGS__)
#define EITHER_SIGN(name) PACKED(name##s, a, b), PACKED(name##u, a, b)

CONFORMANCE_TABLE(Simd, unsigned, Bits, PACKED(__vabs, a), PACKED(__vabsss, a), PACKED(__vneg, a),
                  PACKED(__vnegss, a), PACKED(__vadd, a, b), PACKED(__vaddss, a, b),
                  PACKED(__vaddus, a, b), PACKED(__vsub, a, b), PACKED(__vsubss, a, b),
                  PACKED(__vsubus, a, b), PACKED(__vhaddu, a, b), EITHER_SIGN(__vavg),
                  EITHER_SIGN(__vabsdiff), EITHER_SIGN(__vsad), EITHER_SIGN(__vmin),
                  EITHER_SIGN(__vmax), PACKED(__vcmpeq, a, b), PACKED(__vcmpne, a, b),
                  EITHER_SIGN(__vcmplt), EITHER_SIGN(__vcmple), EITHER_SIGN(__vcmpgt),
                  EITHER_SIGN(__vcmpge), PACKED(__vseteq, a, b), PACKED(__vsetne, a, b),
                  EITHER_SIGN(__vsetlt), EITHER_SIGN(__vsetle), EITHER_SIGN(__vsetgt),
                  EITHER_SIGN(__vsetge));

TEST(Integers, Simd) {
  const Results<Simd> table({{0x7f80ff01, 0x0180ff02}}, words<unsigned>());
  EXPECT_EQ(table.at<unsigned>("__vadd4(a, b)"), 0x8000fe03U);
  EXPECT_EQ(table.at<unsigned>("__vaddss4(a, b)"), 0x7f80fe03U);
  EXPECT_EQ(table.at<unsigned>("__vcmpeq4(a, b)"), 0x00ffff00U);
  EXPECT_EQ(table.at<unsigned>("__vsadu4(a, b)"), 0x7fU);
}

/// The result of a __vib function, above its predicate.
template <class T>
__device__ Wide with_flag(T (*function)(T, T, bool*), unsigned a, unsigned b) {
  bool flag = false;
  const unsigned result = function(a, b, &flag);
  return Wide{result} << 4 | flag;
}

__device__ Wide with_flags(unsigned (*function)(unsigned, unsigned, bool*, bool*), unsigned a,
                           unsigned b) {
  bool high = false;
  bool low = false;
  const unsigned result = function(a, b, &high, &low);
  return Wide{result} << 4 | high << 1 | low;
}

#define OF_THREE(name)                                                                    \
  name##_s32(a, b, c), name##_u32(a, b, c), name##_s16x2(a, b, c), name##_u16x2(a, b, c), \
      name##_s32_relu(a, b, c), name##_s16x2_relu(a, b, c)
#define FUSED(extreme)                                                                    \
  OF_THREE(__vi##extreme##3), OF_THREE(__viadd##extreme), __vi##extreme##_s32_relu(a, b), \
      __vi##extreme##_s16x2_relu(a, b), with_flag(__vib##extreme##_s32, a, b),            \
      with_flag(__vib##extreme##_u32, a, b), with_flags(__vib##extreme##_s16x2, a, b),    \
      with_flags(__vib##extreme##_u16x2, a, b)

CONFORMANCE_TABLE(Dpx, unsigned, Bits, FUSED(min), FUSED(max));

TEST(Integers, Dpx) {
  const Results<Dpx> table({{5, all, 3}}, words<unsigned>());
  EXPECT_EQ(table.at<int>("__viaddmax_s32(a, b, c)"), 4);
  EXPECT_EQ(table.at<int>("__vimin3_s32_relu(a, b, c)"), 0);
}

// Warps. Every lane takes part, so every source lane is present.

#define SHUFFLES(value, selector, width)                                                 \
  __shfl_sync(all, value, selector, width), __shfl_up_sync(all, value, selector, width), \
      __shfl_down_sync(all, value, selector, width), __shfl_xor_sync(all, value, selector, width)

CONFORMANCE_TABLE(Shuffles, Wide, Bits, SHUFFLES(lane, 1, 32), SHUFFLES(lane, int(b), 32),
                  SHUFFLES(lane, int(b), 16), SHUFFLES(lane, int(b), 8), SHUFFLES(lane, int(b), 4),
                  SHUFFLES(lane, int(b), 2), SHUFFLES(lane, int(b), 1), SHUFFLES(lane, 61, 8),
                  SHUFFLES(unsigned(a), 5, 32), SHUFFLES(long(a), 5, 32),
                  SHUFFLES(size_t(a), 5, 32), SHUFFLES(SignedWide(a), 5, 32), SHUFFLES(a, 5, 32),
                  SHUFFLES(short(a), 5, 32), SHUFFLES(__uint_as_float(a), 5, 32),
                  SHUFFLES(__longlong_as_double(a), 5, 32));

TEST(Warps, Shuffles) {
  const Results<Shuffles> table({}, words<Wide>());
  EXPECT_EQ(table.at<int>("__shfl_sync(all, lane, 1, 32)", 9), 1);
  EXPECT_EQ(table.at<int>("__shfl_sync(all, lane, 61, 8)", 9), 13);
  EXPECT_EQ(table.at<int>("__shfl_up_sync(all, lane, 1, 32)", 0), 0);
  EXPECT_EQ(table.at<int>("__shfl_down_sync(all, lane, 1, 32)", 9), 10);
  EXPECT_EQ(table.at<int>("__shfl_xor_sync(all, lane, 1, 32)", 9), 8);
}

template <class T>
__device__ Wide match_all(T value) {
  int equal = -1;
  const unsigned lanes = __match_all_sync(all, value, &equal);
  return Wide{lanes} << 4 | equal;
}

/// The lanes of the caller's parity.
__device__ unsigned alike(int lane) {
  return 0x55555555U << lane % 2;
}

#define VOTES(mask, predicate)                                                              \
  __ballot_sync(mask, predicate), __all_sync(mask, predicate), __any_sync(mask, predicate), \
      __uni_sync(mask, predicate)
#define REDUCTIONS(mask)                                                              \
  __reduce_add_sync(mask, a), __reduce_min_sync(mask, a), __reduce_max_sync(mask, a), \
      __reduce_add_sync(mask, int(a)), __reduce_min_sync(mask, int(a)),               \
      __reduce_max_sync(mask, int(a)), __reduce_and_sync(mask, a | b | c),            \
      __reduce_or_sync(mask, a& b& c), __reduce_xor_sync(mask, a)
#define BARRIERS(predicate) \
  __syncthreads_count(predicate), __syncthreads_and(predicate), __syncthreads_or(predicate)

CONFORMANCE_TABLE(Collectives, unsigned, Bits, VOTES(all, a & 4), VOTES(all, 0), VOTES(all, 2),
                  VOTES(all, lane < 3), VOTES(alike(lane), lane % 2), REDUCTIONS(all),
                  REDUCTIONS(alike(lane)), __reduce_add_sync(all, lane),
                  __shfl_xor_sync(alike(lane), a, 2), __match_any_sync(all, lane / 4),
                  __match_any_sync(all, a % 3), __match_any_sync(alike(lane), a % 3),
                  __match_any_sync(all, Wide(a % 3) << 40),
                  __match_any_sync(all, a % 2 == 0 ? 0.0F : -0.0F),
                  __match_any_sync(all, double(a % 3)), match_all(7), match_all(a),
                  match_all(Wide(lane) << 32), match_all(0.5), BARRIERS(a & 4), BARRIERS(0),
                  BARRIERS(2), BARRIERS(lane < 3));

TEST(Warps, VotesMatchesReductionsAndBarriers) {
  const Results<Collectives> table({}, words<unsigned>());
  EXPECT_EQ(table.at<unsigned>("__ballot_sync(all, lane < 3)"), 7U);
  EXPECT_EQ(table.at<int>("__uni_sync(alike(lane), lane % 2)"), 1);
  EXPECT_EQ(table.at<int>("__reduce_add_sync(all, lane)"), 496);
  EXPECT_EQ(table.at<unsigned>("__match_any_sync(all, lane / 4)", 5), 0xf0U);
  EXPECT_EQ(table.at<Wide>("match_all(7)"), 0xffffffff1U);
  EXPECT_EQ(table.at<int>("__syncthreads_count(lane < 3)"), 6);
  EXPECT_EQ(table.at<int>("__syncthreads_and(2)"), 1);
}

struct ActiveLanes {
  unsigned* masks;
  __device__ void operator()() const { masks[threadIdx.x] = __activemask(); }
};

TEST(Warps, ActiveMaskHasTheCallerAndNoLaneBeyondTheBlock) {
  warpdiff::Harness h;
  // Which other lanes run together is the scheduler's choice.
  auto masks = h.buffer<unsigned>("masks", 5).compare(warpdiff::compare::ignored());
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 5}, ActiveLanes{masks.data()})));
  EXPECT_EQ(masks.to_vector()[3] & 0xffffffe8, 8U);
}

// Atomics, first on a word that one thread has to itself, so that no order matters.

/// Sets a word to `initial`, for an atomic to update.
template <class T>
__device__ T* holding(T* word, T initial) {
  *word = initial;
  return word;
}

template <class T>
__device__ T* shared_word() {
  __shared__ T words[block_size];
  return &words[threadIdx.x];
}

/// What an atomic left in `word`, or its complement if the atomic did not return the old value.
template <class T>
__device__ Wide left_by(T returned, const T* word, T old) {
  const Wide bits = Bits(*word).value;
  return Bits(returned).value == Bits(old).value ? bits : ~bits;
}

#define ATOMIC_IN(word, name, ...) left_by(name(holding(word, a), __VA_ARGS__), word, a)
#define ATOMIC(name, ...)                                                         \
  ATOMIC_IN(word, name, __VA_ARGS__), ATOMIC_IN(word, name##_block, __VA_ARGS__), \
      ATOMIC_IN(word, name##_system, __VA_ARGS__),                                \
      ATOMIC_IN(shared_word<Operand>(), name, __VA_ARGS__)
#define ORDER_AND_BITS                                                                   \
  ATOMIC(atomicMin, b), ATOMIC(atomicMax, b), ATOMIC(atomicAnd, b), ATOMIC(atomicOr, b), \
      ATOMIC(atomicXor, b)
#define SUM_AND_SWAPS ATOMIC(atomicAdd, b), ATOMIC(atomicExch, b), ATOMIC(atomicCAS, b, c)

CONFORMANCE_TABLE(IntAtomics, int, Bits, SUM_AND_SWAPS, ORDER_AND_BITS, ATOMIC(atomicSub, b));
CONFORMANCE_TABLE(UnsignedAtomics, unsigned, Bits, SUM_AND_SWAPS, ORDER_AND_BITS,
                  ATOMIC(atomicSub, b), ATOMIC(atomicInc, b), ATOMIC(atomicDec, b));
CONFORMANCE_TABLE(WideAtomics, Wide, Bits, SUM_AND_SWAPS, ORDER_AND_BITS);
CONFORMANCE_TABLE(SignedWideAtomics, SignedWide, Bits, ORDER_AND_BITS);
CONFORMANCE_TABLE(ShortAtomics, std::uint16_t, Bits, ATOMIC_IN(word, atomicCAS, b, c));
CONFORMANCE_TABLE(FloatAtomics, float, Bits, ATOMIC(atomicAdd, b), ATOMIC(atomicExch, b));
CONFORMANCE_TABLE(DoubleAtomics, double, Bits, ATOMIC(atomicAdd, b));

TEST(Atomics, Signed) {
  const Results<IntAtomics> ints({{-2, 3}}, words<int>());
  EXPECT_EQ(ints.at<int>(NAME_OF(ATOMIC_IN(word, atomicMin_block, b))), -2);
  EXPECT_EQ(ints.at<int>(NAME_OF(ATOMIC_IN(word, atomicSub, b))), -5);
  const Results<SignedWideAtomics> wide({{-2, 3}}, words<SignedWide>());
  EXPECT_EQ(wide.at<SignedWide>(NAME_OF(ATOMIC_IN(word, atomicMax, b))), 3);
}

TEST(Atomics, Unsigned) {
  const Results<UnsignedAtomics> table({{7, 7, 9}, {0, 7}}, words<unsigned>());
  EXPECT_EQ(table.at<unsigned>(NAME_OF(ATOMIC_IN(word, atomicInc, b))), 0U);
  EXPECT_EQ(table.at<unsigned>(NAME_OF(ATOMIC_IN(word, atomicDec, b)), 1), 7U);
  const Results<WideAtomics> wide({{all, 1}}, words<Wide>());
  EXPECT_EQ(wide.at<Wide>(NAME_OF(ATOMIC_IN(word, atomicAdd_system, b))), Wide{1} << 32);
  const Results<ShortAtomics> shorts({{7, 7, 9}}, words<std::uint16_t>());
  EXPECT_EQ(shorts.at<std::uint16_t>(NAME_OF(ATOMIC_IN(word, atomicCAS, b, c))), 9);
}

TEST(Atomics, FloatSumsFlushSubnormalsInGlobalMemoryOnly) {
  const Results<FloatAtomics> floats({{0x1p-140F, 0x1p-140F}}, reals<float>(-130, -120));
  EXPECT_EQ(floats.at<float>(NAME_OF(ATOMIC_IN(word, atomicAdd, b))), 0);
  EXPECT_EQ(floats.at<float>(NAME_OF(ATOMIC_IN(shared_word<Operand>(), atomicAdd, b))), 0x1p-139F);
  const Results<DoubleAtomics> doubles({{0x1p-1070, 0x1p-1070}}, reals<double>(-1026, -1016));
  EXPECT_EQ(doubles.at<double>(NAME_OF(ATOMIC_IN(word, atomicAdd, b))), 0x1p-1069);
}

struct Totals {
  Wide sum;
  int greatest;
  unsigned wrapped;
  unsigned product;
  float halves;
};

/// Every thread updates the same words, by operations that commute.
struct Contend {
  Totals* totals;
  __device__ void operator()() const {
    const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&totals->sum, Wide{id} << 32);
    atomicMax(&totals->greatest, static_cast<int>(id));
    atomicInc(&totals->wrapped, 99);
    atomicAdd(&totals->halves, 0.5F);
    unsigned seen = 1;
    unsigned expected = 0;
    while (id % 32 == 0 && seen != expected) {
      expected = seen;
      seen = atomicCAS(&totals->product, expected, expected * 3);
    }
  }
};

TEST(Atomics, NoUpdateIsLostUnderContention) {
  warpdiff::Harness h;
  auto totals = h.buffer("totals", std::vector<Totals>{{0, -1, 0, 1, 0}});
  EXPECT_TRUE(warpdiff::is_clean(h.run({4, 64}, Contend{totals.data()})));
  const Totals result = totals.to_vector()[0];
  EXPECT_EQ(result.sum, Wide{255 * 128} << 32);
  EXPECT_EQ(result.greatest, 255);
  EXPECT_EQ(result.wrapped, 56U);
  EXPECT_EQ(result.product, 6561U);
  EXPECT_EQ(result.halves, 128);
}

// Memory.

#define HINTED(load, store) (store(word, a), load(word))

__device__ unsigned spaces_of(const void* address) {
  return __isGlobal(address) << 8 | __isShared(address) << 4 | __isLocal(address);
}

CONFORMANCE_TABLE(Memory, unsigned, Bits, __ldg(&rows[row].b), HINTED(__ldca, __stwb),
                  HINTED(__ldcg, __stcg), HINTED(__ldcs, __stcs), HINTED(__ldlu, __stwt),
                  HINTED(__ldcv, __stwb), spaces_of(word), spaces_of(shared_word<unsigned>()),
                  spaces_of(&a));

TEST(Memory, CacheHintsAndAddressSpaces) {
  const Results<Memory> table({{11, 12}}, words<unsigned>());
  EXPECT_EQ(table.at<unsigned>("__ldg(&rows[row].b)"), 12U);
  EXPECT_EQ(table.at<unsigned>(NAME_OF(HINTED(__ldcs, __stcs))), 11U);
  EXPECT_EQ(table.at<unsigned>("spaces_of(word)"), 0x100U);
  EXPECT_EQ(table.at<unsigned>("spaces_of(shared_word<unsigned>())"), 0x010U);
  EXPECT_EQ(table.at<unsigned>("spaces_of(&a)"), 0x001U);
}

__constant__ unsigned constant_primes[4] = {2, 3, 5, 7};
__device__ unsigned device_squares[4] = {0, 1, 4, 9};

CONFORMANCE_TABLE(Variables, unsigned, Bits, constant_primes[a % 4], device_squares[b % 4]);

TEST(Memory, VariablesStartWithTheirInitialisers) {
  const Results<Variables> table({{2, 3}}, words<unsigned>());
  EXPECT_EQ(table.at<unsigned>("constant_primes[a % 4]"), 5U);
  EXPECT_EQ(table.at<unsigned>("device_squares[b % 4]"), 9U);
}

}  // namespace conformance
