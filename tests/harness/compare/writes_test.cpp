// Compares small, made-up logs of writes.

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <initializer_list>
#include <vector>

#include "harness/compare/writes.hpp"

namespace warpdiff::detail::harness {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Writes = std::vector<device::Write>;

constexpr device::MemoryId integers{.index = 0};
constexpr device::MemoryId reals{.index = 1};
constexpr device::MemoryId padded{.index = 2};
constexpr device::MemoryId tile{.is_shared = true};
constexpr std::size_t region_bytes = 256;

Region zeroed(Layout element) {
  return {.element = std::move(element), .bytes = Contents(region_bytes, 0)};
}

const std::vector<Region> regions{
    zeroed(scalar_layout("int", Scalar::signed_integer, 4)),
    zeroed(scalar_layout("float", Scalar::float32, 4)),
    zeroed({.size = 8, .fields = {{.scalar = Scalar::signed_integer, .size = 4}}})};

/// One store, of a vector if there are several values.
template <class T>
device::Write store(device::GpuThread thread, device::MemoryId memory, std::size_t word,
                    std::initializer_list<T> values, std::uint32_t barriers = 0) {
  device::Write write{.thread = thread,
                      .memory = memory,
                      .offset = word * sizeof(T),
                      .size = values.size() * sizeof(T),
                      .lane_bytes = sizeof(T),
                      .barriers = barriers};
  std::memcpy(write.value.data(), values.begin(), write.size);
  return write;
}

device::Write atomic(device::GpuThread thread, float term,
                     device::WriteForm form = device::WriteForm::sum) {
  device::Write write = store(thread, reals, 0, {term});
  write.form = form;
  return write;
}

std::vector<device::DivergentWrite> divergences(const Writes& emulated, const Writes& on_gpu) {
  return find_divergent_writes(emulated, on_gpu, {.region = reals.index, .offset = 60}, regions);
}

auto parts_at(std::size_t word, const char* emulated, const char* on_gpu) {
  return testing::AllOf(testing::Field(&device::DivergentWrite::write,
                                       testing::Field(&device::ScalarWrite::offset, 4 * word)),
                        testing::Field(&device::DivergentWrite::emulated_value, emulated),
                        testing::Field(&device::DivergentWrite::gpu_value, on_gpu));
}

TEST(DivergentWrite, AllowsForMergedSplitAndReorderedStores) {
  const Writes apart{store({}, integers, 1, {6}), store({}, integers, 0, {5})};
  const Writes merged{store({}, integers, 0, {5, 6})};
  EXPECT_THAT(divergences(apart, merged), IsEmpty());
  EXPECT_THAT(divergences(merged, apart), IsEmpty());
  EXPECT_THAT(divergences(apart, {store({}, integers, 0, {5, 7})}),
              ElementsAre(parts_at(1, "6", "7")));
  const Writes in_halves{store<short>({}, integers, 0, {5}), store<short>({}, integers, 1, {0})};
  EXPECT_THAT(divergences(in_halves, {store({}, integers, 0, {5})}), IsEmpty());
}

TEST(DivergentWrite, AllowsForRemovedStores) {
  const Writes steps{store({}, integers, 0, {1}), store({}, integers, 0, {3}),
                     store({}, integers, 0, {6})};
  EXPECT_THAT(divergences(steps, {steps[2]}), IsEmpty());
  EXPECT_THAT(divergences({steps[2]}, steps), IsEmpty());
  EXPECT_THAT(divergences(steps, {steps[1]}), ElementsAre(parts_at(0, "6", "3")));
  EXPECT_THAT(divergences(steps, {steps[0], steps[0], steps[2]}),
              ElementsAre(parts_at(0, "3", "1")));
  EXPECT_THAT(divergences({store({}, integers, 0, {0})}, {}), IsEmpty());
  EXPECT_THAT(divergences({store({}, padded, 0, {1, 2})}, {store({}, padded, 0, {1})}), IsEmpty());
}

TEST(DivergentWrite, IsTheFirstOfAWrongAMissingAndAnExtraWrite) {
  const device::Write first = store({}, integers, 0, {1});
  const device::Write second = store({}, integers, 1, {2});
  const device::Write wrong = store({}, integers, 1, {9});
  EXPECT_THAT(divergences({first, second}, {wrong}), ElementsAre(parts_at(0, "1", "")));
  EXPECT_THAT(divergences({second, first}, {wrong}), ElementsAre(parts_at(1, "2", "9")));
  EXPECT_THAT(divergences({second}, {first, wrong}), ElementsAre(parts_at(0, "", "1")));
}

TEST(DivergentWrite, RanksTheThreadThatErredBeforeOneThatPassesItOn) {
  const auto run = [](int value) {
    return Writes{store({0, 7}, tile, 7, {value}), store({0, 0}, integers, 0, {value}, 1)};
  };
  EXPECT_THAT(divergences(run(4), run(-4)),
              ElementsAre(parts_at(7, "4", "-4"), parts_at(0, "4", "-4")));
}

TEST(DivergentWrite, PassesOverRoundingButInTheScalarAsked) {
  const float next = std::nextafter(1.5F, 2.0F);
  for (const device::MemoryId memory : {tile, reals}) {
    const Writes emulated{store({}, memory, 0, {1.5F, 1e-8F, 2.0F})};
    EXPECT_THAT(divergences(emulated, {store({}, memory, 0, {next, 2e-8F, 2.5F})}),
                ElementsAre(parts_at(2, "2", "2.5")));
  }
  EXPECT_THAT(divergences({store({}, reals, 15, {1.5F})}, {store({}, reals, 15, {next})}),
              ElementsAre(parts_at(15, "1.5", "1.5000001")));
}

TEST(WriteLogs, CountsElementsThatOnlyOneSideChanges) {
  const Writes many{store({0, 1}, integers, 0, {1, 0, 3, 4}), store({0, 2}, integers, 9, {5})};
  const Writes few{store({0, 3}, integers, 0, {8})};
  const device::RegionWindow window{integers.index, 0, 16};
  const device::OneSidedWrites one_sided =
      find_one_sided_writes(many, few, window, regions).value();
  EXPECT_EQ(one_sided.elements, 2U);
  EXPECT_EQ(one_sided.first.offset, 8U);
  EXPECT_FALSE(find_one_sided_writes(few, many, window, regions));
}

TEST(WriteLogs, FindsWritersThatNothingOrders) {
  const device::Write first = store({0, 1}, integers, 3, {1});
  const auto conflicts = [&](const device::Write& second, device::WriteOrdering ordering = {}) {
    return find_write_conflict(Writes{first, second}, ordering, regions).has_value();
  };
  EXPECT_TRUE(conflicts(store({0, 2}, integers, 3, {2})));
  EXPECT_TRUE(conflicts(store({1, 1}, integers, 2, {1, 2}, 5)));
  EXPECT_TRUE(conflicts(store({0, 32}, integers, 3, {2}), {.within_warps = true}));

  EXPECT_FALSE(conflicts(store({0, 1}, integers, 3, {2})));
  EXPECT_FALSE(conflicts(store({0, 2}, integers, 3, {1})));
  EXPECT_FALSE(conflicts(store({0, 2}, integers, 4, {2})));
  EXPECT_FALSE(conflicts(store({0, 2}, integers, 3, {2}, 1)));
  EXPECT_FALSE(conflicts(store({0, 2}, integers, 3, {2}), {.within_warps = true}));
  EXPECT_FALSE(conflicts(store({1, 1}, integers, 3, {2}), {.by_other_means = true}));
  EXPECT_FALSE(find_write_conflict(Writes{atomic({0, 0}, 1), atomic({1, 0}, 2)}, {}, regions));
}

Writes terms(std::uint64_t count, float factor = 1,
             device::WriteForm form = device::WriteForm::sum) {
  Writes writes;
  for (std::uint64_t index = 0; index < count; ++index) {
    writes.push_back(atomic({index, 0}, factor * (1 + static_cast<float>(index % 7) / 8), form));
  }
  return writes;
}

std::vector<device::ExactSum> wrong_sums(const Writes& emulated, const Writes& on_gpu) {
  return SumTerms(emulated, regions).differences_in({on_gpu, regions});
}

TEST(Sums, ShowOneTermOfManyMissing) {
  const auto has_terms = [](std::uint64_t count) {
    return testing::Field(&device::ExactSum::terms, count);
  };
  EXPECT_THAT(wrong_sums(terms(10000), terms(9999)), ElementsAre(has_terms(9999)));
  EXPECT_THAT(wrong_sums(terms(100), terms(99, 1 + 0x1p-23F)), ElementsAre(has_terms(99)));
  EXPECT_THAT(wrong_sums(terms(100), terms(99, 0, device::WriteForm::swap)),
              ElementsAre(has_terms(99)));
}

TEST(Sums, AllowForRoundedAndGatheredTerms) {
  EXPECT_THAT(wrong_sums(terms(10000), terms(10000, 1 + 0x1p-16F)), IsEmpty());
  EXPECT_THAT(wrong_sums(terms(100), terms(100, 0, device::WriteForm::swap)), IsEmpty());
  EXPECT_THAT(wrong_sums(terms(70), terms(7, 10)), IsEmpty());
  EXPECT_THAT(wrong_sums(terms(70), terms(7, 0, device::WriteForm::swap)), IsEmpty());
  EXPECT_THAT(wrong_sums(terms(70), terms(69, 1, device::WriteForm::update)), IsEmpty());
}

}  // namespace
}  // namespace warpdiff::detail::harness
