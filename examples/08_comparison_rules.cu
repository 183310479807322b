// Each buffer can have its own rule for comparing the emulator's result with the GPU's.
// Structs are compared member by member, and their padding never. See docs/reference/comparing.md.

#include <warpdiff/gtest.hpp>

#include <cmath>
#include <vector>

struct Hit {
  int point;
  float distance;
};

/// Measures every point, and lists those within `radius`, in whatever order threads get there.
struct FindNear {
  const float2* points;
  float radius;
  float* distances;
  Hit* hits;
  int* hit_count;

  __host__ __device__ void operator()() const {
    const int point = threadIdx.x;
    const float distance = hypotf(points[point].x, points[point].y);
    distances[point] = distance;
    if (distance < radius) {
      hits[atomicAdd(hit_count, 1)] = {point, distance};
    }
  }
};

TEST(ComparisonRules, SuitEachOutput) {
  namespace compare = warpdiff::compare;
  constexpr int count = 64;
  constexpr float radius = 20;
  std::vector<float2> places;
  int expected_hits = 0;
  for (int point = 0; point < count; ++point) {
    places.push_back({point * 0.5f, 3});
    expected_hits += std::hypot(places.back().x, places.back().y) < radius;
  }

  warpdiff::Harness h;
  auto points = h.buffer("points", places);
  auto hit_count = h.buffer("hit_count", std::vector<int>{0});
  auto distances = h.buffer<float>("distances", count).compare(compare::ulps(4));
  auto hits = h.buffer<Hit>("hits", count).compare(compare::unordered(compare::relative(1e-6)));
  hits.partial();  // Its end stays unwritten.
  const FindNear find{points.data(), radius, distances.data(), hits.data(), hit_count.data()};
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, count}, find)));

  ASSERT_EQ(hit_count.to_vector()[0], expected_hits);
  for (const Hit& hit : hits.to_vector(0, expected_hits)) {
    EXPECT_FLOAT_EQ(hit.distance, std::hypot(places.at(hit.point).x, places.at(hit.point).y));
  }
}
