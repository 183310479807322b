#include "harness/compare/elements.hpp"

#include <gtest/gtest.h>

#include "tests/harness/compare/memory.hpp"

namespace warpdiff::detail::harness {
namespace {

using Ranges = std::vector<ElementRange>;

void define(Contents& defined, std::size_t offset, std::size_t bytes) {
  defined.write(offset, Bytes(bytes, 1));
}

TEST(Unwritten, JoinsRangesAcrossATerabyte) {
  constexpr std::uint64_t size = std::uint64_t{1} << 38;
  Contents defined(size * sizeof(int), 0);
  define(defined, 1'000'000 * sizeof(int), 10 * sizeof(int));
  const Unwritten found = find_unwritten(defined, ints);
  EXPECT_EQ(found.count, size - 10);
  EXPECT_EQ(found.ranges, (Ranges{{0, 999'999}, {1'000'010, size - 1}}));
  EXPECT_FALSE(found.more_ranges);
}

TEST(Unwritten, ListsOnlyTheFirstRanges) {
  const Unwritten found = find_unwritten(contents_of<int>({0, 1, 0, 0, 1, 0, 1, 0, 1, 0, 0}), ints);
  EXPECT_EQ(found.count, 7);
  EXPECT_EQ(found.ranges, (Ranges{{0, 0}, {2, 3}, {5, 5}, {7, 7}}));
  EXPECT_TRUE(found.more_ranges);
}

TEST(Unwritten, TakesAnyByteButPaddingAsWritten) {
  constexpr std::uint64_t straddling = Contents::chunk_bytes / sizeof(Particle);
  Contents defined(20'000 * sizeof(Particle), 0);
  define(defined, 1, 3);
  define(defined, Contents::chunk_bytes, 1);
  EXPECT_EQ(find_unwritten(defined, particles).ranges,
            (Ranges{{0, straddling - 1}, {straddling + 1, 19'999}}));
}

TEST(Unwritten, TakesABitFieldAsWrittenWithItsByte) {
  const Layout high_bits{"Flags", 1, {{.bits = 0xf0}}};
  EXPECT_EQ(find_unwritten(contents_of<std::uint8_t>({1, 0}), high_bits).ranges, (Ranges{{1, 1}}));
}

TEST(Unwritten, FindsNothingWhereNothingIsMissing) {
  EXPECT_EQ(find_unwritten(Contents(std::size_t{1} << 40, 1), ints).count, 0);
  EXPECT_EQ(find_unwritten(Contents(0, 0), ints).count, 0);
  EXPECT_EQ(find_unwritten(Contents(8, 0), Layout{"Empty", 1, {}}).count, 0);
}

}  // namespace
}  // namespace warpdiff::detail::harness
