// Buffers and variables: their lifetimes, their sizes, and what they may hold.

#include <cuda_fp16.h>

#include <cstdint>
#include <utility>

#include "../../cases/accesses.hpp"

namespace {

using namespace cases;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using warpdiff::Buffer;
using warpdiff::Error;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

/// traps_test.cu has a kernel of the same name, in its own anonymous namespace.
__global__ void name_own_file(char* initial) {
  *initial = 'm';
}

TEST(AnonymousNamespace, KeepsTheOtherFilesKernelApart) {
  Harness h;
  auto initial = h.buffer<char>("initial", 1);
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, name_own_file, initial.data())));
  EXPECT_THAT(initial.to_vector(), ElementsAre('m'));
}

__device__ int next_ticket = 100;

__global__ void take_ticket(int* ticket) {
  *ticket = next_ticket++;
}

int ticket_from(Harness& h) {
  auto ticket = h.buffer<int>("ticket", 1);
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, take_ticket, ticket.data())));
  return ticket.to_vector().front();
}

TEST(DeviceVariable, LastsAsLongAsItsHarness) {
  Harness first;
  EXPECT_EQ(ticket_from(first), 100);
  EXPECT_EQ(ticket_from(first), 101);
  Harness second;
  EXPECT_EQ(ticket_from(second), 100);
  EXPECT_EQ(ticket_from(first), 102);
}

struct Node {
  Node* next;
  int value;
};

__global__ void reverse_list(Node** head) {
  Node* reversed = nullptr;
  for (Node* node = *head; node != nullptr;) {
    Node* rest = node->next;
    node->next = reversed;
    reversed = node;
    node = rest;
  }
  *head = reversed;
}

TEST(LinkedStructure, KeepsItsPointersAcrossBuffersAndSides) {
  Harness h;
  auto tail = h.buffer<Node>("tail", {Node{nullptr, 3}});
  auto nodes = h.buffer<Node>("nodes", 2);
  nodes.assign({{nodes.data() + 1, 1}, {tail.data(), 2}});
  auto head = h.buffer("head", std::vector<Node*>{nodes.data()});
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, reverse_list, head.data())));
  EXPECT_THAT(head.to_vector(), ElementsAre(tail.data()));
  EXPECT_EQ(tail.to_vector()[0].next, nodes.data() + 1);
  EXPECT_EQ(nodes.to_vector()[0].next, nullptr);
}

__global__ void add_cells(const std::uintptr_t* table, std::uintptr_t key, int* sum) {
  *sum = *reinterpret_cast<int*>(table[0] ^ key) + *reinterpret_cast<int*>(table[1] ^ key);
}

TEST(LinkedStructure, IsFollowedAmongManyBuffersWhateverItsPointersLookLike) {
  const auto add_two_of = [](int count, std::uintptr_t key) {
    warpdiff::Options options;
    options.gpu = warpdiff::GpuMode::off;
    Harness h(options);
    std::vector<Buffer<int>> cells;
    std::vector<std::uintptr_t> addresses;
    for (int index = 0; index < count; ++index) {
      cells.push_back(h.buffer("cell", std::vector<int>{10 + index}));
      addresses.push_back(reinterpret_cast<std::uintptr_t>(cells.back().data()) ^ key);
    }
    auto table = h.buffer("table", addresses);
    auto sum = h.buffer<int>("sum", 1);
    Report report = h.run({1, 1}, add_cells, table.data(), key, sum.data());
    EXPECT_EQ(sum.to_vector().front(), 21);
    return report;
  };
  EXPECT_TRUE(has_no_findings(add_two_of(62, UINTPTR_MAX)));
  EXPECT_TRUE(has_no_findings(add_two_of(63, 0)));
  EXPECT_TRUE(has_no_findings(add_two_of(63, UINTPTR_MAX)));
}

struct Sample {
#ifdef __CUDA_ARCH__
  long value;
#else
  int value;
#endif
};

__global__ void read_through_a_table(Sample* const* table, int* out) {
  *out = table[0][0].value;
}

TEST(LinkedStructure, IsCheckedForLayoutBehindItsPointers) {
  Harness h;
  auto samples = h.buffer("samples", std::vector<Sample>(2));
  auto table = h.buffer("table", std::vector<Sample*>{samples.data()});
  auto out = h.buffer<int>("out", 1);
  EXPECT_THAT(only_error(h.run({1, 1}, read_through_a_table, table.data(), out.data()),
                         Kind::layout_mismatch)
                  .message,
              HasSubstr("Sample"));
}

__global__ void store_at(int* values, std::size_t index, int value) {
  values[index] = value;
}

TEST(Buffer, OfTenGigabytesIsTouchedPastTwoToThe31) {
  constexpr std::size_t size = 2'500'000'000;
  warpdiff::Options options;
  options.gpu_runs = 1;
  Harness h(options);
  auto table = h.buffer<int>("table", size).partial();
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, store_at, table.data(), size - 1, 7)));
  EXPECT_THAT(table.to_vector(size - 1, 1), ElementsAre(7));
  EXPECT_THAT(
      only_error(h.run({1, 1}, store_at, table.data(), size, 7), Kind::out_of_bounds).accesses,
      ElementsAre(is_access("write table[2500000000]", "values[index]")));
}

TEST(Buffer, TooLargeForTheAddressSpaceIsRefused) {
  Harness h;
  for (const std::size_t size : {std::size_t{1} << 40, ~std::size_t{0}}) {
    EXPECT_THAT([&] { return h.buffer<double>("table", size); },
                ThrowsMessage<Error>(HasSubstr("`table` is too large")));
  }
}

__global__ void negate(int* values, unsigned size) {
  if (threadIdx.x < size) {
    values[threadIdx.x] = -values[threadIdx.x];
  }
}

TEST(Buffer, ThatIsEmptyIsLegalAndHasNoElement) {
  Harness h;
  auto uninitialized = h.buffer<int>("uninitialized", 0);
  auto empty = h.buffer("empty", std::vector<int>());
  EXPECT_TRUE(has_no_findings(h.run({1, 32}, negate, uninitialized.data(), 0)));
  EXPECT_THAT(uninitialized.to_vector(), IsEmpty());
  EXPECT_THAT(only_error(h.run({1, 32}, negate, empty.data(), 1), Kind::out_of_bounds).accesses,
              ElementsAre(is_access("read empty[0]", "-values[threadIdx.x]")));
}

__global__ void halve_where(const bool* chosen, __half* values, bool* is_small) {
  if (chosen[threadIdx.x]) {
    values[threadIdx.x] = __hmul(values[threadIdx.x], __float2half(0.5F));
  }
  is_small[threadIdx.x] = __half2float(values[threadIdx.x]) < 2;
}

TEST(Buffer, HoldsBoolsAndHalves) {
  Harness h;
  auto chosen = h.buffer("chosen", std::vector<bool>{true, false, true});
  auto values = h.buffer("values", std::vector<__half>(3, __float2half(3)));
  auto is_small = h.buffer<bool>("is_small", 3);
  EXPECT_TRUE(
      has_no_findings(h.run({1, 3}, halve_where, chosen.data(), values.data(), is_small.data())));
  EXPECT_EQ(__half2float(values.to_vector()[2]), 1.5F);
  EXPECT_THAT(is_small.to_vector(), ElementsAre(true, false, true));
}

TEST(Buffer, RefusesARangeOrAVectorOfTheWrongSize) {
  auto values = Harness().buffer("values", counting_up(4));
  EXPECT_THAT([&] { return values.to_vector(3, 2); }, ThrowsMessage<Error>(HasSubstr("`values`")));
  EXPECT_THAT([&] { values.assign({1, 2}); }, ThrowsMessage<Error>(HasSubstr("size is 4")));
  EXPECT_EQ(values.to_vector(), counting_up(4));
}

// NOLINTBEGIN(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
TEST(Moves, KeepABuffersAddressAndItsHarness) {
  Harness first;
  auto original = first.buffer("values", counting_up(4));
  const int* address = original.data();
  const Buffer<int> moved = std::move(original);
  Harness second = std::move(first);
  EXPECT_EQ(moved.data(), address);
  EXPECT_TRUE(has_no_findings(second.run({1, 4}, negate, moved.data(), 4)));
  EXPECT_THAT(moved.to_vector(), ElementsAre(0, -1, -2, -3));

  EXPECT_EQ(original.data(), nullptr);
  EXPECT_THAT([&] { original.assign({}); }, ThrowsMessage<Error>(HasSubstr("moved from")));
  EXPECT_THAT([&] { return first.buffer<int>("more", 1); },
              ThrowsMessage<Error>(HasSubstr("moved from")));
}
// NOLINTEND(bugprone-use-after-move, clang-analyzer-cplusplus.Move)

TEST(Buffer, TakesOnlyAShapeThatFits) {
  auto values = Harness().buffer<int>("values", 6);
  EXPECT_THAT(values.shape(), ElementsAre(6));
  EXPECT_THAT(values.reshape({2, 3}).shape(), ElementsAre(2, 3));
  EXPECT_THROW(values.reshape({2, 4}), warpdiff::Error);
  EXPECT_THROW(values.reshape({2, (std::size_t{1} << 63) + 3}), warpdiff::Error);
  EXPECT_THAT(values.shape(), ElementsAre(2, 3));
}

TEST(Buffer, OutlivesItsHarnessAndServesAnother) {
  const auto values = Harness().buffer("values", counting_up(4));
  EXPECT_TRUE(has_no_findings(Harness().run({1, 4}, negate, values.data(), 4)));
  EXPECT_THAT(values.to_vector(), ElementsAre(0, -1, -2, -3));
}

}  // namespace
