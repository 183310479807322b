#include "emu/engine/race_filter.hpp"

#include <gtest/gtest.h>

#include <array>
#include <span>

#include "emu/engine/memory_access.hpp"
#include "emu/engine/random.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr std::uint64_t block_threads = 1024;
constexpr std::size_t histories = 20000;
constexpr std::array exact_uses{race_filter::plain_read, race_filter::plain_read,
                                race_filter::plain_write, race_filter::atomic32};
constexpr std::array all_uses{
    race_filter::plain_read, race_filter::plain_write,
    race_filter::atomic16,   race_filter::atomic32,
    race_filter::atomic64,   race_filter::atomic32 | race_filter::block_scoped};

struct Flagged {
  bool by_usual_cell = false;
  bool by_byte_cell = false;
};

/// Gives both cells a few accesses, by the first and last threads of the first and last blocks.
Flagged try_history(const ByteFilter& bytes, std::size_t offset, std::uint64_t blocks,
                    std::span<const race_filter::Uses> uses) {
  Random random(mix(offset));
  Flagged flagged;
  std::uint64_t cell = 0;
  std::array<std::uint32_t, 2> phases{};
  const std::size_t usual_side = random.below(2);
  for (int access = 0; access < 4; ++access) {
    const std::size_t side = random.below(8) == 0 ? 1 - usual_side : usual_side;
    phases.at(side) += random.below(3);
    const ByteFilter::Owner owner{
        side * (blocks - 1), phases.at(side),
        static_cast<std::uint32_t>(random.below(2) * (block_threads - 1))};
    const race_filter::Uses use = uses[random.below(uses.size())];
    flagged.by_usual_cell |= race_filter::update_cell(
        cell, false, race_filter::owner_of(owner.block, owner.phase, owner.thread), use);
    flagged.by_byte_cell |= bytes.update(offset, owner, use);
  }
  return flagged;
}

TEST(ByteFilter, AgreesWithTheUsualCellWhileItHasRoom) {
  constexpr std::uint64_t blocks = 1000;
  const ByteFilter bytes(histories, blocks, block_threads);
  std::size_t candidates = 0;
  for (std::size_t offset = 0; offset < histories; ++offset) {
    ASSERT_FALSE(bytes.has_seen(offset));
    const Flagged flagged = try_history(bytes, offset, blocks, exact_uses);
    ASSERT_EQ(flagged.by_byte_cell, flagged.by_usual_cell) << "history " << offset;
    ASSERT_TRUE(bytes.has_seen(offset));
    candidates += flagged.by_byte_cell ? 1 : 0;
  }
  EXPECT_GT(candidates, histories / 4);
  EXPECT_LT(candidates, histories * 3 / 4);
}

TEST(ByteFilter, LosesNoCandidateWithNoRoomForPhases) {
  constexpr std::uint64_t blocks = 1 << 17;
  ASSERT_TRUE(ByteFilter::fits(blocks, block_threads));
  ASSERT_FALSE(ByteFilter::fits(blocks + 1, block_threads));
  const ByteFilter bytes(histories, blocks, block_threads);
  for (std::size_t offset = 0; offset < histories; ++offset) {
    const Flagged flagged = try_history(bytes, offset, blocks, all_uses);
    ASSERT_GE(flagged.by_byte_cell, flagged.by_usual_cell) << "history " << offset;
  }
}

}  // namespace
}  // namespace warpdiff::detail::emu
