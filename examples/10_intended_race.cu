// A race that is meant can be allowed, in one buffer. All other memory is still checked, and the
// report counts what was suppressed.

#include <warpdiff/gtest.hpp>

#include <vector>

/// Finds a multiple of `divisor`. Any will do, so the threads that have one just overwrite it.
struct FindAnyMultiple {
  int divisor;
  int* found;

  __host__ __device__ void operator()() const {
    const int candidate = 1 + threadIdx.x;
    if (candidate % divisor == 0) {
      *found = candidate;
    }
  }
};

TEST(IntendedRace, IsAnErrorByDefault) {
  warpdiff::Harness h;
  auto found = h.buffer("found", std::vector<int>{-1});
  const warpdiff::Report report = h.run({1, 64}, FindAnyMultiple{7, found.data()});
  EXPECT_TRUE(report.has(warpdiff::Kind::data_race)) << report;
}

TEST(IntendedRace, CanBeAllowed) {
  warpdiff::Harness h;
  auto found = h.buffer("found", std::vector<int>{-1});
  h.allow(found);
  found.compare(warpdiff::compare::ignored());  // The two sides may well have different winners.
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 64}, FindAnyMultiple{7, found.data()})));
  EXPECT_EQ(found.to_vector()[0] % 7, 0);
}
