#include "core/model/serial.hpp"

#include <gmock/gmock.h>

namespace warpdiff::detail::inline core {

struct Inventory {
  int count = 0;
  std::optional<std::string> label;
  std::map<bool, std::vector<double>> prices;

  bool operator==(const Inventory&) const = default;
};

WARPDIFF_FIELDS(Inventory, count, label, prices)

namespace {

Bytes encoded(const auto&... values) {
  Writer writer;
  writer(values...);
  return writer.take();
}

TEST(Serial, ReadsWhatItWroteAndNoPrefixOfIt) {
  const Inventory inventory{3, "nuts", {{true, {1.5, -2}}, {false, {}}}};
  const Bytes bytes = encoded(inventory);
  EXPECT_EQ(Reader(bytes).next<Inventory>(), inventory);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(Reader(ByteView(bytes).first(size)).next<Inventory>(), Malformed);
  }
}

TEST(Serial, RefusesANumberThatDoesNotFitItsType) {
  EXPECT_THROW(Reader(encoded(2)).next<bool>(), Malformed);
  EXPECT_THROW(Reader(encoded(-1)).next<int>(), Malformed);
  EXPECT_THROW(Reader(encoded(std::uint64_t{1} << 32)).next<unsigned>(), Malformed);
  EXPECT_THROW(Reader(encoded(std::uint64_t{1} << 60)).next<std::vector<int>>(), Malformed);
  EXPECT_EQ(Reader(encoded(-1)).next<std::int64_t>(), -1);
}

TEST(Serial, RefusesAListOverItsLimit) {
  const Bytes bytes = encoded(std::vector{1, 2, 3});
  Reader reader(bytes);
  std::vector<int> items;
  const auto each = [&](int& item) { reader(item); };
  EXPECT_THROW(reader.list(items, each, 2), Malformed);
}

TEST(Serial, SkipsTheUnknownEndOfABlockAndNeverReadsPastIt) {
  Writer writer;
  writer.block([&] { writer(1, 2); });
  writer.block([&] { writer(3); });
  writer(4);
  Reader reader(writer.view());
  reader.block([&] {
    EXPECT_EQ(reader.next(), 1U);
    EXPECT_TRUE(reader.has_more());
  });
  reader.block([&] {
    EXPECT_EQ(reader.next(), 3U);
    EXPECT_FALSE(reader.has_more());
    EXPECT_THROW(reader.next(), Malformed);
  });
  EXPECT_EQ(reader.next(), 4U);
}

}  // namespace
}  // namespace warpdiff::detail::inline core
