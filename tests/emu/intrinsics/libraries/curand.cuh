#pragma once

// cuRAND's device generators.

#include <curand_kernel.h>

#include <warpdiff/gtest.hpp>

#include "../table.hpp"

namespace conformance {

template <class State>
__device__ State* seeded(unsigned seed, int sequence, unsigned offset) {
  __shared__ State states[block_size];
  curand_init(seed, sequence, offset, &states[threadIdx.x]);
  return &states[threadIdx.x];
}

#define XORWOW seeded<curandStateXORWOW>(a, lane, b % 5)
#define PHILOX seeded<curandStatePhilox4_32_10>(a, lane, b)
#define MRG seeded<curandStateMRG32k3a>(a, lane, b % 5)

CONFORMANCE_TABLE(RandomBits, unsigned, Bits, curand(XORWOW), curand(PHILOX), curand(MRG),
                  curand4(PHILOX).w, curand_uniform(XORWOW), curand_uniform_double(PHILOX));
CONFORMANCE_TABLE(RandomReals, unsigned, float, curand_normal(XORWOW), curand_uniform(MRG),
                  float(curand_normal_double(PHILOX)), float(curand_poisson(PHILOX, 3)),
                  float(curand_poisson(PHILOX, 100)));

TEST(Curand, GivesTheNumbersOfTheGpu) {
  const Results<RandomBits> bits({{0, 0}}, words<unsigned>());
  // Philox's published answer for a key and a counter of zero.
  EXPECT_EQ(bits.at<unsigned>(NAME_OF(curand(PHILOX))), 0x6627e8d5U);
  EXPECT_EQ(bits.at<unsigned>(NAME_OF(curand4(PHILOX).w)), 0x9b00dbd8U);
  const Results<RandomReals> reals({{0, 0}}, words<unsigned>(), {16, 1e-5});
  EXPECT_NEAR(reals.at(NAME_OF(curand_uniform(MRG))), 0.1270111, 1e-6);
}

__global__ void seed_each(curandState* states) {
  curand_init(1, threadIdx.x, 0, &states[threadIdx.x]);
}

TEST(Curand, SeedingChecksTheStateThatItWrites) {
  warpdiff::Options no_gpu;
  no_gpu.gpu = warpdiff::GpuMode::off;
  warpdiff::Harness h(no_gpu);
  auto states = h.buffer<curandState>("states", 32);
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 32}, seed_each, states.data())));
  EXPECT_TRUE(h.run({2, 32}, seed_each, states.data()).has(warpdiff::Kind::data_race));
  EXPECT_TRUE(h.run({1, 33}, seed_each, states.data()).has(warpdiff::Kind::out_of_bounds));
}

}  // namespace conformance
