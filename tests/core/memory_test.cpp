#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "core/model/address_space.hpp"
#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail::inline core {
namespace {

using testing::ElementsAre;

constexpr std::size_t chunk = Contents::chunk_bytes;

/// Contents, and the plain vector that it must always equal.
struct Modelled {
  Contents contents;
  Bytes model;

  Modelled(std::size_t size, std::uint8_t fill) : contents(size, fill), model(size, fill) {}
};

/// A position at or near a chunk's boundary, where the edge cases are.
std::size_t random_position(std::mt19937& random, std::size_t size) {
  const std::size_t after = (random() % 5) * chunk + random() % 3;
  return std::min(size, std::max<std::size_t>(after, 1) - 1);
}

std::vector<std::size_t> differing_chunks(const Bytes& first, const Bytes& second) {
  std::vector<std::size_t> indices;
  for (std::size_t start = 0; start < first.size(); start += chunk) {
    const std::size_t length = std::min(chunk, first.size() - start);
    if (!std::equal(&first[start], &first[start] + length, &second[start])) {
      indices.push_back(start / chunk);
    }
  }
  return indices;
}

TEST(Contents, BehavesAsAPlainVector) {
  constexpr std::size_t size = 3 * chunk + 17;
  std::mt19937 random(1);
  std::vector<Modelled> all{{size, 0}, {size, 1}, {size, 1}};
  for (int step = 0; step < 1000; ++step) {
    Modelled& one = all[random() % all.size()];
    const Modelled& other = all[random() % all.size()];
    const auto [start, end] =
        std::minmax({random_position(random, size), random_position(random, size)});
    Bytes bytes(end - start, random() % 3);
    if (random() % 100 == 0) {
      one = other;
    } else if (random() % 2 == 0) {
      one.contents.write(start, bytes);
      std::copy(bytes.begin(), bytes.end(), one.model.data() + start);
    } else {
      one.contents.read(start, bytes);
      ASSERT_TRUE(std::equal(bytes.begin(), bytes.end(), one.model.data() + start)) << step;
    }
    ASSERT_TRUE(other.contents.to_bytes() == other.model) << step;
    ASSERT_EQ(one.contents.differing_chunks(other.contents),
              differing_chunks(one.model, other.model));
    ASSERT_EQ(one.contents == other.contents, one.model == other.model);
  }
}

TEST(Contents, StoresOnlyWhatDiffersFromItsFillOrItsOriginal) {
  Contents original(std::size_t{1} << 40, poison_byte);
  original.write(5 * chunk, Bytes{1});
  Contents copy = original;
  copy.write(5 * chunk, Bytes{1});
  EXPECT_EQ(copy.find_chunk(5), original.find_chunk(5));
  copy.write(5 * chunk, Bytes{poison_byte});
  EXPECT_TRUE(copy.chunks().empty());
  EXPECT_EQ(original.chunks().size(), 1U);
}

TEST(Contents, RefusesRangesOutsideIt) {
  Contents contents(10, 0);
  Bytes two(2);
  EXPECT_THROW(contents.write(9, two), std::out_of_range);
  EXPECT_THROW(contents.read(SIZE_MAX, two), std::out_of_range);
  EXPECT_THROW(contents.set_chunk(0, two), std::out_of_range);
  EXPECT_TRUE(Contents().to_bytes().empty());
}

TEST(Layout, MasksPaddingOut) {
  const Layout layout{.size = 8,
                      .fields = {{.offset = 0, .bits = 0x03},
                                 {.offset = 0, .bits = 0x30},
                                 {.scalar = Scalar::float16, .offset = 2, .size = 2, .count = 2}}};
  EXPECT_THAT(value_mask(layout), ElementsAre(0x33, 0, 0xff, 0xff, 0xff, 0xff, 0, 0));
  EXPECT_EQ(value_mask(opaque_layout("blob", 3)), Bytes(3, 0xff));
  EXPECT_EQ(value_mask(scalar_layout("float", Scalar::float32, 4)), Bytes(4, 0xff));
}

TEST(AddressSpace, KeepsEachBufferWithinItsSlot) {
  for (std::size_t slot = 0; slot < address_space::slot_count; ++slot) {
    const Address start = address_space::buffer_address(slot);
    const Address end = start + address_space::capacity(slot);
    ASSERT_EQ(start % 256, 0U);
    ASSERT_TRUE(address_space::contains(end));
    ASSERT_EQ(address_space::slot_of(start - 1), slot);
    ASSERT_EQ(address_space::slot_of(end), slot);
  }
  EXPECT_FALSE(address_space::contains(address_space::base - 1));
  EXPECT_FALSE(address_space::contains(address_space::base + address_space::size));
}

TEST(AddressSpace, KeepsAny32BitIndexWithinAWideSlot) {
  constexpr std::int64_t element_bytes = 16;
  for (const std::size_t slot : {std::size_t{0}, address_space::wide_slots - 1}) {
    const Address start = address_space::buffer_address(slot);
    EXPECT_EQ(address_space::slot_of(start + INT32_MIN * element_bytes), slot);
    EXPECT_EQ(address_space::slot_of(start + UINT32_MAX * element_bytes), slot);
  }
}

}  // namespace
}  // namespace warpdiff::detail::inline core
