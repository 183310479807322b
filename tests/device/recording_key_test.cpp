#include <gtest/gtest.h>

#include <functional>
#include <set>

#include "device/recording/key.hpp"
#include "tests/device/sample_launch.hpp"

namespace warpdiff::detail::device {
namespace {

TEST(RecordingKey, IgnoresAddressesPaddingAndNames) {
  Sample elsewhere(20);
  elsewhere.job.regions[0].name = "renamed";
  elsewhere.kernel.gpu_symbol = "_GLOBAL__N__1234";
  elsewhere.build.ptx = "other kernels and lines";
  EXPECT_EQ(key_of(elsewhere.job), key_of(Sample(1).job));
}

TEST(RecordingKey, CoversEverythingThatTheOutcomeDependsOn) {
  const std::vector<std::function<void(Sample&)>> changes = {
      [](Sample&) {},
      [](Sample& s) { s.kernel.name += "2"; },
      [](Sample& s) { s.job.cooperative = true; },
      [](Sample& s) { s.job.shape.grid.z = 2; },
      [](Sample& s) { s.job.shape.block.y = 2; },
      [](Sample& s) { s.job.shape.shared_bytes = 4; },
      [](Sample& s) { s.job.shape.max_shared_bytes = 4; },
      [](Sample& s) { s.job.arguments[0][offsetof(Node, value)] ^= 1; },
      [](Sample& s) { s.job.arguments[0][offsetof(Node, bits)] ^= 1; },
      [](Sample& s) { s.job.arguments[1] = Bytes(8, 0); },
      [](Sample& s) { s.add_buffer("more", 0); },
      [](Sample& s) { s.memory(2) = Contents(4, poison_byte); },
      [](Sample& s) { s.memory(2) = Contents(8, poison_byte); },
      [](Sample& s) { put(s.memory(0), 12, 0); },
      [](Sample& s) { put(s.memory(0), 0, s.nodes); },
      [](Sample& s) { put(s.memory(0), 0, s.nodes - 4); },
      [](Sample& s) { put(s.memory(0), 0, s.arena); },
      [](Sample& s) { put(s.memory(0), 0, s.host); },
      [](Sample& s) { put(s.memory(0), 0, Address{0}); },
      // Untyped bytes that point into no buffer are data.
      [](Sample& s) { put(s.memory(1), 8, s.host); },
      [](Sample& s) { put(s.memory(1), 8, s.host + 1); },
      [](Sample& s) { put(s.memory(1), 8, s.released); },
  };
  std::set<std::string> launches;
  for (const auto& change : changes) {
    Sample sample(1);
    change(sample);
    EXPECT_TRUE(launches.insert(key_of(sample.job).launch).second) << launches.size();
  }
}

TEST(RecordingKey, TakesUnwrittenBytesAndWrittenPoisonAsEqual) {
  TestJob unwritten("kernel");
  TestJob written("kernel");
  unwritten.add_buffer("huge", std::size_t{64} << 30, node_layout());
  written.add_buffer("huge", std::size_t{64} << 30, node_layout());
  put(written.memory(0), (std::size_t{1} << 33) + offsetof(Node, padding), std::uint16_t{1});
  EXPECT_EQ(key_of(written.job), key_of(unwritten.job));
}

}  // namespace
}  // namespace warpdiff::detail::device
