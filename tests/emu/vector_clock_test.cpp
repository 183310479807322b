#include "emu/checks/races/vector_clock.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <vector>

#include "emu/engine/random.hpp"

namespace warpdiff::detail::emu {
namespace {

using Times = std::map<VectorClock::Key, Time>;

/// A clock, and the plain map that it should behave like.
struct Modelled {
  VectorClock clock;
  Times times;

  [[nodiscard]] Time at(VectorClock::Key key) const {
    return times.contains(key) ? times.at(key) : 0;
  }

  void join(const Modelled& other) {
    clock.join(other.clock);
    for (const auto& [key, time] : other.times) {
      times[key] = std::max(at(key), time);
    }
  }
};

/// Neighbours and distant keys, with the least and the greatest.
std::vector<VectorClock::Key> random_keys(Random& random) {
  std::vector<VectorClock::Key> keys{0, ~VectorClock::Key{0}};
  while (keys.size() < 24) {
    const VectorClock::Key near = keys[random.below(keys.size())];
    keys.push_back(near ^ VectorClock::Key{1} << random.below(random.below(2) == 0 ? 4 : 64));
  }
  return keys;
}

void expect_like_maps(const Modelled& one, const Modelled& other,
                      const std::vector<VectorClock::Key>& keys) {
  bool includes = true;
  bool exceeds = false;
  for (const auto& [key, time] : other.times) {
    includes = includes && one.at(key) >= time;
    exceeds = exceeds || one.at(key) > time;
  }
  EXPECT_EQ(one.clock.includes(other.clock), includes);
  EXPECT_EQ(one.clock.exceeds_any(other.times), exceeds);
  EXPECT_EQ(one.clock.empty(), one.times.empty());
  for (const VectorClock::Key key : keys) {
    EXPECT_EQ(one.clock.at(key), one.at(key)) << "key " << key;
  }
}

TEST(VectorClock, BehavesLikeAMap) {
  for (std::uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(mix(seed));
    const std::vector<VectorClock::Key> keys = random_keys(random);
    std::vector<Modelled> clocks(6);
    const auto any_clock = [&]() -> Modelled& { return clocks[random.below(clocks.size())]; };
    for (int step = 0; step < 200; ++step) {
      Modelled& target = any_clock();
      const VectorClock::Key key = keys[random.below(keys.size())];
      const auto time = static_cast<Time>(1 + random.below(5));
      const std::size_t choice = random.below(10);
      if (choice < 5) {
        target.join({VectorClock(key, time), {{key, time}}});
      } else if (choice < 9) {
        target.join(any_clock());
      } else {
        target = {};
      }
      // Any clock, since one that shares nodes with the target must not have changed.
      const Modelled& one = any_clock();
      expect_like_maps(one, any_clock(), keys);
    }
  }
}

}  // namespace
}  // namespace warpdiff::detail::emu
